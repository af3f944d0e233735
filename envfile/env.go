package envfile

import (
	"strings"
	"unicode/utf8"
)

// envValue reads a value of the formats Env and Dotenv. spaceBefore says that whitespace came before the "=".
func (s *scanner) envValue(spaceBefore bool) (value string, err *SyntaxError) {
	s.skipBlanks()
	spaceOnlyAfter := s.pos > s.valueStart && !spaceBefore
	if spaceOnlyAfter && !s.atEOL() && s.peek() != '#' {
		return "", s.refuse(s.valueStart, `readers disagree about whitespace after "="`, "remove it, or "+fixSingleQuote)
	}
	quote := s.peek()
	switch quote {
	case '\'':
		value, err = s.withApostrophes()
	case '"':
		value, err = s.envDoubleQuoted()
	default:
		return s.bare()
	}
	if err != nil {
		return "", err
	}
	return value, s.afterEnvQuote(quote)
}

func (s *scanner) envDoubleQuoted() (string, *SyntaxError) {
	begin := s.beginValue()
	err := s.doubleQuoted()
	return s.endValue(begin), err
}

// withApostrophes reads a single-quoted value. The value may contain apostrophes, written as for a shell:
//
//	'it'\''s'
//	'it'"'"'s'
func (s *scanner) withApostrophes() (string, *SyntaxError) {
	part, err := s.singleQuoted()
	if err != nil || s.apostrophes() == "" {
		return part, err
	}
	begin := s.beginValue()
	s.built.WriteString(part)
	for run := s.apostrophes(); run != ""; run = s.apostrophes() {
		s.pos += len(run)
		s.built.WriteString(strings.Trim(run, `\"`))
		if s.peek() == '\'' {
			part, err := s.singleQuoted()
			if err != nil {
				return "", err
			}
			s.built.WriteString(part)
		}
	}
	return s.endValue(begin), nil
}

// apostrophes returns the text that comes next if it is `\'`, or only apostrophes in double quotes. Otherwise it
// returns "".
func (s *scanner) apostrophes() string {
	end := s.pos + 1
	if s.peek() == '\\' && s.at(end) == '\'' {
		return s.text[s.pos : end+1]
	}
	if s.peek() != '"' {
		return ""
	}
	for s.at(end) == '\'' {
		end++
	}
	if end == s.pos+1 || s.at(end) != '"' {
		return ""
	}
	return s.text[s.pos : end+1]
}

// afterEnvQuote refuses text after a closing quote, since that quote may have been meant as a part
// of the value.
func (s *scanner) afterEnvQuote(quote byte) *SyntaxError {
	if s.atEOL() {
		return nil
	}
	rest, semicolon := strings.CutPrefix(strings.TrimLeft(s.rest(s.pos), " \t"), ";")
	switch rest = strings.TrimLeft(rest, " \t"); {
	case startsStatement(rest) && (semicolon || isBlank(s.peek())):
		return s.refuse(s.pos, causeSecond, "write one variable per line")
	case semicolon && (rest == "" || rest[0] == '#'):
		return s.refuse(s.pos, causeSemicolon, "remove it")
	}
	const fix = `write one variable per line, in single quotes with '\'' for an apostrophe, or write the file as JSON`
	if err := s.afterQuote(fix); err != nil {
		return err
	}
	if comment := strings.TrimRight(s.rest(s.pos), " \t"); comment != "" && comment[len(comment)-1] == quote {
		return s.refuse(s.pos, "the comment ends with the same quote as the value, so it may be a part of the value",
			"move the comment to a line of its own, or escape the quotes inside the value")
	}
	return nil
}

// bare reads an unquoted value of Env or Dotenv: the rest of the line, without trailing whitespace or a comment.
func (s *scanner) bare() (string, *SyntaxError) {
	from := s.pos
	s.pos += span(s.text[from:], isPlain)
	value := s.text[from:s.pos]
	if !s.atEOL() {
		s.pos = from
		value = s.upToComment()
		if err := s.checkBare(value, from); err != nil {
			return "", err
		}
	}
	return value, s.wrappedBase64(value)
}

