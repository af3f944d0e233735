package convert

import (
	"bytes"
	"fmt"
	"strings"

	"github.com/nri-envfile/nri-envfile/envfile"
)

// maxKubeletLine is the size of the buffer in the kubelet's parser. A line and its line ending must fit in it.
const maxKubeletLine = 64 << 10

// A Difference is a place where the kubelet's own fileKeyRef rejects a file, or reads it differently.
type Difference struct {
	Line  int
	Cause string // contains no text from the file
}

// KubeletDifferences lists where the kubelet of Kubernetes 1.37 would read data differently from package envfile.
// It returns an error if data is not valid in the format kubernetes.
func KubeletDifferences(data []byte) ([]Difference, error) {
	vars, err := envfile.Parse(data, envfile.Kubernetes)
	switch {
	case err != nil:
		return nil, err
	case bytes.HasPrefix(data, []byte("\xff\xfe")), bytes.HasPrefix(data, []byte("\xfe\xff")):
		return []Difference{{1, "the file is UTF-16, which the kubelet cannot read"}}, nil
	}
	var found []Difference
	text, hasBOM := strings.CutPrefix(string(data), "\ufeff")
	if hasBOM {
		found = append(found, Difference{1, "the file has a byte order mark, which the kubelet reads as a part of the first line"})
	}
	starts := make(map[int]envfile.Var, len(vars))
	for _, v := range vars {
		starts[v.Line] = v
	}
	quoted := false // whether the line starts inside a quoted value; the next quote always ends that value
	for i, line := range strings.Split(text, "\n") {
		statement := strings.TrimLeft(line, " \t\r")
		cause := ""
		switch {
		case quoted:
			quoted = !strings.Contains(line, "'")
		case statement != "" && statement[0] != '#':
			_, value, _ := strings.Cut(statement, "=")
			quoted = strings.HasPrefix(value, "'") && strings.Count(value, "'") == 1
			cause = "the name is defined again below, and the kubelet takes the first"
			if v, isLastDefinition := starts[i+1]; isLastDefinition {
				cause = valueDifference(v.Value)
			}
		}
		if strings.HasSuffix(line, "\r\r") {
			cause = "a line ends in two CRs, of which the kubelet drops only one"
		}
		if len(line) >= maxKubeletLine {
			cause = fmt.Sprintf("a line is longer than the %d KiB that the kubelet reads", maxKubeletLine>>10)
		}
		if cause != "" {
			found = append(found, Difference{i + 1, cause})
		}
	}
	return found, nil
}

func valueDifference(value string) string {
	switch {
	case value == "":
		return "the value is empty, which the kubelet up to 1.37 treats as a missing key"
	case strings.Contains(value, "\r\n"):
		return "the value has a CRLF, whose CR the kubelet would drop"
	}
	return ""
}
