// Package tools provides the programs that the tests run: the cached ones of tools/install, and
// those built from this checkout.
package tools

import (
	"bytes"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
)

// DefaultContainerd is the version that tests use unless NRI_ENVFILE_CONTAINERD names another.
const DefaultContainerd = "2.4.3"

// An UnavailableError says what this machine lacks for running a suite.
type UnavailableError string

func (e UnavailableError) Error() string { return string(e) }

// MaySkip reports whether err is an [UnavailableError] outside CI. In CI nothing may be skipped.
func MaySkip(err error) bool {
	_, unavailable := errors.AsType[UnavailableError](err)
	return unavailable && os.Getenv("CI") == ""
}

// Exit ends a program that could not start its tests.
func Exit(what string, err error) {
	if MaySkip(err) {
		fmt.Printf("SKIPPED %s: %v\n", what, err)
		os.Exit(0)
	}
	fmt.Printf("FAILED to run %s: %v\n", what, err)
	os.Exit(1)
}

var checkout = findCheckout() //nolint:gochecknoglobals // It must be found before a test changes its directory.

// findCheckout returns the nearest directory, from the working one upwards, that has tools/install.
func findCheckout() string {
	dir, err := os.Getwd()
	for ; err == nil && dir != filepath.Dir(dir); dir = filepath.Dir(dir) {
		if _, err := os.Stat(filepath.Join(dir, "tools/install")); err == nil {
			return dir
		}
	}
	panic("the tests must be run from within the checkout")
}

// Repo returns a path in the checkout.
func Repo(path ...string) string { return filepath.Join(append([]string{checkout}, path...)...) }

// Install caches the named tools, and puts the programs among them first on PATH.
func Install(names ...string) error {
	cmd := exec.Command(Repo("tools/install"), names...)
	cmd.Stderr = os.Stderr
	if err := cmd.Run(); cmd.ProcessState.ExitCode() == 3 {
		return UnavailableError("a tool cannot be installed here; see the line above")
	} else if err != nil {
		return fmt.Errorf("tools/install: %w", err)
	}
	dir, err := Run(Repo("tools/install"), "--dir")
	if err != nil {
		return err
	}
	dir = strings.TrimSpace(dir)
	if dir == Cached() && strings.HasPrefix(os.Getenv("PATH"), dir+"/bin:") {
		return nil
	}
	return errors.Join(os.Setenv("NRI_ENVFILE_CACHE", dir), os.Setenv("PATH", dir+"/bin:"+os.Getenv("PATH")))
}

// Cached returns a path in the cache. [Install] must have run in this process or a parent.
func Cached(path ...string) string {
	return filepath.Join(append([]string{os.Getenv("NRI_ENVFILE_CACHE")}, path...)...)
}

// Built returns the path of a file that this run of the tests has built. [Main] must have run
// in this process or a parent.
func Built(name string) string { return filepath.Join(os.TempDir(), name) }

// Main calls run with a temporary directory of its own as TMPDIR, removes that, and exits with run's
// code. what names the work in messages.
func Main(what string, run func() (int, error)) {
	os.Exit(Code(what, func() (int, error) { return withTempDir(run) }))
}

// Code returns run's code, or calls [Exit] with its error.
func Code(what string, run func() (int, error)) int {
	code, err := run()
	if err != nil {
		Exit(what, err)
	}
	return code
}

func withTempDir(run func() (int, error)) (int, error) {
	dir, err := os.MkdirTemp("", "nri-envfile-")
	if err != nil {
		return 0, err
	}
	defer os.RemoveAll(dir)
	// Containers of any user mount files from beneath it.
	if err := errors.Join(os.Chmod(dir, 0o755), os.Setenv("TMPDIR", dir)); err != nil {
		return 0, err
	}
	return run()
}

// Build builds a package of the checkout as a release does, into [Built] under its directory's name.
func Build(dir string) error {
	fmt.Fprintln(os.Stderr, "==> building", dir)
	cmd := exec.Command("go", "-C", Repo(dir), "build", "-trimpath", "-buildvcs=false", "-tags=grpcnotrace", "-ldflags=-s -w", "-o", Built(filepath.Base(dir)))
	cmd.Env = append(os.Environ(), "CGO_ENABLED=0")
	cmd.Stderr = os.Stderr
	return cmd.Run()
}

// Run returns a program's standard output. The error holds its standard error.
func Run(program string, args ...string) (string, error) { return Pipe("", program, args...) }

// Pipe is [Run] with standard input.
func Pipe(input, program string, args ...string) (string, error) {
	var stderr bytes.Buffer
	cmd := exec.Command(program, args...)
	cmd.Stdin = strings.NewReader(input)
	cmd.Stderr = &stderr
	out, err := cmd.Output()
	if err != nil {
		err = fmt.Errorf("%s %s: %w: %s", filepath.Base(program), strings.Join(args, " "), err, bytes.TrimSpace(stderr.Bytes()))
	}
	return string(out), err
}
