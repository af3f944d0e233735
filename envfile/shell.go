package envfile

import (
	"strings"
	"unicode/utf8"
)

// shellLine reads the statements of a line, up to a comment or the line's end.
func (s *scanner) shellLine() *SyntaxError {
	s.start = s.pos
	for !s.atEOL() && s.peek() != '#' {
		if err := s.shellStatement(); err != nil {
			return err
		}
		if s.peek() == ';' {
			s.pos++
			s.skipBetweenWords()
		}
	}
	return nil
}

// shellStatement reads one or more assignments, with or without export before them.
//
// An export may also name variables without giving them values, but not after an assignment. bash
// accepts `export PW=two words` and sets PW to "two", although the writer meant both words.
func (s *scanner) shellStatement() *SyntaxError {
	startsLine := s.pos == s.start
	s.valueStart = s.pos
	readOnly := s.keywords("declare", "-rx")
	s.exported = readOnly || s.keywords("declare", "-x") || s.keyword("export")
	s.skipBetweenWords()
	for assigned := ""; ; { // the latest name that got a value
		from := s.pos
		s.pos += shellNameLen(s.text[from:])
		v := Var{Name: s.text[from:s.pos], Line: s.line}
		var err *SyntaxError
		switch {
		case v.Name != "" && s.peek() == '=':
			assigned = v.Name
			err = s.shellAssignment(v)
		case assigned != "" && isOperator(s.at(from)):
			err = s.refuse(from, causeOperator, fixOperator)
		case assigned != "":
			err = s.worstFault(assigned, s.refuse(from, causeSecondWord, "remove it, or "+fixIfMeant))
		case v.Name != "" && strings.HasPrefix(strings.TrimLeft(s.text[s.pos:], " \t"), "="):
			err = s.refuse(s.pos, `whitespace before "=" makes this a command`, "remove it")
		case v.Name != "" && s.exported && s.atWordEnd(): // `export NAME` sets nothing.
		case startsLine:
			err = s.notAssignment()
		default:
			err = s.refuse(from, causeAfterSemicolon, "remove it, or "+fixIfMeant)
		}
		if err == nil && readOnly {
			err = s.makeReadOnly(v)
		}
		if err != nil {
			return err
		}
		s.skipBetweenWords()
		if s.atEOL() || s.peek() == ';' || s.peek() == '#' {
			return nil
		}
	}
}

// shellAssignment gives v the value after the "=" that comes next.
func (s *scanner) shellAssignment(v Var) (err *SyntaxError) {
	if s.readOnly[v.Name] {
		return s.refuse(s.pos, "the variable is read-only, so bash would keep its earlier value", "remove one of the two statements")
	}
	s.pos++
	s.valueStart = s.pos
	if v.Value, err = s.shellValue(); err != nil {
		return s.worstFault(v.Name, err)
	}
	return s.vars.add(v)
}

func (s *scanner) makeReadOnly(v Var) *SyntaxError {
	if s.readOnly == nil {
		s.readOnly = map[string]bool{}
	}
	s.readOnly[v.Name] = true
	if s.vars.exceeds(len(s.readOnly)) {
		return s.vars.tooMany(v, "split the file")
	}
	return nil
}

// keywords skips a command and its option if both come next, and reports whether it did so.
func (s *scanner) keywords(command, option string) bool {
	from := s.pos
	found := s.keyword(command) && s.keyword(option)
	if !found {
		s.pos = from
	}
	return found
}

func (s *scanner) atWordEnd() bool { return s.atEOL() || isBlank(s.peek()) || s.peek() == ';' }

// atContinuation reports whether the scanner is at a backslash that joins the next line to this one.
func (s *scanner) atContinuation() bool {
	return s.peek() == '\\' && s.at(s.pos+1) == '\n' && s.pos+2 < len(s.text)
}

func (s *scanner) skipBetweenWords() {
	for s.skipBlanks(); s.atContinuation(); s.skipBlanks() {
		s.advance(s.pos + 2)
	}
}

// startsExpansion reports whether bash expands a "$" that has this text after it. bash joins continued
// lines first, so a "$" before a line continuation counts too: the next line may start with a name.
func startsExpansion(after string) bool {
	next := byteAt(after, 0)
	return isWord(next) || strings.IndexByte("{([@*#?-$!", next) >= 0 || strings.HasPrefix(after, "\\\n")
}

