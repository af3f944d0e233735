package envfile

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
)

const (
	jsonSpace = " \t\r\n"
	separator = "__" // between the steps of a flattened name
	// maxJoined limits the total bytes of a file's flattened names. Each name repeats its parent's name, so
	// without a limit the total could be quadratic in the file's size.
	maxJoined = 1 << 20

	causeDuplicate  = "a duplicate name, which JSON readers disagree about"
	causeJSONEscape = "the escape gives a NUL byte or half a surrogate pair"
	fixFlat         = "write one flat object of names and values"
)

// A jsonReader walks a document that encoding/json has found valid. That package cannot do the
// walk: it hides duplicate keys, and puts U+FFFD in place of a lone surrogate.
type jsonReader struct {
	jsonCursor
	vars       *collector
	sortedKeys []string        // Options.Keys
	valueless  map[string]bool // names that did not become variables; their duplicates are refused too
	joined     int             // counts towards maxJoined
	selected   bool            // Options.Select has found something
}

func parseJSON(text string, vars *collector) *SyntaxError {
	if !json.Valid([]byte(text)) {
		return invalidJSON(text)
	}
	if vars.Select == "" {
		vars.expect(strings.Count(text, ":"))
	}
	r := jsonReader{
		jsonCursor: jsonCursor{text: text, line: 1},
		vars:       vars,
		sortedKeys: slices.Sorted(slices.Values(vars.Keys)),
		valueless:  map[string]bool{},
	}
	if r.next() == 'n' {
		return refuse(text, r.pos, causeNull, fixNull)
	}
	start := r.pos
	found, err := r.follow(pointerSteps(vars.Select))
	if err == nil && !found {
		fix := r.afterEnvelopeFix("correct the pointer")
		return refuse(text, start, "select finds nothing in the JSON", fix).wrapping(ErrNotFound)
	}
	return err
}

// variables reads the object, or the array of items, that comes next.
func (r *jsonReader) variables() *SyntaxError {
	switch r.next() {
	case '{':
		if r.vars.Keys == nil && r.atItem() {
			return refuse(r.text, r.pos, "the object has a name and a value, so it looks like one item of an array",
				"put it inside [ ], or select the keys that are needed")
		}
		return r.each(func(int) *SyntaxError { return r.member("") })
	case '[':
		return r.items()
	}
	const inString = "; if it is JSON inside a string, have its writer print it as text, or unwrap it with jq -r"
	if r.vars.Select != "" {
		return refuse(r.text, r.pos, "what select finds is not an object or an array",
			"select the object around it, and name this member as the key"+inString)
	}
	return refuse(r.text, r.pos, "the JSON is not an object or an array", fixFlat+inString)
}

// member reads `"NAME": value` as the variable prefix+NAME.
func (r *jsonReader) member(prefix string) *SyntaxError {
	start := r.jsonCursor
	name, ok := r.key()
	switch {
	case ok:
		return r.define(prefix+name, start)
	case r.vars.Keys == nil:
		return refuse(r.text, start.pos, causeJSONEscape, fixName)
	}
	r.skipValue()
	return nil
}

// needs reports whether name is wanted, or is the start of a wanted flattened name.
func (r *jsonReader) needs(name string) bool {
	if r.vars.wants(name) {
		return true
	}
	if r.vars.OtherKey != nil {
		r.vars.OtherKey(name)
	}
	if r.vars.Nested != NestedFlatten {
		return false
	}
	i, _ := slices.BinarySearch(r.sortedKeys, name+separator)
	return i < len(r.sortedKeys) && strings.HasPrefix(r.sortedKeys[i], name+separator)
}

