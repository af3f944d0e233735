package envfile

import (
	"fmt"
	"strings"
)

func isComposeName(c byte) bool { return isDotted(c) || c == '[' || c == ']' }

// composeName reads `[export ]NAME` and stops at the "=", or at a ":", which Compose accepts in place of "=".
func (s *scanner) composeName() (string, *SyntaxError) {
	s.keyword("export")
	from := s.pos
	s.pos += span(s.text[from:], isComposeName)
	name := s.text[from:s.pos]
	s.skipBlanks()
	onlyExport := name == "export" && s.pos > from+len(name) // Compose finds no name in `export =`.
	isName := name != "" && name[0] != '-' && !onlyExport
	atSeparator := s.peek() == '=' || s.peek() == ':'
	if !isName || !atSeparator {
		return "", s.notAssignment()
	}
	return name, nil
}

// composeValue reads a value as compose-go does. It first removes the quotes and escapes, and then
// expands the references in the result.
func (s *scanner) composeValue() (value string, err *SyntaxError) {
	s.skipBlanks()
	from := s.pos
	quote := s.peek()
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
		return "", s.refuse(s.pos, "Compose would read this comment as a part of the value",
			"move it to a line of its own, or quote the value")
	}
	if !all(value, isPlain) {
		if err := s.bareMistake(value, from); err != nil {
			return "", err
		}
	}
	return value, s.wrappedBase64(value)
}

// composeQuoted reads a value in single or double quotes. In both kinds, an escaped quote does not end the value.
func (s *scanner) composeQuoted(quote byte) (string, *SyntaxError) {
	begin := s.beginValue()
	i := s.pos + 1
	for ; s.at(i) != quote; i++ {
		switch c, next := s.at(i), s.at(i+1); {
		case c == 0:
			return "", s.unclosed()
		case c != '\\':
			s.built.WriteByte(c)
		case next == 0:
			return "", s.unclosed()
		case next == '0' && quote == '"':
			return "", s.refuse(i, "an octal escape, which Compose reads differently from other tools",
				"write the character itself, or "+fixSingleQuote)
		default:
			s.built.WriteString(composeEscape(s.text[i:i+2], quote))
			i++
		}
	}
	s.advance(i + 1)
	return s.endValue(begin), s.afterQuote("write one variable per line, with a backslash before each quote inside the value")
}

// composeEscape returns the meaning of a backslash and the byte after it.
func composeEscape(escape string, quote byte) string {
	switch c := escape[1]; {
	case c == quote:
		return escape[1:]
	case quote == '\'':
		return escape
	case c == '$':
		return "$$" // Expansion turns this into one "$".
	}
	if i := strings.IndexByte(`abfnrtv\`, escape[1]); i >= 0 {
		return "\a\b\f\n\r\t\v\\"[i : i+1]
	}
	return escape
}

// The limits on one file's references.
const (
	maxDepth    = 16        // the nesting depth of ${A:-${B:-…}}
	maxInserted = 256 << 10 // the total bytes that replace references
	maxLookups  = 256       // the calls to Options.Lookup, each of which may need a search
)

// references finds the values of the names that a Compose file refers to.
type references struct {
	vars     *collector
	unwanted map[string]string  // the variables of earlier lines that are not in Options.Keys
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
		if err := checkMarks(v); err != nil { // A wanted value may refer to this one.
			return err
		}
		r.unwanted[v.Name] = v.Value
	}
	if r.vars.exceeds(len(r.unwanted)) {
		return r.vars.tooMany(v, "split the file")
	}
	return r.vars.add(v)
}

// find looks for name in the earlier lines, and then asks Options.Lookup. Its error has no line or column yet.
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
		cause := fmt.Sprintf("over the limit of %d referenced names that no earlier line defines", maxLookups)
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
		cause := fmt.Sprintf("over the limit of %d KiB for the text that a file's references expand to", maxInserted>>10)
		return &SyntaxError{Cause: cause, Fix: "refer to large values less often", Err: ErrTooLarge}
	}
	return nil
}

const fixLiteralDollar = `for a "$" that is a part of the value, write "$$" or ` + fixSingleQuote

// An expansion replaces the references of one Compose value, in one pass. Its errors have no line or
// column. They never name a reference, because what looks like a reference may be a part of a password.
//
// The methods' parameter live is false inside an operand that is not used, such as the default in
// ${NAME:-default} when NAME has a value. There the methods check the syntax, but look up and write nothing.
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

// reference reads what follows the "$" of $NAME, ${NAME} or a form with an operator, such as ${NAME:-operand}.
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

// operation reads an operator and its operand. b is the binding of the name before the operator.
func (e *expansion) operation(b binding, depth int, live bool) *SyntaxError {
	if depth > maxDepth {
		cause := fmt.Sprintf("over the limit of %d nested references", maxDepth)
		return &SyntaxError{Cause: cause, Fix: "move the inner references to variables on earlier lines", Err: ErrTooLarge}
	}
	colon := e.take(':')
	present := b.set && (b.value != "" || !colon)
	switch {
	case e.take('+'):
		return e.text(depth, live && present)
	case e.take('?'):
		if live && !present {
			return &SyntaxError{
				Cause: "a required reference is empty or not set",
				Fix:   "set it on an earlier line, in an earlier source or in the container",
			}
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

// take skips c if it is the next byte, and reports whether it did so.
func (e *expansion) take(c byte) bool {
	if byteAt(e.rest, 0) != c {
		return false
	}
	e.rest = e.rest[1:]
	return true
}

func malformedReference() *SyntaxError {
	return &SyntaxError{
		Cause: "a reference that is not closed on its line, or that Compose does not support",
		Fix:   "write ${NAME}, with at most one of the operators :- - :+ + :? ?; " + fixLiteralDollar,
	}
}
