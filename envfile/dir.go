package envfile

import (
	"bytes"
	"errors"
	"strings"
)

// A File is one entry of a directory.
type File struct {
	Name string
	Data []byte
}

// ParseDir returns a variable for each file, in the order given. The variable has the file's name, and its
// value is the file's text without one final newline. Names that start with a dot are skipped. As in the
// other formats, a byte order mark is dropped, and CRLF becomes LF if every line of the file ends in CRLF.
//
// The error is a [*SyntaxError].
func ParseDir(files []File) ([]Var, error) { return Options{}.ParseDir(files) }

// ParseDir is the function [ParseDir], with options. The format must be [Auto] or [Dir].
func (o Options) ParseDir(files []File) ([]Var, error) {
	if err := o.Validate(); err != nil {
		return nil, err
	}
	switch {
	case o.needsJSON():
		return nil, errors.New("this is a directory, and select and nested are for JSON; name a file in it")
	case !o.isAuto() && o.Format != Dir:
		return nil, errors.New("this is a directory; name a file in it, or set format: dir")
	}
	vars := newCollector(o)
	vars.expect(len(files))
	for _, file := range files {
		if strings.HasPrefix(file.Name, ".") || !vars.wants(file.Name) {
			continue
		}
		if err := addFile(file, vars); err != nil {
			return nil, err
		}
	}
	return vars.result()
}

// fixBinaryEntry is the advice for a binary file such as a keystore, whose writer cannot be told to use base64.
const fixBinaryEntry = "select the keys that are text, and have the app read this file from the volume"

func addFile(file File, vars *collector) *SyntaxError {
	if err := vars.checkName(file.Name); err != nil {
		return &SyntaxError{Cause: "a file cannot be a variable: " + err.Error(), Fix: fixRename + `; names that start with "." are skipped`}
	}
	text, err := toUTF8(file.Data)
	switch {
	case err == nil:
		return vars.add(Var{Name: file.Name, Value: wholeValue(text)})
	case bytes.IndexByte(file.Data, 0) >= 0:
		err.Fix = fixBinaryEntry
	default:
		err.Fix += ", or " + fixBinaryEntry
	}
	err.Entry = entry(file.Name)
	return err
}

// parseValue reads the format Value. It treats the text as ParseDir treats one file of a directory.
func parseValue(text string, vars *collector) *SyntaxError {
	if err := vars.checkName(vars.Name); err != nil {
		return refuse(text, 0, "the file's name cannot be a variable's name: "+err.Error(), fixRename)
	}
	return vars.add(Var{Name: vars.Name, Value: wholeValue(text), Line: 1})
}

func wholeValue(text string) string {
	if strings.HasSuffix(text, "\n") {
		text, _ = foldCRLF(text)
	}
	return strings.TrimSuffix(text, "\n")
}
