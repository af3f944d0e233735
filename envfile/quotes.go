package envfile

import "strings"

const fixSingleQuote = "single-quote the value"

// singleQuoted reads '…', which is literal in every format.
func (s *scanner) singleQuoted() (string, *SyntaxError) {
	from := s.pos + 1
	n := strings.IndexByte(s.text[from:], '\'')
	if n < 0 {
		return "", s.unclosed()
	}
	s.advance(from + n + 1)
	return s.text[from : from+n], nil
}

// doubleQuoted reads "…" by the rules of the format. If the quotes hold no escape, it returns their
// text and writes nothing. Otherwise it writes the value to s.built and returns "".
func (s *scanner) doubleQuoted() (string, *SyntaxError) {
	from, escaped := s.pos+1, false
	for i := from; i < len(s.text); i++ {
		if !inSet(s.text[i], 1<<'"'|1<<'$', 1<<('\\'-64)|1<<('`'-64)) {
			continue
		}
		switch s.text[i] {
		case '"':
			s.advance(i + 1)
			if !escaped {
				return s.text[from:i], nil
			}
			s.built.WriteString(s.text[from:i])
			return "", nil
		case '\\':
			if i+1 == len(s.text) {
				return "", s.unclosed()
			}
			meaning, err := s.escape(i)
			if err != nil {
				return "", err
			}
			s.built.WriteString(s.text[from:i])
			s.built.WriteString(meaning)
			i++
			from, escaped = i+1, true
		case '`':
			return "", s.refuse(i, causeBacktick, fixSingleQuote+" or put a backslash before it")
		case '$':
			if err := s.quotedDollar(i); err != nil {
				return "", err
			}
		}
	}
	return "", s.unclosed()
}

// escape returns the meaning, inside double quotes, of the backslash at i and the byte after it.
func (s *scanner) escape(i int) (string, *SyntaxError) {
	c := s.text[i+1]
	switch {
	case c == '"' || c == '\\' || c == '$' || c == '`':
		return s.text[i+1 : i+2], nil
	case s.format == Shell && c == '\n':
		return "", nil
	case s.format == Shell:
		return s.text[i : i+2], nil
	}
	n := strings.IndexByte("nrt!", c)
	switch {
	case n < 0:
		return "", s.refuse(i, "readers disagree about this backslash", fixSingleQuote+" or double the backslash; for JSON's escapes, write the whole file as JSON")
	case s.format == Env:
		return "", s.refuse(i, "this backslash is an escape to dotenv readers, but not to a shell",
			"set format: dotenv for the escape, or "+fixSingleQuote+" to keep the backslash")
	}
	return "\n\r\t!"[n : n+1], nil
}

// quotedDollar checks the "$" at i, inside double quotes.
func (s *scanner) quotedDollar(i int) *SyntaxError {
	next := s.at(i + 1)
	if s.format == Dotenv || next == '"' || next == 0 || s.format == Shell && (isBlank(next) || next == '\n') {
		return nil
	}
	return s.refuse(i, causeDollar, fixSingleQuote+" or set format: dotenv")
}

// afterQuote passes the blanks after a closing quote, and allows only a comment after them.
func (s *scanner) afterQuote(fix string) *SyntaxError {
	end := s.pos
	if spaced := s.skipBlanks(); s.atEOL() || spaced && s.peek() == '#' {
		return nil
	}
	if cause := invisible(s.text[s.pos:]); cause != "" {
		return s.refuse(s.pos, cause+" after the closing quote", "remove it")
	}
	return s.refuse(end, "text after the closing quote", fix)
}

func (s *scanner) unclosed() *SyntaxError {
	return s.refuse(s.pos, "the quote is never closed", "close it, and check that the file was written whole")
}
