package envfile

import (
	"strings"
	"unicode/utf8"
)

const (
	causeDollar   = `"$" would be expanded by a shell`
	causeBacktick = "a backtick would run a command in a shell"
	causeBraces   = "bash would expand these braces on an export line"
	fixUnquoted   = fixSingleQuote + " or set format: raw"
)

// unquoted reads the rest of the line, less trailing blanks and a comment, in Env and Dotenv.
func (s *scanner) unquoted() (string, *SyntaxError) {
	from := s.pos
	s.pos += span(s.text[from:], plainLow, plainHigh)
	value := s.text[from:s.pos]
	if !s.atEOL() {
		var err *SyntaxError
		if value, err = s.checkedUnquoted(from); err != nil {
			return "", err
		}
	}
	if s.wrappedBase64() {
		return "", s.refuse(s.start, "this line looks like the end of base64 that was wrapped",
			"write it with base64 -w0, or quote it; if the line is an assignment, put a blank line above it")
	}
	s.lastPlain = Var{Value: value, Line: s.line}
	return value, nil
}

// isPlain reports that c means nothing special to any reader, wherever it stands in a value.
func isPlain(c byte) bool { return inSet(c, plainLow, plainHigh) }

// checkedUnquoted reads the unquoted value that starts at from, whatever it holds.
func (s *scanner) checkedUnquoted(from int) (string, *SyntaxError) {
	line := s.rest(from)
	end := 0
	for end < len(line) && (line[end] != '#' || !isBlank(s.text[from+end-1])) {
		end++
	}
	s.pos = from + end
	value := strings.TrimRight(line[:end], " \t")
	for i := range len(value) {
		if isPlain(value[i]) {
			continue
		}
		if cause, fix := s.disputed(value, i); cause != "" {
			return "", s.refuse(from+i, cause, fix)
		}
	}
	if end < len(line) && s.format == Env && !isBlank(s.at(s.pos+1)) {
		return "", s.refuse(s.pos, `" #" may start a comment or be a part of the value`, `put a blank after it for a comment; otherwise `+fixUnquoted)
	}
	if i := braceExpansion(value); i >= 0 && s.exported {
		return "", s.refuse(from+i, causeBraces, fixSingleQuote)
	}
	_, last := utf8.DecodeLastRuneInString(value)
	for _, i := range [...]int{0, len(value) - last} {
		if cause := invisible(value[i:]); cause != "" {
			return "", s.refuse(from+i, cause+" at the edge of the value, which some readers trim", "remove it or "+fixSingleQuote)
		}
	}
	return value, nil
}

// disputed says why readers disagree about byte i of an unquoted value, or returns "".
func (s *scanner) disputed(value string, i int) (cause, fix string) {
	c, after := value[i], value[i+1:]
	switch {
	case c == '$' && after != "" && after[0] == '\'' && s.format == Env:
		return `$'…' is shell quoting`, "set format: shell"
	case c == '$' && after != "" && s.format == Env:
		return causeDollar, fixUnquoted
	case c == '\\':
		return "readers disagree about a backslash outside quotes", fixUnquoted + " to keep it, or set format: shell if it is an escape"
	case c == '`':
		return causeBacktick, fixUnquoted
	case isBlank(c) && startsAssignment(after), c == ';' && startsExport(after):
		return "a second statement on the line", "write one variable a line, or " + fixSingleQuote
	case !s.exported:
		return "", ""
	case c == '~' && (i == 0 || value[i-1] == ':'):
		return `a shell would expand "~" on an export line`, fixSingleQuote
	case strings.IndexByte(" \t'\""+operators, c) >= 0 && !strings.HasPrefix(value, noValue):
		return "a blank, quote or operator on an export line means something else to a shell", fixSingleQuote
	}
	return "", ""
}

func startsAssignment(s string) bool {
	n := nameLen(s, true)
	return n > 0 && n < len(s) && s[n] == '='
}

func startsExport(s string) bool {
	after, found := strings.CutPrefix(strings.TrimLeft(s, " \t"), "export")
	return found && (after == "" || isBlank(after[0]))
}
