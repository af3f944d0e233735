package envfile

import (
	"fmt"
	"strconv"
	"strings"
)

// A scanner reads all the line formats. They have the same rules for lines and comments, and differ in
// which names they accept and in how a value is written.
//
// The longer grammars for values are in env.go, shell.go and compose.go. A "bare" value is one without quotes.
type scanner struct {
	text   string
	format Format
	vars   *collector
	pos    int
	line   int // the line that pos is on

	// The statement being read.
	start      int
	valueStart int
	exported   bool

	built        strings.Builder // holds the values that are not substrings of text, one after another
	references   *references     // for Compose
	readOnly     map[string]bool // for Shell: the names that `declare -rx` has declared
	lastBare     string          // the latest bare value and its line; for wrappedBase64
	lastBareLine int
	sawEOL       bool // whether a line has ended outside quotes
}

func parseLines(text string, format Format, vars *collector) *SyntaxError {
	if format == Env || format == Dotenv || format == Compose {
		if err := loneToken(text); err != nil {
			return err
		}
	}
	text, folded := foldCRLF(text)
	s := scanner{text: text, format: format, vars: vars, line: 1}
	if format == Compose {
		s.references = newReferences(vars)
	}
	vars.expect(min(strings.Count(text, "\n")+1, strings.Count(text, "=")))
	for s.skipBlanks(); s.pos < len(text); s.skipBlanks() {
		s.valueStart = s.pos
		if !s.atEOL() && s.peek() != '#' {
			if err := s.readLine(); err != nil {
				return err
			}
		}
		if err := s.nextLine(); err != nil {
			return err
		}
	}
	if folded && !s.sawEOL {
		return s.refuse(s.valueStart, "the file's only line endings are CRLFs inside a value, so the CRs may or may not belong to the value",
			"end the file with LF to keep the CRs, or with CRLF to drop them")
	}
	return nil
}

// readLine defines the variables of a line that is neither empty nor a comment.
func (s *scanner) readLine() *SyntaxError {
	if s.format == Shell {
		return s.shellLine()
	}
	v, err := s.statement()
	switch {
	case err != nil:
		return err
	case s.format == Compose:
		return s.references.define(v)
	}
	return s.vars.add(v)
}

// peek returns the next byte, or 0 at the end. The text holds no NUL.
func (s *scanner) peek() byte { return s.at(s.pos) }

func (s *scanner) at(i int) byte { return byteAt(s.text, i) }

// atEOL reports whether the scanner is at the end of a line. Any CR counts as one. nextLine refuses a CR that
// is not followed by LF.
func (s *scanner) atEOL() bool { return isEOL(s.peek()) }

// atComment reports whether the next byte is a "#" after a space or tab. It must not be called at the start of the text.
func (s *scanner) atComment() bool { return s.peek() == '#' && isBlank(s.text[s.pos-1]) }

func (s *scanner) skipBlanks() {
	for isBlank(s.peek()) {
		s.pos++
	}
}

// rest returns the text from the offset to the next CR or LF.
func (s *scanner) rest(from int) string { return s.text[from : from+span(s.text[from:], isInLine)] }

// nextLine skips a comment, if one is next, and then the end of the line.
func (s *scanner) nextLine() *SyntaxError {
	if s.peek() == '#' {
		s.pos += len(s.rest(s.pos))
	}
	if s.peek() == '\r' {
		if s.at(s.pos+1) != '\n' {
			return s.refuse(s.pos, "a CR without LF, as in old Mac line endings",
				"end lines with LF or CRLF, and quote a CR that is part of a value")
		}
		s.pos++
	}
	if s.peek() == '\n' {
		s.pos++
		s.line++
		s.sawEOL = true
	}
	return nil
}

// advance moves to an offset that may lie on a later line.
func (s *scanner) advance(to int) {
	s.line += strings.Count(s.text[s.pos:to], "\n")
	s.pos = to
}

// beginValue starts a value in s.built. Write the value there, and then pass the returned offset to endValue.
// Short values share one block of memory, which saves an allocation for each.
func (s *scanner) beginValue() int {
	const block, usual = 4096, 128
	if s.built.Cap()-s.built.Len() < usual {
		s.built.Reset()
		s.built.Grow(min(block, len(s.text)+usual))
	}
	return s.built.Len()
}

func (s *scanner) endValue(begin int) string { return s.built.String()[begin:] }

