// Package require has the steps that every suite takes, and that end a test when they fail.
package require

import (
	"os"
	"testing"

	"github.com/nri-envfile/nri-envfile/test/internal/tools"
)

// NoError ends the test if there is an error.
func NoError(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// Available is [NoError], but outside CI it skips the test if this machine lacks what it needs.
func Available(t testing.TB, err error) {
	t.Helper()
	if tools.MaySkip(err) {
		t.Skip(err)
	}
	NoError(t, err)
}

// Run returns the standard output of a program, which must succeed.
func Run(t testing.TB, program string, args ...string) string {
	t.Helper()
	out, err := tools.Run(program, args...)
	if err != nil {
		t.Fatalf("%v\n%s", err, out)
	}
	return out
}

// Read returns the text of a file.
func Read(t testing.TB, path string) string {
	t.Helper()
	data, err := os.ReadFile(path)
	NoError(t, err)
	return string(data)
}
