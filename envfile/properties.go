package envfile

import (
	"strings"
	"unicode/utf8"
)

// A propertiesReader reads as java.util.Properties.load does: it joins continued lines, splits the
// result into a key and a value, and then decodes the escapes in both.
type propertiesReader struct {
	rest string
	line int // the line on which rest starts; CR, LF and CRLF each end a line
}

func isPropertiesBlank(c byte) bool { return isBlank(c) || c == '\f' }

func endsPropertyKey(c byte) bool { return c == '=' || c == ':' || isPropertiesBlank(c) }

func parseProperties(text string, vars *collector) *SyntaxError {
	vars.expect(strings.Count(text, "\n") + 1)
	for r := (propertiesReader{text, 1}); r.rest != ""; {
		v := Var{Line: r.line}
		line := r.logicalLine()
		if line == "" {
			continue
		}
		key, value := splitProperty(line)
		var keyOK, valueOK bool
		v.Name, keyOK = unescapeProperty(key)
		v.Value, valueOK = unescapeProperty(value)
		if !keyOK || !valueOK {
			return refuseVar(v, `a \u escape is malformed, or gives a NUL byte or half a surrogate pair`,
				`write four hexadecimal digits, or "\\" for a backslash`)
		}
		// Look for a failure mark in the whole line. If the mark is where the key should be, splitProperty
		// has cut it in two at its space or colon.
		if mark := findMark(line); mark != nil && vars.wants(v.Name) {
			return refuseVar(v, mark.cause, mark.fix)
		}
		if err := vars.checkName(v.Name); err != nil {
			return refuseVar(v, err.Error(), fixRename)
		}
		if err := vars.add(v); err != nil {
			return err
		}
	}
	return nil
}

// logicalLine reads a line and those that continue it. It returns "" for a comment or a blank line.
func (r *propertiesReader) logicalLine() string {
	line := r.naturalLine()
	if line == "" || line[0] == '#' || line[0] == '!' {
		return ""
	}
	if line == `\` { // There is no text to continue, so the next line starts a new logical line.
		return ""
	}
	if !isContinued(line) {
		return line
	}
	var joined strings.Builder
	for isContinued(line) {
		joined.WriteString(line[:len(line)-1])
		line = r.naturalLine()
	}
	joined.WriteString(line)
	return joined.String()
}

// naturalLine reads one line, and returns it without its indentation and its line ending.
func (r *propertiesReader) naturalLine() string {
	from := span(r.rest, isPropertiesBlank)
	end := from + span(r.rest[from:], isInLine)
	line := r.rest[from:end]
	if byteAt(r.rest, end) == '\r' && byteAt(r.rest, end+1) == '\n' {
		end++
	}
	r.rest = r.rest[min(end+1, len(r.rest)):]
	r.line++
	return line
}

// isContinued reports whether a line ends in a backslash which is not itself escaped.
func isContinued(line string) bool { return (len(line)-len(strings.TrimRight(line, `\`)))%2 == 1 }

// splitProperty cuts at the first "=", ":" or whitespace that is not escaped.
func splitProperty(line string) (key, value string) {
	end := 0
	for end < len(line) && !endsPropertyKey(line[end]) {
		if line[end] == '\\' {
			end++
		}
		end++
	}
	from := end + span(line[end:], isPropertiesBlank)
	if c := byteAt(line, from); c == '=' || c == ':' {
		from += 1 + span(line[from+1:], isPropertiesBlank)
	}
	return line[:end], line[from:]
}

func unescapeProperty(text string) (string, bool) {
	value, fault := unescape(text, func(escape string) (rune, int) {
		if i := strings.IndexByte("tnrf", escape[0]); i >= 0 {
			return rune("\t\n\r\f"[i]), 1
		}
		if escape[0] == 'u' {
			return utf16Escape(escape)
		}
		return utf8.DecodeRuneInString(escape)
	})
	return value, fault < 0
}
