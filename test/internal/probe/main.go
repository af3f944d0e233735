// Command probe is the only file of the test image that has no shell.
//
//	probe report [ARG...]   print the environment and arguments as one line of JSON
//	probe wait [ARG...]     the same, then wait for SIGTERM
//	probe write DIR JSON    write the files of a JSON object of paths and texts, each atomically
//	probe expect NAME=VALUE...   exit 1 unless the environment has them all
package main

import (
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"os/signal"
	"path/filepath"
	"slices"
	"syscall"
)

func main() {
	if err := run(os.Args[1], os.Args[2:]); err != nil {
		fmt.Println(err)
		os.Exit(1)
	}
}

func run(mode string, args []string) error {
	switch mode {
	case "report":
		return json.NewEncoder(os.Stdout).Encode(map[string][]string{"env": os.Environ(), "args": args})
	case "wait":
		stop := make(chan os.Signal, 1)
		signal.Notify(stop, syscall.SIGTERM)
		defer func() { <-stop }()
		return run("report", args)
	case "write":
		return write(args[0], args[1])
	case "expect":
		if slices.ContainsFunc(args, func(entry string) bool { return !slices.Contains(os.Environ(), entry) }) {
			return errors.New("a variable is missing or wrong")
		}
		return nil
	}
	return fmt.Errorf("unknown mode %q", mode)
}

func write(dir, object string) error {
	var files map[string]string
	err := json.Unmarshal([]byte(object), &files)
	for name, text := range files {
		path := filepath.Join(dir, name)
		temporary := filepath.Join(dir, ".new")
		mkdirErr := os.MkdirAll(filepath.Dir(path), 0o700)
		writeErr := os.WriteFile(temporary, []byte(text), 0o600)
		renameErr := os.Rename(temporary, path)
		err = errors.Join(err, mkdirErr, writeErr, renameErr)
	}
	return err
}
