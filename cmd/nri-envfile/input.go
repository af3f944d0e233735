package main

import (
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"

	"github.com/spf13/cobra"

	"github.com/nri-envfile/nri-envfile/internal/node/volume"
	"github.com/nri-envfile/nri-envfile/internal/rules/fault"
	"github.com/nri-envfile/nri-envfile/internal/rules/source"
)

const stdinName = "-"

// An input is a file, a directory or standard input, read under the plugin's limit for one source.
type input struct {
	name string // for messages
	base string // the file's own name, if it has one
	source.Content
}

func readInput(cmd *cobra.Command, name string) (input, error) {
	if name == stdinName {
		return input{name: "<stdin>"}.from(cmd.InOrStdin())
	}
	file, err := os.Open(name)
	if err != nil {
		return input{}, err
	}
	defer file.Close()
	in := input{name: name, base: filepath.Base(name)}
	if info, err := file.Stat(); err != nil || !info.IsDir() {
		return in.from(file)
	}
	in.Content, err = volume.Read(cmd.Context(), name, ".")
	return in, withoutReason(err)
}

func (in input) from(stream io.Reader) (_ input, err error) {
	in.Data, err = io.ReadAll(io.LimitReader(stream, source.MaxBytes+1))
	if err == nil && len(in.Data) > source.MaxBytes {
		err = fmt.Errorf("%s: over the limit of %d MiB for a file", in.name, source.MaxBytes>>20)
	}
	return in, err
}

// withoutReason drops the reason from a fault, so that the line starts with file:line:col as editors expect.
func withoutReason(err error) error {
	if err == nil {
		return nil
	}
	return errors.New(fault.From(err).Detail)
}
