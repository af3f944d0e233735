package tools

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"strings"
	"syscall"
	"time"
)

// A Process is a program that runs in the background and appends its output to a file.
type Process struct {
	cmd    *exec.Cmd
	log    string
	exited chan struct{}
}

// Start starts a program.
func Start(log string, cmd *exec.Cmd) (*Process, error) {
	out, err := os.OpenFile(log, os.O_WRONLY|os.O_CREATE|os.O_APPEND, 0o600)
	if err != nil {
		return nil, err
	}
	defer out.Close()
	cmd.Stdout = out
	cmd.Stderr = out
	if err := cmd.Start(); err != nil {
		return nil, err
	}
	p := &Process{cmd, log, make(chan struct{})}
	go func() {
		defer close(p.exited)
		_ = cmd.Wait() // Stop reports the outcome.
	}()
	return p, nil
}

// PID returns the process's ID.
func (p *Process) PID() int { return p.cmd.Process.Pid }

// Signal sends a signal, unless the process has exited.
func (p *Process) Signal(signal syscall.Signal) { _ = p.cmd.Process.Signal(signal) }

// Freeze sends SIGSTOP, and returns once it has taken effect. On a busy machine, other threads run on
// until the one that got the signal is scheduled.
func (p *Process) Freeze() error {
	p.Signal(syscall.SIGSTOP)
	return Until(func() error {
		if !strings.Contains(ReadLog(fmt.Sprintf("/proc/%d/status", p.PID())), "\nState:\tT") {
			return errors.New("the process has not stopped")
		}
		return nil
	})
}

// Stop sends a signal, waits for the process to end, and returns its exit code, or -1 if it was killed.
func (p *Process) Stop(signal syscall.Signal) int {
	p.Signal(signal)
	select {
	case <-p.exited:
	case <-time.After(waitLimit()):
		p.Signal(syscall.SIGKILL)
		<-p.exited
	}
	return p.cmd.ProcessState.ExitCode()
}

// Log returns all that is in the process's log file.
func (p *Process) Log() string { return ReadLog(p.log) }

// ReadLog returns a log file's text, which is empty until the file exists.
func ReadLog(path string) string {
	data, _ := os.ReadFile(path)
	return string(data)
}

// Tail returns the end of a log, for a failure's report.
func Tail(log string) string { return log[max(0, len(log)-2000):] }

// Contains returns an error unless a text, such as a log, has each of the parts.
func Contains(text string, parts ...string) error {
	for _, part := range parts {
		if !strings.Contains(text, part) {
			return fmt.Errorf("no %q in %q", part, Tail(text))
		}
	}
	return nil
}
