package yamlnode

import (
	"encoding/json"
	"regexp"
	"strconv"
	"strings"
)

// FromJSON respells the two JSON escapes that the YAML library lacks: \/ and surrogate pairs. It
// returns any text that is not JSON as it is.
func FromJSON(text string) string {
	if !strings.Contains(text, `\`) || !json.Valid([]byte(text)) {
		return text
	}
	return regexp.MustCompile(`\\(?:u[dD][89abAB]..\\u....|.)`).ReplaceAllStringFunc(text, func(escape string) string {
		var meaning string
		if json.Unmarshal([]byte(`"`+escape+`"`), &meaning) != nil { // the start of a plain \uXXXX
			return escape
		}
		quoted := strconv.QuoteToASCII(meaning)
		return quoted[1 : len(quoted)-1]
	})
}
