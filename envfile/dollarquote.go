package envfile

import (
	"strconv"
	"strings"
	"unicode/utf8"
)

// dollarQuoted writes the value of $'…'.
func (s *scanner) dollarQuoted() *SyntaxError {
	for i := s.pos + 2; i < len(s.text); i++ {
		switch c := s.text[i]; c {
		case '\'':
			s.advance(i + 1)
			return nil
		case '\\':
			n := s.dollarEscape(s.text[i+1:])
			if n == 0 {
				return s.refuse(i, "shells disagree about this escape", `write the byte as \xHH`)
			}
			i += n
		default:
			s.built.WriteByte(c)
		}
	}
	return s.unclosed()
}

// dollarEscape writes the meaning of the escape that text starts with, after its backslash, and
// returns its length, or 0 if it has no agreed meaning.
func (s *scanner) dollarEscape(text string) int {
	if text == "" {
		return 0
	}
	if i := strings.IndexByte(`abeEfnrtv\'"?`, text[0]); i >= 0 {
		s.built.WriteByte("\a\b\x1b\x1b\f\n\r\t\v\\'\"?"[i])
		return 1
	}
	if i := strings.IndexByte("uU", text[0]); i >= 0 {
		code, n := leadingNumber(text[1:], 16, 4<<i)
		if n == 0 || !utf8.ValidRune(rune(code)) {
			return 0
		}
		s.built.WriteRune(rune(code))
		return 1 + n
	}
	code, n := leadingNumber(text, 8, 3)
	if text[0] == 'x' {
		if code, n = leadingNumber(text[1:], 16, 2); n > 0 {
			n++
		}
	}
	if n == 0 || code > 0xff {
		return 0
	}
	s.built.WriteByte(byte(code))
	return n
}

// leadingNumber reads up to most digits, and returns their value and how many there were.
func leadingNumber(text string, base, most int) (uint32, int) {
	valid := "01234567"
	if base == 16 {
		valid = "0123456789abcdefABCDEF"
	}
	text = text[:min(most, len(text))]
	n := len(text) - len(strings.TrimLeft(text, valid))
	if n == 0 {
		return 0, 0
	}
	code, _ := strconv.ParseUint(text[:n], base, 32) // At most eight valid digits always fit.
	return uint32(code), n
}