// upToComment reads to the end of the line or to a "#" after whitespace, and drops trailing whitespace.
func (s *scanner) upToComment() string {
	from := s.pos
	end := from
	for ; !s.atEOL() && !s.atComment(); s.pos++ {
		if !isBlank(s.peek()) {
			end = s.pos + 1
		}
	}
	return s.text[from:end]
}

// checkBare refuses a bare value that readers disagree about. The scanner has already read the value, which
// starts at the offset from.
func (s *scanner) checkBare(value string, from int) *SyntaxError {
	if err := s.bareMistake(value, from); err != nil {
		return err
	}
	var braces braceState
	for i := range len(value) {
		if s.exported && braces.closedBy(value[i]) {
			return s.refuse(from+i, causeBraces, fixSingleQuote)
		}
		braces = braces.after(value[i])
		if isPlain(value[i]) {
			continue
		}
		if cause, fix := s.disputed(value, i); cause != "" {
			return s.refuse(from+i, cause, fix)
		}
	}
	if s.format == Env && s.peek() == '#' && !isBlank(s.at(s.pos+1)) {
		return s.refuse(s.pos, `" #" may start a comment or be a part of the value`,
			"for a comment, put a space after it; otherwise "+fixSingleQuote)
	}
	return nil
}

// bareMistake has the checks of a bare value that apply to Compose too.
func (s *scanner) bareMistake(value string, from int) *SyntaxError {
	if err := s.commentAsValue(value, from); err != nil {
		return err
	}
	_, last := utf8.DecodeLastRuneInString(value)
	for _, i := range [...]int{0, len(value) - last} {
		if cause := invisible(value[i:]); cause != "" {
			return s.refuse(from+i, cause+" at the edge of the value, which some readers trim", "remove it or "+fixSingleQuote)
		}
	}
	return nil
}

// disputed says why readers disagree about byte i of a bare value, or returns "".
func (s *scanner) disputed(value string, i int) (cause, fix string) {
	c := value[i]
	after := value[i+1:]
	followsShell := s.format == Env || s.exported // Dotenv follows a shell's rules only on an export line.
	switch {
	case c == '$' && s.format == Env && byteAt(after, 0) == '\'':
		return causeDollarQuote, "put the text itself in single quotes"
	case c == '$' && s.format == Env && after != "":
		return dollarCause(after), fixSingleQuote
	case c == '\\' && after == "":
		return causeContinued, "join the lines if the value continues, or else " + fixSingleQuote
	case c == '\\':
		return causeBareBackslash, fixSingleQuote
	case c == '`' && followsShell:
		return causeBacktick, fixCommand
	case c == '`' && i == 0 && strings.HasSuffix(after, "`"):
		return "readers disagree about whether backticks around a value are quotes", "remove them, or " + fixSingleQuote
	case isBlank(c) && followsShell && startsAssignment(after), c == ';' && startsExport(after):
		return causeSecond, fixSecond
	case !s.exported:
		return "", ""
	case c == ';' && startsStatement(after):
		return causeSecond, fixSecond
	case c == ';' && after == "":
		return causeSemicolon, "remove it, or " + fixIfMeant
	case c == '~' && (i == 0 || value[i-1] == ':'):
		return causeTilde + " on an export line", fixSingleQuote
	case isBlank(c), c == '\'', c == '"', isOperator(c):
		return "whitespace, a quote or an operator on an export line has a special meaning to a shell", fixSingleQuote
	}
	return "", ""
}

func startsAssignment(s string) bool {
	n := dottedNameLen(s)
	return n > 0 && byteAt(s, n) == '='
}

// startsStatement reports whether s starts with an assignment or an export, after any whitespace.
func startsStatement(s string) bool { return startsAssignment(s[span(s, isBlank):]) || startsExport(s) }

func startsExport(s string) bool {
	after, found := strings.CutPrefix(s[span(s, isBlank):], "export")
	return found && (after == "" || isBlank(after[0]))
}

