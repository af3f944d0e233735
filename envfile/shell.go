package envfile

import (
	"strconv"
	"strings"
	"unicode/utf8"
)

// operators end a word in a shell.
const operators = ";&|<>()"

// shellValue reads one shell word and removes its quoting.
func (s *scanner) shellValue() (string, *SyntaxError) {
	begin := s.beginValue()
	var braces braceState
	for tilde := true; !s.atEOL() && !isBlank(s.peek()); {
		c := s.peek()
		switch {
		case c == '\\' && s.at(s.pos+1) == '\n' && s.pos+2 < len(s.text):
			s.advance(s.pos + 2)
			continue
		case c == '~' && tilde:
			return "", s.refuse(s.pos, `a shell would expand "~"`, fixSingleQuote)
		case braces.closes(c) && s.exported:
			return "", s.refuse(s.pos, "bash would expand these braces on an export line", fixSingleQuote)
		}
		if err := s.shellPart(); err != nil {
			return "", err
		}
		tilde = c == ':'
	}
	if s.skipBlanks(); !s.atEOL() && s.peek() != '#' {
		return "", s.refuse(s.pos, "a second word, which a shell would not make a part of the value", "write one variable a line, and "+fixSingleQuote)
	}
	value := s.endValue(begin)
	if strings.IndexByte(value, 0) >= 0 || !utf8.ValidString(value) {
		return "", s.refuse(s.valueStart, "the escapes give a NUL byte or invalid UTF-8", "write binary values as base64")
	}
	return value, nil
}

// shellPart writes the quoted part or the one character that comes next in a word.
func (s *scanner) shellPart() (err *SyntaxError) {
	part := s.text[s.pos : s.pos+1]
	switch c, next := s.peek(), s.at(s.pos+1); {
	case c == '\'':
		part, err = s.singleQuoted()
	case c == '"':
		part, err = s.doubleQuoted()
	case c == '$' && next == '\'':
		return s.dollarQuoted()
	case c == '$' && !isEOL(next) && !isBlank(next):
		return s.refuse(s.pos, causeDollar, fixSingleQuote)
	case c == '`':
		return s.refuse(s.pos, "a backtick would run a command in a shell", fixSingleQuote)
	case c == '\\' && isEOL(next):
		return s.refuse(s.pos, "a backslash before a CR or at the end of the file", fixSingleQuote)
	case c == '\\':
		part = s.text[s.pos+1 : s.pos+2]
		s.pos += 2
	case !isPlain(c) && strings.Contains(operators, part):
		return s.refuse(s.pos, "a shell operator or array", "write one variable a line, and "+fixSingleQuote)
	default:
		s.pos++
	}
	s.built.WriteString(part)
	return err
}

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

// A braceState follows the unquoted characters of a word, to find {a,b} and {1..3}. bash expands
// them in the arguments of export, and other shells do not.
type braceState struct {
	open, list bool
	last       byte
}

// closes takes the next character, and reports that it ends such an expression.
func (b *braceState) closes(c byte) bool {
	b.list = b.list || b.open && (c == ',' || c == '.' && b.last == '.')
	b.open = b.open || c == '{'
	b.last = c
	return b.list && c == '}'
}

// braceExpansion returns the offset at which a brace expression ends in unquoted text, or -1.
func braceExpansion(text string) int {
	var braces braceState
	for i := range len(text) {
		if braces.closes(text[i]) {
			return i
		}
	}
	return -1
}
