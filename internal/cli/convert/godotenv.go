package convert

import (
	"bytes"
	"errors"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/joho/godotenv"

	"github.com/nri-envfile/nri-envfile/envfile"
)

// maxExpanded is far over what a container may be given, and far under what would hurt the caller.
const maxExpanded = 16 << 20

// probe names a variable that is added to a file, to learn where godotenv expands references.
const probe = "NRI_ENVFILE_PROBE"

// FromGodotenv reads data with godotenv, which resolves ${NAME} from the file's earlier lines. The
// result is sorted by name, and has no lines. Errors hold no text of the file.
//
// godotenv 1.5.1 does not look in the process's environment; later versions do.
func FromGodotenv(data []byte) ([]envfile.Var, error) {
	data = bytes.TrimPrefix(data, []byte("\ufeff"))
	if bytes.IndexByte(data, 0) >= 0 || !utf8.Valid(data) {
		return nil, errors.New("a NUL byte or another encoding; save the file as UTF-8")
	}
	if expandsTooFar(data) {
		return nil, fmt.Errorf("its references would expand to over %d MiB; remove some", maxExpanded>>20)
	}
	values, err := unmarshal(data)
	if err != nil {
		return nil, err
	}
	if corruptsReference(data) {
		return nil, errors.New(`godotenv would corrupt "$$", "$(", an operator as in ${NAME:-x}, or a reference with a lower-case letter; ` + fixReference(data))
	}
	vars := make([]envfile.Var, 0, len(values))
	for _, name := range slices.Sorted(maps.Keys(values)) {
		// godotenv makes a name of any text before a "=" or ":", and an empty one if there is none.
		if envfile.CheckName(name) != nil || strings.Contains(name, " ") || !utf8.ValidString(values[name]) {
			return nil, errors.New("godotenv found a line that is not NAME=value; check --format dotenv may show which")
		}
		vars = append(vars, envfile.Var{Name: name, Value: values[name]})
	}
	if hasMark(data) {
		return nil, errors.New("a value holds a Go template's mark for a missing key or a printf error, Terraform's for a hidden value, or ciphertext of sops; " +
			"correct the writer, or single-quote a mark that is meant")
	}
	return vars, nil
}

// fixReference names compose if that reads data, given the names that it refers to.
func fixReference(data []byte) string {
	o := envfile.Options{Format: envfile.Compose, Lookup: func(string) (string, bool, error) { return "x", true, nil }}
	if _, err := o.Parse(data); err != nil {
		return "single-quote the value"
	}
	return "use --from compose, or single-quote the value"
}

// hasMark reports ciphertext, or a template's mark outside single quotes. It turns each "<" and "%"
// into a reference, which godotenv expands again everywhere but in single quotes.
func hasMark(data []byte) bool {
	probed := strings.NewReplacer("<", "${"+probe+"1}", "%", "${"+probe+"2}").Replace(string(data))
	values, _ := unmarshal([]byte(probe + "1=<\n" + probe + "2=%\n" + probed)) // It has the lines and quotes of data, which has been read.
	return slices.ContainsFunc(slices.Collect(maps.Values(values)), func(value string) bool { return markError(value) != nil })
}

// unmarshal replaces godotenv's errors, which quote the rest of the file.
func unmarshal(data []byte) (values map[string]string, err error) {
	const refusal = "godotenv %s; check --format dotenv may show where"
	defer func() {
		if recover() != nil {
			values, err = nil, fmt.Errorf(refusal, "failed on the file")
		}
	}()
	values, err = godotenv.UnmarshalBytes(data)
	switch {
	case err == nil:
		return values, nil
	case strings.HasPrefix(err.Error(), "unterminated quoted value"):
		return nil, fmt.Errorf(refusal, "found a quote that is never closed")
	}
	return nil, fmt.Errorf(refusal, "found a line that is not NAME=value")
}

// corruptsReference reports a "$" that godotenv would read as no other tool does. To learn which
// are outside single quotes and comments, it has godotenv expand each to NUL, which data lacks.
func corruptsReference(data []byte) bool {
	misread := regexp.MustCompile(`^(?:\$|\([A-Z0-9_]|[A-Z0-9_]+[a-z}]|\{(?:\}|[A-Z0-9_]*(?:[^A-Z0-9_}]|$)))`)
	probed := []byte(probe + "=\x00\n")
	for i, c := range data {
		probed = append(probed, c)
		if c == '$' && misread.Match(data[i+1:]) {
			probed = append(probed, "{"+probe+"}"...)
		}
	}
	values, _ := unmarshal(probed) // It has the lines and quotes of data, which has been read.
	delete(values, probe)
	return slices.ContainsFunc(slices.Collect(maps.Values(values)), func(value string) bool { return strings.Contains(value, "\x00") })
}

// expandsTooFar estimates the expansion, which godotenv does not limit: 165 bytes can give 32 MiB.
// It charges each reference to the assignment that last began a line or followed a quote.
func expandsTooFar(data []byte) bool {
	tokens := regexp.MustCompile(`(?m)(?:^|["'])\s*(?:export\s+)?([\w.]+)\s*[=:]|\$\{?([A-Z0-9_]+)`)
	sizes, name, size, total, from := map[string]int{}, "", 0, 0, 0
	for _, match := range tokens.FindAllSubmatchIndex(data, -1) {
		size += match[0] - from
		from = match[1]
		if match[2] >= 0 {
			sizes[name], name, size = size, string(data[match[2]:match[3]]), 0
			continue
		}
		referred := sizes[string(data[match[4]:match[5]])]
		size += referred
		total += referred
		if total > maxExpanded {
			return true
		}
	}
	return false
}