// refuse returns an error in the current statement. A missing closing quote makes the following lines a part of
// the value. So an error on a later line is reported at the start of the value, where the mistake usually is.
func (s *scanner) refuse(offset int, cause, fix string) *SyntaxError {
	err := refuse(s.text, offset, cause, fix)
	if offset > s.valueStart && strings.Contains(s.text[s.valueStart:offset], "\n") {
		cause = fmt.Sprintf("%s (at line %d, column %d, in the multi-line value that starts here)", cause, err.Line, err.Column)
		return refuse(s.text, s.valueStart, cause, fix)
	}
	return err
}

// statement reads one assignment, up to a comment or the end of its last line. The format Shell
// uses shellStatement instead.
func (s *scanner) statement() (v Var, err *SyntaxError) {
	v.Line = s.line
	s.start = s.pos
	s.valueStart = s.pos
	switch s.format {
	case Kubernetes, Raw, DownwardAPI:
		v.Name, err = s.freeName()
	case Compose:
		v.Name, err = s.composeName()
	default:
		v.Name, err = s.identifier()
	}
	if err != nil {
		return Var{}, err
	}
	spaceBefore := isBlank(s.text[s.pos-1])
	s.pos++ // the "="
	s.valueStart = s.pos
	switch s.format {
	case Raw:
		v.Value = s.rest(s.pos)
		s.pos += len(v.Value)
	case Kubernetes:
		v.Value, err = s.kubernetesValue()
	case Compose:
		v.Value, err = s.composeValue()
	case DownwardAPI:
		v.Value, err = s.downwardValue()
	default:
		v.Value, err = s.envValue(spaceBefore)
	}
	if err != nil {
		return Var{}, s.worstFault(v.Name, err)
	}
	return v, nil
}

// identifier reads `[export ]NAME` and stops at the "=".
func (s *scanner) identifier() (string, *SyntaxError) {
	s.exported = s.keyword("export")
	from := s.pos
	s.pos += dottedNameLen(s.text[from:])
	name := s.text[from:s.pos]
	if name == "" {
		return "", s.notAssignment()
	}
	s.skipBlanks()
	if s.peek() != '=' {
		return "", s.notAssignment()
	}
	return name, nil
}

// keyword skips word and the whitespace after it, and reports whether it did so. It does not skip a word that
// is the name being assigned, as in `export =1`.
func (s *scanner) keyword(word string) bool {
	if s.peek() != word[0] || !strings.HasPrefix(s.text[s.pos:], word) {
		return false
	}
	from := s.pos
	s.pos += len(word)
	s.skipBlanks()
	if s.pos == from+len(word) || s.peek() == '=' {
		s.pos = from
		return false
	}
	return true
}

// freeName takes all the text before the "=" as the name, and stops there.
func (s *scanner) freeName() (string, *SyntaxError) {
	line := s.rest(s.pos)
	name, _, found := strings.Cut(line, "=")
	if !found || CheckName(name) != nil {
		return "", s.notAssignment()
	}
	if blank := strings.IndexByte(name, ' '); blank >= 0 {
		if s.format != Kubernetes || isMistakenName(name, line) {
			s.pos += blank
			return "", s.notAssignment()
		}
	}
	s.pos += len(name)
	return name, nil
}

// isMistakenName reports whether a name with a space, which the format Kubernetes allows, was not meant as a name.
func isMistakenName(name, line string) bool {
	return strings.HasSuffix(name, " ") || wrongFile(line) != nil || strings.HasPrefix(name, "export ")
}

// kubernetesValue reads `'literal'`. Like the kubelet, it also reads only whitespace after the "=" as an empty value.
func (s *scanner) kubernetesValue() (string, *SyntaxError) {
	if s.peek() != '\'' {
		s.skipBlanks()
		if s.pos > s.valueStart && (s.atEOL() || s.atComment()) {
			return "", nil
		}
		return "", s.refuse(s.valueStart, `format kubernetes needs a single quote right after "="`, "write NAME='value'")
	}
	value, err := s.singleQuoted()
	if err != nil {
		return "", err
	}
	return value, s.afterQuote("this format has no way to write an apostrophe, so write the file as JSON")
}

// downwardValue reads a label's or an annotation's value, which the kubelet quotes as Go does.
func (s *scanner) downwardValue() (string, *SyntaxError) {
	quoted := s.rest(s.pos)
	value, err := strconv.Unquote(strings.TrimRight(quoted, " \t"))
	if err != nil || quoted[0] != '"' {
		return "", s.refuse(s.pos, causeNotDownward, "name a file of all the labels or all the annotations")
	}
	if !isText(value) {
		return "", s.refuse(s.pos, "the escapes give a NUL byte or invalid UTF-8", fixBinary)
	}
	s.pos += len(quoted)
	return value, nil
}
