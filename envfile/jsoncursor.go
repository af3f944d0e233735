package envfile

import (
	"strings"
	"unicode/utf16"
	"unicode/utf8"
)

// A jsonCursor moves through the tokens of valid JSON, so it checks neither bounds nor syntax.
type jsonCursor struct {
	text string
	pos  int
	line int // of pos
}

// next passes white space and returns the byte after it.
func (c *jsonCursor) next() byte {
	for ; c.text[c.pos] <= ' '; c.pos++ {
		if c.text[c.pos] == '\n' {
			c.line++
		}
	}
	return c.text[c.pos]
}

// each calls read at every member or item of the object or array that starts here.
func (c *jsonCursor) each(read func() *SyntaxError) *SyntaxError {
	c.pos++
	for {
		switch c.next() {
		case '}', ']':
			c.pos++
			return nil
		case ',':
			c.pos++
		default:
			if err := read(); err != nil {
				return err
			}
		}
	}
}

// key reads a member's name and its colon.
func (c *jsonCursor) key() (string, *SyntaxError) {
	name, err := c.str()
	c.next()
	c.pos++
	return name, err
}

// skipValue passes a value inside an object or array, without recursion.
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
			c.pos += strings.IndexAny(c.text[c.pos:], ",]}"+jsonSpace)
		}
		if depth == 0 {
			return
		}
	}
}

// rawString passes a string and returns the text between its quotes.
func (c *jsonCursor) rawString() string {
	from := c.pos + 1
	for c.pos = from; c.text[c.pos] != '"'; c.pos++ {
		if c.text[c.pos] == '\\' {
			c.pos++
		}
	}
	c.pos++
	return c.text[from : c.pos-1]
}

// str reads a string, and refuses escapes that no environment can hold.
func (c *jsonCursor) str() (string, *SyntaxError) {
	raw := c.rawString()
	if strings.IndexByte(raw, '\\') < 0 {
		return raw, nil
	}
	var value strings.Builder
	value.Grow(len(raw))
	for {
		plain, escape, found := strings.Cut(raw, `\`)
		value.WriteString(plain)
		if !found {
			return value.String(), nil
		}
		r, n := jsonEscape(escape)
		if r == 0 {
			return "", refuse(c.text, c.pos-len(escape)-2, "the escape gives a NUL byte or half a surrogate pair", "write binary values as base64")
		}
		value.WriteRune(r)
		raw = escape[n:]
	}
}

// jsonEscape decodes the escape that text starts with, after its backslash, and returns its length.
// A lone surrogate gives 0, as NUL does.
func jsonEscape(text string) (rune, int) {
	if i := strings.IndexByte(`"\/bfnrt`, text[0]); i >= 0 {
		return rune("\"\\/\b\f\n\r\t"[i]), 1
	}
	high, _ := leadingNumber(text[1:], 16, 4)
	if !utf16.IsSurrogate(rune(high)) {
		return rune(high), len("uXXXX")
	}
	if second, found := strings.CutPrefix(text[len("uXXXX"):], `\u`); found {
		low, _ := leadingNumber(second, 16, 4)
		if r := utf16.DecodeRune(rune(high), rune(low)); r != utf8.RuneError {
			return r, len(`uXXXX\uXXXX`)
		}
	}
	return 0, 0
}
