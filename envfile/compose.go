package envfile

import (
	"fmt"
	"strings"
)

func isComposeName(c byte) bool { return isDotted(c) || c == '[' || c == ']' }

// composeName reads `[export ]NAME` and stops at the "=", or at the ":" that Compose takes for one.
func (s *scanner) composeName() (string, *SyntaxError) {
	s.keyword("export")
	from := s.pos
	s.pos += span(s.text[from:], isComposeName)
	name := s.text[from:s.pos]
	s.skipBlanks()
	onlyExport := name == "export" && s.pos > from+len(name) // Compose finds no name in `export =`.
	if name == "" || name[0] == '-' || onlyExport || s.peek() != '=' && s.peek() != ':' {
		return "", s.notAssignment()
	}
	return name, nil
}

// composeValue reads a value as compose-go does: first its quotes and escapes, and then the
// references in what that gives.
func (s *scanner) composeValue() (value string, err *SyntaxError) {
	s.skipBlanks()
	from, quote := s.pos, s.peek()
	if quote == '\'' || quote == '"' {
		value, err = s.composeQuoted(quote)
	} else {
		value, err = s.composeBare()
	}
	if err != nil || quote == '\'' {
		return value, err
	}
	value, fault := s.references.expand(value)
	if fault != nil {
		return "", s.refuse(from, fault.Cause, fault.Fix).wrapping(fault.Err)
	}
	return value, nil
}

func (s *scanner) composeBare() (string, *SyntaxError) {
	from := s.pos
	value := s.upToComment()
	if s.peek() == '#' && (value == "" || s.text[s.pos-1] == '\t') {
		return "", s.refuse(s.pos, "Compose would take this comment for a part of the value", "move it to a line of its own, or quote the value")
	}
	if !all(value, isPlain) {
		if err := s.bareMistake(value, from); err != nil {
			return "", err
		}
	}
	return value, s.wrappedBase64(value)
}

// composeQuoted reads either kind of quotes. In both, a backslash keeps the next byte from closing them.
func (s *scanner) composeQuoted(quote byte) (string, *SyntaxError) {
	begin, i := s.beginValue(), s.pos+1
	for ; s.at(i) != quote; i++ {
		switch c, next := s.at(i), s.at(i+1); {
		case c == 0:
			return "", s.unclosed()
		case c != '\\':
			s.built.WriteByte(c)
		case next == 0:
			return "", s.unclosed()
		case next == '0' && quote == '"':
			return "", s.refuse(i, "an octal escape, which Compose reads in a way of its own", "write the character itself, or "+fixSingleQuote)
		default:
			s.built.WriteString(composeEscape(s.text[i:i+2], quote))
			i++
		}
	}
	s.advance(i + 1)
	return s.endValue(begin), s.afterQuote("write one variable a line, with a backslash before each quote inside the value")
}

