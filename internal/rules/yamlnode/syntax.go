package yamlnode

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"iter"
	"regexp"
	"strconv"
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/nri-envfile/nri-envfile/internal/rules/fault"
)

const (
	nonBreaking       = "\u00a0\u2007\u202f"
	nonBreakingAdvice = "a non-breaking space, which text copied from a web page may have; replace it with a plain space"
)

// Documents yields the root of each YAML or JSON document in text, and stops after the first error.
// Aliases are not expanded, so the size of a tree is linear in the size of the text.
func Documents(text string) iter.Seq2[*yaml.Node, error] {
	return func(yield func(*yaml.Node, error) bool) {
		text := fromJSON(text)
		hasNonBreaking := strings.ContainsAny(text, nonBreaking)
		for decoder := yaml.NewDecoder(strings.NewReader(text)); ; {
			var document yaml.Node
			err := decoder.Decode(&document)
			switch {
			case errors.Is(err, io.EOF):
				return
			case err != nil:
				err = nameCause(text, err)
			case hasNonBreaking:
				err = checkSpaces(&document, false)
			}
			if err != nil {
				yield(nil, err)
				return
			}
			if !yield(document.Content[0], nil) {
				return
			}
		}
	}
}

// nameCause rewords a syntax error that comes from copying and pasting. A tab, a Markdown code fence or a
// non-breaking space is harmless inside a string, so it is named as the cause only if replacing it changes the
// error.
func nameCause(text string, syntaxErr error) error {
	message := strings.TrimPrefix(syntaxErr.Error(), "yaml: ")
	near := 0
	_, _ = fmt.Sscanf(message, "line %d:", &near) // Some errors have no line.
	for _, cause := range []struct{ pattern, replacement, advice string }{
		{"^( *)(```|~~~).*", "$1---", "a Markdown code fence; keep only the text between the fences"},
		{`^([ -]*)\t+`, "$1  ", "a tab in the indentation; indent with spaces"},
		{"[" + nonBreaking + "]", " ", nonBreakingAdvice},
	} {
		pattern := regexp.MustCompile("(?m)" + cause.pattern)
		if !pattern.MatchString(text) || firstError(pattern.ReplaceAllString(text, cause.replacement)) == syntaxErr.Error() {
			continue
		}
		var found, number int
		for line := range strings.Lines(text) {
			number++
			// Prefer a match near the library's line number, which may be one too high.
			if pattern.MatchString(line) && (found == 0 || found < near-1) {
				found = number
			}
		}
		return fmt.Errorf("line %d: %s", found, cause.advice)
	}
	if strings.Contains(message, "unknown anchor") { // The library quotes the name, which may be a password.
		return errors.New("a value starts with *, but names no anchor; put it in quotes")
	}
	return fmt.Errorf("%s; correct the YAML", fault.Clip(message))
}

// firstError returns the library's message for text, or that of io.EOF if text is valid.
func firstError(text string) string {
	for decoder := yaml.NewDecoder(strings.NewReader(text)); ; {
		if err := decoder.Decode(new(yaml.Node)); err != nil {
			return err.Error()
		}
	}
}

// These match an unquoted key or value in which a non-breaking space was meant as indentation, or as the space
// after a list's dash or a field's colon.
var (
	misreadKey   = regexp.MustCompile(`^[` + nonBreaking + `]|[` + nonBreaking + `]$`)
	misreadValue = regexp.MustCompile(`^([ ` + nonBreaking + `]*-|[\w./-]+:)[` + nonBreaking + `]|^[ ` + nonBreaking + `]+- `)
)

// checkSpaces refuses a non-breaking space where YAML's syntax needs a plain space. The library treats it as a
// letter, so the text is often still valid, but has a different structure than it appears to have.
func checkSpaces(node *yaml.Node, isKey bool) error {
	isUnquoted := node.Style == 0
	if isUnquoted && (misreadValue.MatchString(node.Value) || isKey && misreadKey.MatchString(node.Value)) {
		return fmt.Errorf("line %d: %s", node.Line, nonBreakingAdvice)
	}
	for i, child := range node.Content {
		if err := checkSpaces(child, node.Kind == yaml.MappingNode && i%2 == 0); err != nil {
			return err
		}
	}
	return nil
}

// jsonEscape matches each escape of a JSON text, and a surrogate pair as one escape.
var jsonEscape = regexp.MustCompile(`\\u[dD][89abAB]..\\u....|\\.`)

// fromJSON rewrites the two JSON escapes that the YAML library lacks: \/ and surrogate pairs. It
// returns any text that is not JSON as it is.
func fromJSON(text string) string {
	if !json.Valid([]byte(text)) {
		return text
	}
	return jsonEscape.ReplaceAllStringFunc(text, func(escape string) string {
		var meaning string
		if json.Unmarshal([]byte(`"`+escape+`"`), &meaning) != nil { // Only the \u of an ordinary \uXXXX was matched.
			return escape
		}
		quoted := strconv.QuoteToASCII(meaning)
		return quoted[1 : len(quoted)-1]
	})
}
