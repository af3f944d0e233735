package envfile

import (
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
			return "", s.refuse(s.pos, causeBraces, fixSingleQuote)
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
		return s.refuse(s.pos, causeBacktick, fixSingleQuote)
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
