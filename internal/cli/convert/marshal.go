// Package convert writes variables in the formats that lose nothing.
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
		// The format value takes any text but a failure mark, which only decode can have let in.
		if _, err := (envfile.Options{Format: envfile.Value, Name: "A"}).Parse([]byte(v.Value)); err != nil {
			return nil, fmt.Errorf("no format can hold %s, since its value looks like the failure of a template; "+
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

// readsBack leaves the rules for names to the parser, which has them already.
func readsBack(line string, v envfile.Var, format envfile.Format) bool {
	back, err := envfile.Parse([]byte(line), format)
	return err == nil && len(back) == 1 && back[0].Name == v.Name && back[0].Value == v.Value
}

func shellLine(v envfile.Var) (string, error) {
	return "export " + v.Name + "='" + strings.ReplaceAll(v.Value, "'", `'\''`) + "'\n", nil
}

// kubernetesLine also refuses what the kubelet would misread, though this module's parser would not.
func kubernetesLine(v envfile.Var) (string, error) {
	line := v.Name + "='" + v.Value + "'\n"
	if strings.Contains(v.Value, "'") {
		return "", errors.New("the value has an apostrophe")
	}
	// An error is the name's fault, which readsBack reports.
	if differences, _ := KubeletDifferences([]byte(line)); len(differences) > 0 {
		return "", errors.New(differences[0].Cause)
	}
	return line, nil
}

// marshalJSON writes an object, or an array of items if the parser would take the object for one item.
func marshalJSON(vars []envfile.Var) ([]byte, error) {
	data, err := joinJSON(vars, "{%s}\n", "%s:%s")
	if _, refused := envfile.Parse(data, envfile.JSON); refused != nil {
		return joinJSON(vars, "[%s]\n", `{"name":%s,"value":%s}`)
	}
	return data, err
}

// joinJSON keeps the variables' order, which a map would lose. Its layouts are those of fmt.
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
	_ = encoder.Encode(text) // A string always can be.
	return quoted.String()
}
