package envfile

import (
	"encoding/json"
	"strings"
)

const (
	jsonSpace = " \t\r\n"
	fixFlat   = "write one flat object of names and values"
)

// A jsonReader walks a document that encoding/json has found valid. That package cannot do the
// walk: it hides duplicate keys, and puts U+FFFD in place of a lone surrogate.
type jsonReader struct {
	jsonCursor
	vars table
}

func parseJSON(text string) ([]Var, error) {
	if !json.Valid([]byte(text)) {
		return nil, invalidJSON(text)
	}
	r := jsonReader{jsonCursor{text: text, line: 1}, newTable(min(strings.Count(text, ":"), len(text)/6))}
	var err *SyntaxError
	switch r.next() {
	case '{':
		err = r.each(r.member)
	case '[':
		err = r.each(r.item)
	default:
		err = refuse(text, r.pos, "the JSON is not an object or an array", fixFlat+"; if it is JSON inside a string, unwrap it with jq -r")
	}
	if err != nil {
		return nil, err
	}
	return r.vars.vars, nil
}

// member reads `"NAME": value`.
func (r *jsonReader) member() *SyntaxError {
	start, line := r.pos, r.line
	name, err := r.key()
	if err != nil {
		return err
	}
	value, err := r.scalar()
	if err != nil {
		return err
	}
	return r.add(start, Var{name, value, line})
}

// item reads `{"name": "NAME", "value": value}`. Tools add other fields, which are passed over.
func (r *jsonReader) item() *SyntaxError {
	const cause, fix = `an array's item is not an object with "key" or "name", and "value"`, "write each item so, or " + fixFlat
	start, v := r.pos, Var{Line: r.line}
	if r.next() != '{' {
		return refuse(r.text, start, cause, fix)
	}
	var named, valued bool
	err := r.each(func() *SyntaxError {
		at := r.pos
		field, err := r.key()
		switch {
		case err != nil:
		case field == "value" && !valued:
			valued = true
			v.Value, err = r.scalar()
		case (field == "key" || field == "name") && !named && r.next() == '"':
			named = true
			v.Name, err = r.scalar()
		case field == "value", field == "key", field == "name":
			err = refuse(r.text, at, "the item has two names, two values, or a name that is not a string", fix)
		default:
			r.skipValue()
		}
		return err
	})
	if err != nil {
		return err
	}
	if !named || !valued {
		return refuse(r.text, start, cause, fix)
	}
	return r.add(start, v)
}

// scalar reads a string, or a number or boolean as it is written.
func (r *jsonReader) scalar() (string, *SyntaxError) {
	switch r.next() {
	case '"':
		return r.str()
	case 'n':
		return "", refuse(r.text, r.pos, "null is not a value", `write "" or leave the name out`)
	case '{', '[':
		return "", refuse(r.text, r.pos, "a nested JSON value, as in the envelope that an API puts around a secret",
			"write only the inner object (.Data.data | toJSON in Vault, --query SecretString in AWS), or the value as a string")
	}
	start := r.pos
	r.skipValue()
	return r.text[start:r.pos], nil
}

func (r *jsonReader) add(offset int, v Var) *SyntaxError {
	if err := CheckName(v.Name); err != nil {
		return refuse(r.text, offset, err.Error(), fixName)
	}
	if r.vars.set(v) {
		return refuse(r.text, offset, "a duplicate name, which JSON readers disagree about", "keep one of them")
	}
	return nil
}
