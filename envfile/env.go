package envfile

import "strings"

// noValue is what a Go template prints for a missing key.
const noValue = "<no value>"

// envValue reads a value of the formats Env and Dotenv. spaced says that a blank came before the "=".
func (s *scanner) envValue(spaced bool) (value string, err *SyntaxError) {
	if s.skipBlanks() && !spaced && !s.atEOL() && s.peek() != '#' {
		return "", s.refuse(s.valueStart, `readers disagree about a blank after "="`, "remove it, quote it, or set format: raw")
	}
	from, quote := s.pos, s.peek()
	switch quote {
	case '\'':
		value, err = s.withApostrophes()
	case '"':
		begin := s.beginValue()
		if value, err = s.doubleQuoted(); value == "" {
			value = s.endValue(begin)
		}
	default:
		quote = 0
		value, err = s.unquoted()
	}
	if err != nil {
		return "", err
	}
	if quote != '\'' && strings.IndexByte(value, '<') >= 0 && strings.Contains(value, noValue) {
		return "", s.refuse(from, "the value holds a Go template's mark for a missing key", "fix the template's key, or "+fixSingleQuote+" if it is meant")
	}
	if quote != 0 {
		err = s.afterEnvQuote(quote)
	}
	return value, err
}

// withApostrophes reads '…', continued by the shell's spellings of an apostrophe.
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
			if part, err = s.singleQuoted(); err != nil {
				return "", err
			}
			s.built.WriteString(part)
		}
	}
	return s.endValue(begin), nil
}

// apostrophes returns the `\'`, or the apostrophes in double quotes, that come next.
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

// afterEnvQuote refuses what suggests that the quote which closed was a part of the value.
func (s *scanner) afterEnvQuote(quote byte) *SyntaxError {
	if s.atEOL() {
		return nil
	}
	const fix = `write one variable a line, in single quotes with '\'' for an apostrophe, or write the file as JSON; for joined quotes, set format: shell`
	if err := s.afterQuote(fix); err != nil {
		return err
	}
	if comment := strings.TrimRight(s.rest(s.pos), " \t"); comment != "" && comment[len(comment)-1] == quote {
		return s.refuse(s.pos, "the comment ends in the value's quote, so it may be a part of the value",
			"move the comment to a line of its own, or escape the quotes inside the value")
	}
	return nil
}