// singleQuoted reads '…', in which every character is literal.
func (s *scanner) singleQuoted() (string, *SyntaxError) {
	from := s.pos + 1
	n := strings.IndexByte(s.text[from:], '\'')
	if n < 0 {
		return "", s.unclosed()
	}
	s.advance(from + n + 1)
	return s.text[from : from+n], nil
}

// doubleQuoted reads "…" by the rules of the format, and writes its value to s.built.
func (s *scanner) doubleQuoted() *SyntaxError {
	for i := s.pos + 1; ; i++ {
		literal := span(s.text[i:], isLiteralInQuotes)
		s.built.WriteString(s.text[i : i+literal])
		i += literal
		switch c := s.at(i); {
		case c == '"':
			s.advance(i + 1)
			return nil
		case c == '`' && s.format != Dotenv:
			return s.refuse(i, causeBacktick, fixCommand)
		case c == '`':
			s.built.WriteByte(c)
		case c == '$':
			if err := s.quotedDollar(i); err != nil {
				return err
			}
			s.built.WriteByte(c)
		case c == '\\' && i+1 < len(s.text):
			n, err := s.escape(i)
			if err != nil {
				return err
			}
			i += n
		default:
			return s.unclosed()
		}
	}
}

func isLiteralInQuotes(c byte) bool { return c != '"' && c != '$' && c != '\\' && c != '`' }

// escape decodes the escape whose backslash is at i, inside double quotes, and writes the result to s.built.
// It returns the length of the escape without the backslash.
func (s *scanner) escape(i int) (int, *SyntaxError) {
	c := s.text[i+1]
	switch {
	case !isLiteralInQuotes(c):
		s.built.WriteByte(c)
		return 1, nil
	case s.format == Shell && c == '\n':
		return 1, nil
	case s.format == Shell:
		s.built.WriteByte('\\')
		return 0, nil
	}
	r, n := dotenvEscape(s.text[i+1:])
	switch {
	case isEOL(c):
		return 0, s.refuse(i, causeContinued, "join the lines, or remove the backslash to keep the line break")
	case r == 0:
		return 0, s.refuse(i, causeQuotedBackslash, "double it, or "+fixSingleQuote+"; for JSON's escapes, write the whole file as JSON")
	case s.format == Env:
		return 0, s.refuse(i, causeEscape, "double it to keep it")
	}
	s.built.WriteRune(r)
	return n, nil
}

// dotenvEscape decodes the escape that follows a backslash, and returns its character and its length.
// The character is NUL if the escape is not valid.
func dotenvEscape(escape string) (rune, int) {
	if i := strings.IndexByte("nrt!", escape[0]); i >= 0 {
		return rune("\n\r\t!"[i]), 1
	}
	if escape[0] == 'u' {
		return utf16Escape(escape)
	}
	return 0, 0
}

// quotedDollar checks the "$" at i, inside double quotes.
func (s *scanner) quotedDollar(i int) *SyntaxError {
	after := s.text[i+1:]
	isLast := after == "" || after[0] == '"'
	literalInShell := s.format == Shell && !startsExpansion(after)
	if s.format == Dotenv || isLast || literalInShell {
		return nil
	}
	return s.refuse(i, dollarCause(after), fixSingleQuote)
}

// dollarCause says why Env refuses a "$" that has this text after it.
func dollarCause(after string) string {
	if startsExpansion(after) {
		return causeDollar
	}
	return causeLoneDollar
}

// afterQuote skips the whitespace after a closing quote, and refuses anything after it but a comment.
func (s *scanner) afterQuote(fix string) *SyntaxError {
	end := s.pos
	s.skipBlanks()
	if s.atEOL() || s.atComment() {
		return nil
	}
	if cause := invisible(s.text[s.pos:]); cause != "" {
		return s.refuse(s.pos, cause+" after the closing quote", "remove it")
	}
	return s.refuse(end, causeAfterQuote, fix)
}

func (s *scanner) unclosed() *SyntaxError {
	return s.refuse(s.pos, "the quote is never closed", "close it, and check that the file was written completely")
}
