// Package seal runs a program in private mount, network, PID, IPC, UTS and cgroup namespaces. No
// traffic can leave them, and every process, mount and cgroup in them ends with the program.
//
// The program runs itself three times: outside, to prepare and to clean up; as PID 1, to reap the
// daemons that containerd leaves; and inside, to do its work.
package seal

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"os/signal"
	"runtime"
	"syscall"

	"github.com/nri-envfile/nri-envfile/test/internal/tools"
)

const stageVar = "NRI_ENVFILE_SEAL"

// Main calls prepare with the machine's network, then work inside the namespaces, and exits with
// work's code. what names the work in messages. Only files and the environment pass between the two.
func Main(what string, prepare func() error, work func() int) {
	var (
		code int
		err  error
	)
	switch os.Getenv(stageVar) {
	case "":
		tools.Main(what, func() (int, error) { return outside(prepare) })
	case "init":
		code, err = reap()
	default:
		if err = setUpNamespaces(); err == nil {
			code = work()
		}
	}
	if err != nil {
		tools.Exit(what, err)
	}
	os.Exit(code)
}

// Entered reports that this process is one of those that [Main] starts.
func Entered() bool { return os.Getenv(stageVar) != "" }

func self(stage string, namespaces uintptr) *exec.Cmd {
	cmd := exec.Command("/proc/self/exe", os.Args[1:]...)
	cmd.Env = append(os.Environ(), stageVar+"="+stage)
	cmd.Stdout = os.Stdout
	cmd.Stderr = os.Stderr
	cmd.SysProcAttr = &syscall.SysProcAttr{Cloneflags: namespaces}
	return cmd
}

func outside(prepare func() error) (code int, err error) {
	if os.Geteuid() != 0 {
		return 0, tools.UnavailableError("containerd and its namespaces need root; run this with sudo")
	}
	if err := mayUnshare(); err != nil {
		return 0, err
	}
	if err := prepare(); err != nil {
		return 0, err
	}
	stop := make(chan os.Signal, 1)
	signal.Notify(stop, syscall.SIGINT, syscall.SIGTERM, syscall.SIGHUP, syscall.SIGQUIT, syscall.SIGPIPE)
	cgroups, err := makeCgroups()
	defer func() { err = errors.Join(err, cgroups.remove()) }()
	if err != nil {
		return 0, err
	}
	runtime.LockOSThread() // The kernel sends Pdeathsig when this thread ends.
	cmd := self("init", syscall.CLONE_NEWNS|syscall.CLONE_NEWNET|syscall.CLONE_NEWPID|syscall.CLONE_NEWIPC|syscall.CLONE_NEWUTS)
	cmd.SysProcAttr.Pdeathsig = syscall.SIGKILL
	cmd.Env = append(cmd.Env, cgroups.variable())
	if err := cmd.Start(); err != nil {
		return 0, err
	}
	go func() {
		<-stop
		_ = cmd.Process.Kill()
	}()
	if err := cmd.Wait(); cmd.ProcessState.ExitCode() < 0 {
		return 0, err
	}
	return cmd.ProcessState.ExitCode(), nil
}

func mayUnshare() error {
	cmd := exec.Command("true")
	cmd.SysProcAttr = &syscall.SysProcAttr{Cloneflags: syscall.CLONE_NEWNS | syscall.CLONE_NEWNET}
	if err := cmd.Run(); err != nil {
		return tools.UnavailableError(fmt.Sprintf("root may not create namespaces here, as in an unprivileged container (%v)", err))
	}
	return nil
}

// reap is PID 1. When it returns, the kernel kills all else in the namespace.
func reap() (int, error) {
	if err := joinCgroups(); err != nil {
		return 0, err
	}
	cmd := self("work", syscall.CLONE_NEWCGROUP)
	if err := cmd.Start(); err != nil {
		return 0, err
	}
	for {
		var status syscall.WaitStatus
		switch pid, err := syscall.Wait4(-1, &status, 0, nil); {
		case pid == cmd.Process.Pid && status.Exited():
			return status.ExitStatus(), nil
		case pid == cmd.Process.Pid:
			return 0, fmt.Errorf("ended by %v", status.Signal())
		case err != nil && !errors.Is(err, syscall.EINTR):
			return 0, err
		}
	}
}
