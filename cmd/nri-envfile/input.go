package main

import (
	"errors"
	"fmt"
	"io"
	"os"

	"github.com/spf13/cobra"

	"github.com/nri-envfile/nri-envfile/envfile"
	"github.com/nri-envfile/nri-envfile/internal/fault"
	"github.com/nri-envfile/nri-envfile/internal/volume"
)

const stdinName = "-"

// An input is a file, a directory or standard input, read under the plugin's limit for one source.
type input struct {
	name string
	volume.Content
}

func readInput(cmd *cobra.Command, name string) (input, error) {
	if name == stdinName {
		return readStream("<stdin>", cmd.InOrStdin())
	}
	file, err := os.Open(name)
	if err != nil {
		return input{}, err
	}
	defer file.Close()
	if info, err := file.Stat(); err != nil || !info.IsDir() {
		return readStream(name, file)
	}
	content, err := volume.Dir{Path: name, Name: name}.Read(cmd.Context(), ".", volume.MaxBytes)
	return input{name, content}, bare(err)
}

func readStream(name string, from io.Reader) (input, error) {
	data, err := io.ReadAll(io.LimitReader(from, volume.MaxBytes+1))
	if err == nil && len(data) > volume.MaxBytes {
		err = fmt.Errorf("%s: over the limit of 1 MiB for a file", name)
	}
	return input{name, volume.Content{Data: data}}, err
}

func (in input) parse(format envfile.Format) ([]envfile.Var, error) {
	vars, err := in.Parse(in.name, format)
	return vars, bare(err)
}

// bare drops the reason from a fault, so that the line starts with file:line:col as editors expect.
func bare(err error) error {
	if err == nil {
		return nil
	}
	return errors.New(fault.From(err).Detail)
}
