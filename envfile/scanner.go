package envfile

import (
	"fmt"
	"strings"
)

// A scanner reads all the line formats. They share lines, comments and quotes, and differ in which
// names they take (statement.go) and how a value is spelled (a file for each).
type scanner struct {
	text   string
	format Format
	pos    int
	line   int // of pos

	// The statement being read.
	start      int
	valueStart int
	exported   bool

	built     strings.Builder // values that are not a slice of text, end to end
	lastPlain Var             // the latest unquoted value; see wrappedBase64
	sawEOL    bool            // whether a line has ended outside quotes
}

func parseLines(text string, format Format) ([]Var, error) {
	text, folded := foldCRLF(text)
	s := scanner{text: text, format: format, line: 1}
	// Each bound is far too high for some file, but no file has more names than the least of them.
	vars := newTable(min(strings.Count(text, "\n")+1, strings.Count(text, "="), len(text)/4+1))
	for s.skipBlanks(); s.pos < len(text); s.skipBlanks() {
		s.start, s.valueStart = s.pos, s.pos
		if !s.atEOL() && s.peek() != '#' {
			v, err := s.statement()
			if err != nil {
				return nil, err
			}
			if v.Name != "" {
				vars.set(v)
			}
		}
		if err := s.nextLine(); err != nil {
			return nil, err
		}
	}
	if folded && !s.sawEOL {
		return nil, s.refuse(s.valueStart, "the only line ends are CRLFs inside a value, so their CRs may or may not be part of it",
			"end the file with LF to keep them, or with CRLF to drop them")
	}
	return vars.vars, nil
}

// peek returns the next byte, or 0 at the end. The text holds no NUL.
func (s *scanner) peek() byte { return s.at(s.pos) }

func (s *scanner) at(i int) byte {
	if i < len(s.text) {
		return s.text[i]
	}
	return 0
}

// atEOL counts any CR as the end of a line; nextLine refuses one that no LF follows.
func (s *scanner) atEOL() bool { return isEOL(s.peek()) }

func isEOL(c byte) bool { return c == '\n' || c == '\r' || c == 0 }

func (s *scanner) skipBlanks() (skipped bool) {
	from := s.pos
	for isBlank(s.peek()) {
		s.pos++
	}
	return s.pos > from
}

// rest returns the text from the offset to the next CR or LF.
func (s *scanner) rest(from int) string {
	line := s.text[from:]
	if i := strings.IndexByte(line, '\n'); i >= 0 {
		line = line[:i]
	}
	if i := strings.IndexByte(line, '\r'); i >= 0 {
		line = line[:i]
	}
	return line
}

// nextLine passes a comment, if one is next, and the end of the line.
func (s *scanner) nextLine() *SyntaxError {
	if s.peek() == '#' {
		s.pos += len(s.rest(s.pos))
	}
	if s.peek() == '\r' {
		if s.at(s.pos+1) != '\n' {
			return s.refuse(s.pos, "a CR without LF, as in old Mac line ends", "end lines with LF or CRLF, and quote a CR that is part of a value")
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

// beginValue and endValue bracket the writes to s.built that make one value. Short values share a
// block, to save an allocation for each.
func (s *scanner) beginValue() int {
	const block, usual = 4096, 128
	if s.built.Cap()-s.built.Len() < usual {
		s.built.Reset()
		s.built.Grow(min(block, len(s.text)+usual))
	}
	return s.built.Len()
}

func (s *scanner) endValue(begin int) string { return s.built.String()[begin:] }

// refuse reports a fault in the current statement. An open quote swallows the lines after it, so a
// fault on a later line is placed at the start of the value, where the mistake usually is.
func (s *scanner) refuse(offset int, cause, fix string) *SyntaxError {
	err := refuse(s.text, offset, cause, fix)
	if offset > s.valueStart && strings.Contains(s.text[s.valueStart:offset], "\n") {
		cause = fmt.Sprintf("%s (at line %d, column %d, in the multi-line value that starts here)", cause, err.Line, err.Column)
		return refuse(s.text, s.valueStart, cause, fix)
	}
	return err
}
