// Package convert writes variables as a file from which the same names and values can be read back. It also
// finds the places where the kubelet's own parser, which serves fileKeyRef, would read a file differently.
package convert

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"strings"

	"github.com/nri-envfile/nri-envfile/envfile"
	"github.com/nri-envfile/nri-envfile/internal/rules/fault"
)

// Marshal writes variables as JSON, Shell or Kubernetes, such that they read back the same.
func Marshal(vars []envfile.Var, format envfile.Format) ([]byte, error) {
	for _, v := range vars {
		// The format Value accepts any text except the mark of a failed template, such as "<no value>". A variable
		// can contain such a mark only if its value was decoded from base64.
		if _, err := (envfile.Options{Format: envfile.Value, Name: "A"}).Parse([]byte(v.Value)); err != nil {
			return nil, fmt.Errorf("no format can hold %s, since its value looks like the output of a failed template; "+
				"leave out --decode, and set decode: base64 where the result is read", fault.Clip(v.Name))
		}
	}
	var line func(envfile.Var) (string, error)
	switch format {
	case envfile.JSON:
		return marshalJSON(vars)
	case envfile.Shell:
		line = shellLine
	case envfile.Kubernetes:
		line = kubernetesLine
	default:
		return nil, fmt.Errorf("cannot write the format %q", format)
	}
	var out bytes.Buffer
	for _, v := range vars {
		text, err := line(v)
		if err == nil && !readsBack(text, v, format) {
			err = errors.New("it has no way to write this name")
		}
		if err != nil {
			return nil, fmt.Errorf("format %s cannot hold %s: %w; convert to json", format, fault.Clip(v.Name), err)
		}
		out.WriteString(text)
	}
	return out.Bytes(), nil
}

// readsBack reports whether parsing line gives exactly v. This saves repeating the parser's rules for names here.
func readsBack(line string, v envfile.Var, format envfile.Format) bool {
	back, err := envfile.Parse([]byte(line), format)
	if err != nil || len(back) != 1 {
		return false
	}
	return back[0].Name == v.Name && back[0].Value == v.Value
}

func shellLine(v envfile.Var) (string, error) {
	return "export " + v.Name + "='" + strings.ReplaceAll(v.Value, "'", `'\''`) + "'\n", nil
}

// kubernetesLine also refuses a value that package envfile reads correctly, but that the kubelet would misread.
func kubernetesLine(v envfile.Var) (string, error) {
	line := v.Name + "='" + v.Value + "'\n"
	if strings.Contains(v.Value, "'") {
		return "", errors.New("the value has an apostrophe")
	}
	// The error is ignored here: only an invalid name can cause it, and Marshal finds that with readsBack.
	if differences, _ := KubeletDifferences([]byte(line)); len(differences) > 0 {
		return "", errors.New(differences[0].Cause)
	}
	return line, nil
}

// marshalJSON writes an object. If the parser would mistake that object for one item of an array, as with
// variables called "name" and "value", it writes an array of items instead.
func marshalJSON(vars []envfile.Var) ([]byte, error) {
	data, err := joinJSON(vars, "{%s}\n", "%s:%s")
	if _, refused := envfile.Parse(data, envfile.JSON); refused != nil {
		return joinJSON(vars, "[%s]\n", `{"name":%s,"value":%s}`)
	}
	return data, err
}

// joinJSON keeps the variables' order, which a map would lose. document and entry are format strings for fmt.
func joinJSON(vars []envfile.Var, document, entry string) ([]byte, error) {
	var entries []string
	for _, v := range vars {
		entries = append(entries, fmt.Sprintf(entry, jsonString(v.Name), jsonString(v.Value)))
	}
	var out bytes.Buffer
	err := json.Indent(&out, fmt.Appendf(nil, document, strings.Join(entries, ",")), "", "  ")
	return out.Bytes(), err
}

func jsonString(text string) string {
	var quoted strings.Builder
	encoder := json.NewEncoder(&quoted)
	encoder.SetEscapeHTML(false)
	_ = encoder.Encode(text) // Encoding a string cannot fail.
	return quoted.String()
}