// define gives name the value that comes next. start is where the member or item begins.
func (r *jsonReader) define(name string, start jsonCursor) *SyntaxError {
	if !r.needs(name) {
		r.skipUnwanted()
		return nil
	}
	if r.vars.has(name) || r.valueless[name] {
		if r.vars.Nested == NestedFlatten {
			return refuse(r.text, start.pos, "a duplicate name, or two paths that flatten to one name", "remove or rename one of them")
		}
		return refuse(r.text, start.pos, causeDuplicate, "keep one of them")
	}
	v := Var{Name: name, Line: start.line}
	kind := r.next()
	nested := kind == '{' || kind == '['
	switch {
	case nested && r.vars.refusesNested():
		return r.refuseNested()
	case kind == 'n' && r.vars.refusesNested() && r.vars.Keys == nil:
		return refuse(r.text, r.pos, "null is not a value", r.afterEnvelopeFix(`write "", or set nested: skip to leave it out`))
	case kind != 'n' && (!nested || r.vars.Nested == NestedJSON):
		return r.value(v, start)
	case r.vars.exceeds(len(r.valueless) + 1):
		return r.vars.tooMany(v, "select the keys that are needed")
	}
	r.valueless[name] = true
	if nested && r.vars.Nested == NestedFlatten {
		return r.flatten(name + separator)
	}
	r.skipValue()
	return nil
}

// value adds v with the string that comes next, or with any other value as it is written.
func (r *jsonReader) value(v Var, start jsonCursor) *SyntaxError {
	from := r.pos
	r.skipValue()
	v.Value = r.text[from:r.pos]
	switch v.Value[0] {
	case '"':
		var fault int
		if v.Value, fault = unescape(v.Value[1:len(v.Value)-1], jsonEscape); fault >= 0 {
			return refuse(r.text, from+len(`"`)+fault, causeJSONEscape, fixBinary)
		}
	case '{', '[':
		var compact bytes.Buffer
		_ = json.Compact(&compact, []byte(v.Value)) // This cannot fail, because the whole document is valid.
		v.Value = compact.String()
	}
	if err := r.vars.checkName(v.Name); err != nil {
		return refuse(r.text, start.pos, err.Error(), fixRename)
	}
	return r.vars.add(v)
}

// flatten defines each member or item of the object or array that comes next, under a prefix.
func (r *jsonReader) flatten(prefix string) *SyntaxError {
	object := r.next() == '{'
	return r.each(func(i int) *SyntaxError {
		r.joined += len(prefix)
		switch {
		case r.joined > maxJoined:
			cause := fmt.Sprintf("over the limit of %d MiB for a file's flattened names", maxJoined>>20)
			return refuse(r.text, r.pos, cause, "set select to the part that is needed").wrapping(ErrTooLarge)
		case object:
			return r.member(prefix)
		}
		return r.define(prefix+strconv.Itoa(i), r.jsonCursor)
	})
}

// refuseNested returns the error for the object or array that comes next, where a value should be. When all
// keys are read, it suggests select only for something that can hold variables: an object, or an array of items.
func (r *jsonReader) refuseNested() *SyntaxError {
	const cause = "an object or an array where a value should be"
	const asText = "set nested: json to keep it as text"
	const fix = asText + ", nested: flatten to make a variable of each value in it, or nested: skip to leave it out"
	at := r.pos
	if r.vars.Keys != nil {
		return refuse(r.text, at, cause, asText+", or set select to it and name a key inside")
	}
	if withEnvelope := r.afterEnvelopeFix(fix); withEnvelope != fix {
		return refuse(r.text, at, cause, withEnvelope)
	}
	if r.next() == '[' {
		r.pos++
		if !r.more() || !r.itemFields().complete() {
			return refuse(r.text, at, cause, fix)
		}
	}
	return refuse(r.text, at, cause, "if the variables are inside it, set select to it; otherwise "+fix)
}

// skipUnwanted skips a value, and calls Options.DeeperKey with each wanted name inside it.
func (r *jsonReader) skipUnwanted() {
	inner := r.jsonCursor
	r.skipValue()
	for previous := ""; r.vars.DeeperKey != nil; {
		quote := strings.IndexByte(r.text[inner.pos:r.pos], '"')
		if quote < 0 {
			return
		}
		inner.pos += quote
		text, _ := inner.str()
		after := inner
		isMember := after.next() == ':'
		if _, wanted := r.vars.index[text]; wanted && (isMember || isNameField(previous)) {
			r.vars.DeeperKey(text)
		}
		previous = text
	}
}

