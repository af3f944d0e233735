// Package envfile reads files of environment variables.
//
// It gives the right value or a refusal. Nothing is expanded or run, and where the common readers
// of a syntax disagree about a value, the file is refused with the quoting or format that settles
// it. Errors never hold text of the file, which is often secret. Time and memory are linear in the
// input.
//
// The grammar of each format is in docs/formats.md of this module.
package envfile

import (
	"errors"
	"fmt"
	"strings"
)

// A Var is one variable. Its name passes [CheckName], and its value is UTF-8 without NUL.
type Var struct {
	Name  string
	Value string
	// Line is where the definition that won starts, counted from 1. It is 0 from [ParseDir].
	Line int
}

// A Format names a syntax.
type Format string

// The formats.
const (
	Auto       Format = "auto"       // JSON if the first non-blank character is { or [, else Env
	Env        Format = "env"        // what the common .env readers and shells agree on
	Kubernetes Format = "kubernetes" // the syntax of the native fileKeyRef: NAME='literal'
	Shell      Format = "shell"      // one POSIX shell word a line, without expansions
	Dotenv     Format = "dotenv"     // Env with a literal $ and escapes such as \n
	Raw        Format = "raw"        // docker --env-file: all after the first = is the value
	JSON       Format = "json"       // a flat object, or an array of name and value objects
	Dir        Format = "dir"        // a file a variable; see ParseDir
)

// Formats lists every format.
func Formats() []Format {
	return []Format{Auto, Env, Kubernetes, Shell, Dotenv, Raw, JSON, Dir}
}

// Parse returns the variables of data, each name once, in the order in which the names first
// appear. The last definition of a name wins, except in JSON, which refuses duplicates.
//
// If data is at fault, the error is a [*SyntaxError] and no variables are returned. The result does
// not refer to data.
func Parse(data []byte, format Format) ([]Var, error) {
	switch format {
	case Auto, Env, Kubernetes, Shell, Dotenv, Raw, JSON:
	case Dir:
		return nil, errors.New("format dir reads a directory, and this is a file; choose another format")
	default:
		return nil, fmt.Errorf("unknown format %q", format)
	}
	text, err := decode(string(data))
	if err != nil {
		return nil, err
	}
	if format == Auto {
		format = detect(text)
	}
	if format == JSON {
		return parseJSON(text)
	}
	return parseLines(text, format)
}

func detect(text string) Format {
	if start := strings.TrimLeft(text, jsonSpace); start != "" && (start[0] == '{' || start[0] == '[') {
		return JSON
	}
	return Env
}