// composeEscape returns the meaning of a backslash and the byte after it.
func composeEscape(escape string, quote byte) string {
	switch c := escape[1]; {
	case c == quote:
		return escape[1:]
	case quote == '\'':
		return escape
	case c == '$':
		return "$$" // which expansion makes one
	}
	if i := strings.IndexByte(`abfnrtv\`, escape[1]); i >= 0 {
		return "\a\b\f\n\r\t\v\\"[i : i+1]
	}
	return escape
}

// The limits on one file's references.
const (
	maxDepth    = 16        // of ${A:-${B:-…}}
	maxInserted = 256 << 10 // bytes that references stand for, in all
	maxLookups  = 256       // names asked of Options.Lookup, which may have to search for each
)

// references finds the values of the names that a Compose file refers to.
type references struct {
	vars     *collector
	unwanted map[string]string  // earlier lines that vars does not keep
	outside  map[string]binding // the answers of Options.Lookup
	inserted int
}

// A binding is the value of a name, if it is set.
type binding struct {
	value string
	set   bool
}

func newReferences(vars *collector) *references {
	return &references{vars: vars, unwanted: map[string]string{}, outside: map[string]binding{}}
}

// define makes v visible to later lines.
func (r *references) define(v Var) *SyntaxError {
	if !r.vars.wants(v.Name) {
		if err := checkMarks(v); err != nil { // A wanted value may depend on it.
			return err
		}
		r.unwanted[v.Name] = v.Value
	}
	if r.vars.exceeds(len(r.unwanted)) {
		return r.vars.tooMany(v, "split the file")
	}
	return r.vars.add(v)
}

// find looks in the earlier lines, and then outside the file. Its error has no place yet.
func (r *references) find(name string) (binding, *SyntaxError) {
	if i, found := r.vars.index[name]; found && i != notYetSeen {
		return binding{r.vars.vars[i].Value, true}, nil
	}
	if value, found := r.unwanted[name]; found {
		return binding{value, true}, nil
	}
	if known, found := r.outside[name]; found || r.vars.Lookup == nil {
		return known, nil
	}
	if len(r.outside) == maxLookups {
		cause := fmt.Sprintf("over the limit of %d names that are referred to and not defined above", maxLookups)
		return binding{}, &SyntaxError{Cause: cause, Fix: "write the values in place of some references", Err: ErrTooLarge}
	}
	value, set, err := r.vars.Lookup(name)
	switch {
	case err != nil:
		return binding{}, &SyntaxError{Cause: "a reference could not be looked up", Fix: "define the name on an earlier line", Err: err}
	case !isText(value):
		return binding{}, &SyntaxError{Cause: "a reference gives a NUL byte or invalid UTF-8", Fix: fixBinary}
	}
	r.outside[name] = binding{value, set}
	return binding{value, set}, nil
}

// charge counts a value that is about to replace a reference against maxInserted.
func (r *references) charge(value string) *SyntaxError {
	r.inserted += len(value)
	if r.inserted > maxInserted {
		cause := fmt.Sprintf("over the limit of %d KiB for what a file's references stand for", maxInserted>>10)
		return &SyntaxError{Cause: cause, Fix: "refer to large values less often", Err: ErrTooLarge}
	}
	return nil
}

const fixLiteralDollar = `for a "$" that is a part of the value, write "$$" or ` + fixSingleQuote

// An expansion replaces the references of one Compose value, in one pass. Its errors have no place,
// and never name a reference, which may be half a password.
//
// The methods take live, which is false inside an operand that is not used. There they check the
// syntax, but look up and write nothing.
type expansion struct {
	*references
	rest string
	out  strings.Builder
}

func (r *references) expand(value string) (string, *SyntaxError) {
	if !strings.Contains(value, "$") {
		return value, nil
	}
	e := expansion{references: r, rest: value}
	err := e.text(0, true)
	return e.out.String(), err
}

// text reads to the end of the value or, at a depth over 0, past the brace that ends the operand.
func (e *expansion) text(depth int, live bool) *SyntaxError {
	for open := 0; e.rest != "" && (depth == 0 || e.rest[0] != '\n'); {
		c := e.rest[0]
		e.rest = e.rest[1:]
		switch {
		case c == '$' && e.take('('):
			return &SyntaxError{Cause: causeSubstitution, Fix: fixCommand}
		case c == '$' && (byteAt(e.rest, 0) == '{' || shellNameLen(e.rest) > 0):
			if err := e.reference(depth, live); err != nil {
				return err
			}
			continue
		case c == '$':
			e.take('$')
		case c == '{':
			open++
		case c == '}' && open == 0 && depth > 0:
			return nil
		case c == '}':
			open--
		}
		if live {
			e.out.WriteByte(c)
		}
	}
	if depth > 0 {
		return malformedReference()
	}
	return nil
}

// reference reads what follows the "$" of $NAME, ${NAME} or ${NAME:-operand} and its like.
func (e *expansion) reference(depth int, live bool) (err *SyntaxError) {
	braced := e.take('{')
	name := e.rest[:shellNameLen(e.rest)]
	e.rest = e.rest[len(name):]
	if name == "" {
		return malformedReference()
	}
	var b binding
	if live {
		b, err = e.find(name)
	}
	switch {
	case err != nil:
		return err
	case braced && !e.take('}'):
		return e.operation(b, depth+1, live)
	case live && !b.set:
		return &SyntaxError{
			Cause: "a reference to a name that is not set",
			Fix:   "set it earlier, or give a default as in ${NAME:-}; " + fixLiteralDollar,
		}
	}
	return e.insert(b.value)
}

// operation reads an operator and its operand, for a name that stands for b.
func (e *expansion) operation(b binding, depth int, live bool) *SyntaxError {
	if depth > maxDepth {
		return &SyntaxError{Cause: fmt.Sprintf("over the limit of %d references inside each other", maxDepth), Fix: "give the inner ones lines of their own", Err: ErrTooLarge}
	}
	colon := e.take(':')
	present := b.set && (b.value != "" || !colon)
	switch {
	case e.take('+'):
		return e.text(depth, live && present)
	case e.take('?'):
		if live && !present {
			return &SyntaxError{Cause: "a required reference is empty or not set", Fix: "set it on an earlier line, in an earlier source or in the container"}
		}
	case !e.take('-'):
		return malformedReference()
	}
	if err := e.insert(b.value); err != nil {
		return err
	}
	return e.text(depth, live && !present)
}

func (e *expansion) insert(value string) *SyntaxError {
	if err := e.charge(value); err != nil {
		return err
	}
	e.out.WriteString(value)
	return nil
}

// take passes c if it is next.
func (e *expansion) take(c byte) bool {
	if byteAt(e.rest, 0) != c {
		return false
	}
	e.rest = e.rest[1:]
	return true
}

func malformedReference() *SyntaxError {
	return &SyntaxError{
		Cause: "a reference that is not closed on its line, or that Compose does not have",
		Fix:   "write ${NAME}, with at most one of the operators :- - :+ + :? ?; " + fixLiteralDollar,
	}
}