const maxSteps = 32 // of a JSON Pointer

func checkPointer(pointer string) error {
	switch {
	case pointer != "" && pointer[0] != '/':
		return errors.New(`select is a JSON Pointer, which starts with "/", as in /data/data`)
	case strings.Count(pointer, "~") != strings.Count(pointer, "~0")+strings.Count(pointer, "~1"):
		return errors.New(`select has a "~" that does not start an escape; write "~0" for "~", and "~1" for a "/" inside a name`)
	case strings.Count(pointer, "/") > maxSteps:
		return fmt.Errorf("select is over the limit of %d steps", maxSteps)
	}
	return nil
}

// pointerSteps returns the names and indexes of a valid pointer.
func pointerSteps(pointer string) []string {
	steps := strings.Split(pointer, "/")[1:]
	for i, step := range steps {
		steps[i] = strings.ReplaceAll(strings.ReplaceAll(step, "~1", "/"), "~0", "~")
	}
	return steps
}

// follow follows the steps of a pointer into the next value, and reads the variables that it finds there.
// It continues to the end of the value after a match, so that it can refuse a second member of the same name.
func (r *jsonReader) follow(steps []string) (found bool, err *SyntaxError) {
	kind := r.next()
	switch {
	case len(steps) == 0 && kind != 'n':
		r.selected = true
		return true, r.variables()
	case len(steps) == 0, kind != '{' && kind != '[':
		r.skipValue()
		return false, nil
	}
	seen := false
	err = r.each(func(i int) (err *SyntaxError) {
		start := r.pos
		matches := kind == '[' && strconv.Itoa(i) == steps[0]
		if kind == '{' {
			name, ok := r.key()
			matches = ok && name == steps[0]
		}
		switch {
		case !matches:
			r.skipValue()
		case seen:
			err = refuse(r.text, start, causeDuplicate, "keep one of them")
		default:
			seen = true
			found, err = r.follow(steps[1:])
		}
		return err
	})
	return found, err
}

// A field is the member of an item that holds the variable's name, or the member that holds its value.
type field struct {
	at    jsonCursor // at the member's value
	count int
	exact bool // the member's name is in lower case
}

// note records a member that may be the field. "name" wins over "Name" and "NAME", and so on.
func (f *field) note(at jsonCursor, exact bool) {
	if exact && !f.exact {
		*f = field{exact: true}
	}
	if exact == f.exact {
		f.at = at
		f.count++
	}
}

// An item is an element of an array, as in `{"name": "NAME", "value": value}`.
type item struct {
	name, value field
	wanted      bool // it defines a needed name, or all names are wanted
	upperValue  bool // it has a member VALUE
}

func (it item) complete() bool { return it.name.count > 0 && it.value.count > 0 }

func isNameField(key string) bool {
	return strings.EqualFold(key, "name") || strings.EqualFold(key, "key")
}

// atItem reports whether the object that comes next looks like an item. Tools write "value" or "Value"
// in an item, so an object with the member "VALUE" is read as an object of variables.
func (r *jsonReader) atItem() bool {
	ahead := *r
	it := ahead.itemFields()
	return it.complete() && it.name.at.next() == '"' && !it.upperValue
}

// items reads an array. With Options.Keys, the unwanted items may hold anything, but at least one item must
// have a name and a value. Without that rule, an array of the wrong shape would be reported as a missing key.
func (r *jsonReader) items() *SyntaxError {
	array := r.jsonCursor
	count := 0
	anyComplete := false
	err := r.each(func(int) *SyntaxError {
		start := r.jsonCursor
		it := r.itemFields()
		count++
		anyComplete = anyComplete || it.complete() && it.name.at.next() == '"'
		if !it.wanted {
			return nil
		}
		return r.defineItem(it, start)
	})
	if err == nil && !anyComplete && count > 0 {
		return r.defineItem(item{}, array)
	}
	return err
}

