package envfile

import (
	"strings"
)

// wrappedBase64 reports that the statement just read is the padded last line of base64 which began
// as the value on the line above. openssl wraps at 64 characters, and coreutils at 76.
func (s *scanner) wrappedBase64() bool {
	above := s.lastPlain.Value
	if len(above) != 64 && len(above) != 76 || s.lastPlain.Line != s.line-1 || !isBase64(above) {
		return false
	}
	line := strings.TrimRight(s.text[s.start:s.pos], " \t")
	if body, found := strings.CutSuffix(line, "=="); found {
		return isBase64(body)
	}
	// `NAME=` is also an ordinary empty value, and 64 characters are also a SHA-256 in hex.
	body, found := strings.CutSuffix(line, "=")
	isDigest := strings.Trim(above, "0123456789abcdef") == "" && strings.ContainsAny(above, "0123456789")
	return found && isBase64(body) && len(line)%4 == 0 && !isDigest
}

func isBase64(s string) bool { return span(s, digits|1<<'+'|1<<'/', letters) == len(s) }