// shellValue reads one shell word and removes its quoting.
func (s *scanner) shellValue() (string, *SyntaxError) {
	begin := s.beginValue()
	var braces braceState
	expandsTilde := true // A shell expands "~" at the start of the value, and after a ":".
	for !s.atWordEnd() {
		c := s.peek()
		switch {
		case s.atContinuation():
			s.advance(s.pos + 2)
			continue
		case strings.HasPrefix(s.text[s.pos:], "\u00a0") && startsAssignment(s.text[s.pos+len("\u00a0"):]):
			return "", s.refuse(s.pos, "a non-breaking space before what looks like a second assignment",
				"replace it with a space, or "+fixIfMeant)
		case c == '~' && expandsTilde:
			return "", s.refuse(s.pos, causeTilde, fixSingleQuote)
		case s.exported && braces.closedBy(c):
			return "", s.refuse(s.pos, causeBraces, fixSingleQuote)
		}
		if err := s.shellPart(); err != nil {
			return "", err
		}
		expandsTilde = c == ':'
		braces = braces.after(c)
	}
	value := s.endValue(begin)
	if !isText(value) {
		return "", s.refuse(s.valueStart, "the escapes give a NUL byte or invalid UTF-8", fixBinary)
	}
	return value, nil
}

// shellPart reads the next part of a word, which is a quoted string or one character, and writes it to s.built.
func (s *scanner) shellPart() (err *SyntaxError) {
	part := s.text[s.pos : s.pos+1]
	switch c, next := s.peek(), s.at(s.pos+1); {
	case c == '\'':
		part, err = s.singleQuoted()
	case c == '"':
		return s.doubleQuoted()
	case c == '$' && next == '\'':
		return s.dollarQuoted()
	case c == '$' && (next == '"' || startsExpansion(s.text[s.pos+1:])): // bash translates $"…".
		return s.refuse(s.pos, causeDollar, fixSingleQuote)
	case c == '`':
		return s.refuse(s.pos, causeBacktick, fixCommand)
	case c == '\\' && isEOL(next):
		return s.refuse(s.pos, "a backslash before a CR or at the end of the file", fixSingleQuote)
	case c == '\\':
		part = s.text[s.pos+1 : s.pos+2]
		s.pos += 2
	case !isPlain(c) && isOperator(c):
		return s.refuse(s.pos, causeOperator, fixOperator)
	default:
		s.pos++
	}
	s.built.WriteString(part)
	return err
}

// A braceState follows the unquoted characters of a word, to find {a,b} and {1..3}. bash expands
// them in the arguments of export, and other shells do not.
type braceState struct {
	open, list bool
	last       byte
}

func (b braceState) after(c byte) braceState {
	separator := c == ',' || c == '.' && b.last == '.'
	return braceState{open: b.open || c == '{', list: b.list || b.open && separator, last: c}
}

func (b braceState) closedBy(c byte) bool { return b.list && c == '}' }

// dollarQuoted reads $'…', and writes its value to s.built.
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

// dollarEscape decodes an escape inside $'…', and writes the result to s.built. text starts after the
// backslash. It returns the length of the escape, or 0 if shells do not agree on its meaning.
func (s *scanner) dollarEscape(text string) int {
	if text == "" {
		return 0
	}
	if i := strings.IndexByte(`abeEfnrtv\'"?`, text[0]); i >= 0 {
		s.built.WriteByte("\a\b\x1b\x1b\f\n\r\t\v\\'\"?"[i])
		return 1
	}
	if text[0] == 'u' || text[0] == 'U' {
		digits := 4
		if text[0] == 'U' {
			digits = 8
		}
		code, n := leadingNumber(text[1:], 16, digits)
		if n == 0 || !utf8.ValidRune(code) {
			return 0
		}
		s.built.WriteRune(code)
		return 1 + n
	}
	code, n := leadingNumber(text, 8, 3)
	if text[0] == 'x' {
		code, n = leadingNumber(text[1:], 16, 2)
		if n > 0 {
			n++
		}
	}
	if n == 0 || code > 0xff {
		return 0
	}
	s.built.WriteByte(byte(code))
	return n
}