// defineItem sets the variable of an item that itemFields has already read.
func (r *jsonReader) defineItem(it item, start jsonCursor) *SyntaxError {
	switch {
	case !it.complete():
		return refuse(r.text, start.pos, `an array's item is not an object with "key" or "name", and "value"`,
			"write each item in that form, or "+fixFlat)
	case it.name.count > 1 || it.value.count > 1 || it.name.at.next() != '"':
		return refuse(r.text, start.pos, "the item has two names, two values, or a name that is not a string",
			"give it one name and one value, or "+fixFlat)
	}
	name, ok := it.name.at.str()
	if !ok {
		return refuse(r.text, start.pos, causeJSONEscape, fixName)
	}
	end := r.jsonCursor
	r.jsonCursor = it.value.at
	err := r.define(name, start)
	r.jsonCursor = end
	return err
}

// itemFields moves past an item, and finds its fields. Tools add other fields, which are ignored.
func (r *jsonReader) itemFields() item {
	it := item{wanted: r.vars.Keys == nil}
	if r.next() != '{' {
		r.skipValue()
		return it
	}
	for r.pos++; r.more(); r.skipValue() {
		switch key, _ := r.key(); {
		case strings.EqualFold(key, "value"):
			it.value.note(r.jsonCursor, key == "value")
			it.upperValue = it.upperValue || key == "VALUE"
		case isNameField(key):
			it.name.note(r.jsonCursor, key == "name" || key == "key")
			if ahead := r.jsonCursor; !it.wanted && ahead.next() == '"' {
				name, ok := ahead.str()
				it.wanted = ok && r.needs(name)
			}
		}
	}
	return it
}

// A jsonCursor moves through the tokens of valid JSON, so it checks neither bounds nor syntax.
type jsonCursor struct {
	text string
	pos  int
	line int // the line that pos is on
}

// next skips whitespace and returns the byte after it.
func (c *jsonCursor) next() byte {
	for ; c.text[c.pos] <= ' '; c.pos++ {
		if c.text[c.pos] == '\n' {
			c.line++
		}
	}
	return c.text[c.pos]
}

// more moves to the next member or item, and returns true. If there is none, it moves past the end of the
// object or array.
func (c *jsonCursor) more() bool {
	switch c.next() {
	case '}', ']':
		c.pos++
		return false
	case ',':
		c.pos++
		c.next()
	}
	return true
}

// each calls read at every member or item of the object or array that starts here.
func (c *jsonCursor) each(read func(index int) *SyntaxError) *SyntaxError {
	c.pos++
	for i := 0; c.more(); i++ {
		if err := read(i); err != nil {
			return err
		}
	}
	return nil
}

// key reads a member's name, as str does, and its colon.
func (c *jsonCursor) key() (string, bool) {
	name, ok := c.str()
	c.next()
	c.pos++
	return name, ok
}

// skipValue moves past a value, without recursion.
func (c *jsonCursor) skipValue() {
	for depth := 0; ; {
		switch c.next() {
		case '"':
			c.rawString()
		case '{', '[':
			depth++
			c.pos++
		case '}', ']':
			depth--
			c.pos++
		case ',', ':':
			c.pos++
		default:
			c.pos += span(c.text[c.pos:], isInJSONLiteral)
		}
		if depth == 0 {
			return
		}
	}
}

// isInJSONLiteral reports whether c can be a part of a number, true, false or null.
func isInJSONLiteral(c byte) bool { return isDotted(c) || c == '+' }

// rawString moves past a string, and returns the text between its quotes.
func (c *jsonCursor) rawString() string {
	from := c.pos + 1
	end := from
	for ; c.text[end] != '"'; end++ {
		if c.text[end] == '\\' {
			end++
		}
	}
	c.pos = end + 1
	return c.text[from:end]
}

// str reads a string, and reports whether an environment variable can hold it.
func (c *jsonCursor) str() (string, bool) {
	value, fault := unescape(c.rawString(), jsonEscape)
	return value, fault < 0
}

func jsonEscape(escape string) (rune, int) {
	if i := strings.IndexByte(`"\/bfnrt`, escape[0]); i >= 0 {
		return rune("\"\\/\b\f\n\r\t"[i]), 1
	}
	return utf16Escape(escape)
}
