package envfile

import (
	"errors"
	"strings"
	"unicode/utf16"
	"unicode/utf8"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// toUTF8 returns data as UTF-8 without a byte order mark. It refuses NUL bytes and invalid encodings,
// which no variable can hold.
func toUTF8(data []byte) (string, *SyntaxError) {
	const fix = "save the file as UTF-8, and " + fixBinary
	saved := string(data)
	text, _, _ := transform.String(unicode.BOMOverride(transform.Nop), saved) // Neither decoder can fail.
	if i := strings.IndexByte(text, 0); i >= 0 {
		return "", refuse(text, i, "a NUL byte, as in binary data, env -0, UTF-32, or UTF-16 without a byte order mark", fix)
	}
	if utf8.ValidString(saved) {
		return text, nil
	}
	// This finds invalid UTF-8, and the U+FFFD that the decoder puts in place of invalid UTF-16.
	if i := strings.IndexRune(text, utf8.RuneError); i >= 0 {
		return "", refuse(text, i, "invalid UTF-8 or UTF-16: another encoding, such as Windows-1252, or binary data", fix)
	}
	return text, nil
}

// isText reports whether s can be the value of a variable.
func isText(s string) bool { return strings.IndexByte(s, 0) < 0 && utf8.ValidString(s) }

// foldCRLF turns the line endings of text into LF if every one of them is CRLF, and reports whether it did so.
func foldCRLF(text string) (string, bool) {
	if strings.IndexByte(text, '\r') < 0 {
		return text, false
	}
	if n := strings.Count(text, "\r\n"); n == 0 || n != strings.Count(text, "\n") {
		return text, false
	}
	return strings.ReplaceAll(text, "\r\n", "\n"), true
}

// The classes of ASCII characters that the grammars use.

func isDigit(c byte) bool  { return '0' <= c && c <= '9' }
func isLetter(c byte) bool { return 'A' <= c && c <= 'Z' || 'a' <= c && c <= 'z' }
func isWord(c byte) bool   { return isLetter(c) || c == '_' || isDigit(c) }
func isDotted(c byte) bool { return isWord(c) || c == '.' || c == '-' }
func isBlank(c byte) bool  { return c == ' ' || c == '\t' }
func isBase64(c byte) bool { return isLetter(c) || isDigit(c) || c == '+' || c == '/' }

// isEOL reports whether c ends a line. That includes 0, which byteAt returns at the end of the text.
func isEOL(c byte) bool { return c == '\n' || c == '\r' || c == 0 }

func isInLine(c byte) bool { return !isEOL(c) }

// isPlain reports whether c is an ordinary character to every reader, at any position in a value.
//
// It tests one bit of a set. A chain of comparisons would be much slower on a random
// password, because the processor cannot predict whether the next character is a letter or a digit.
func isPlain(c byte) bool {
	const (
		digits  = (1<<10 - 1) << '0'
		letters = (1<<26-1)<<'A' | (1<<26-1)<<'a'
		plain   = digits | letters | 1<<'_' | 1<<'+' | 1<<',' | 1<<'-' | 1<<'.' | 1<<'/' | 1<<':' | 1<<'=' | 1<<'@'
	)
	set := [4]uint64{plain & (1<<64 - 1), plain >> 64} // in words of 64 bits, for all 256 values of c
	return set[c/64]&(1<<(c%64)) != 0
}

// isOperator reports whether c ends a word in a shell.
func isOperator(c byte) bool { return strings.IndexByte(";&|<>()", c) >= 0 }

// span returns how many bytes at the start of s belong to class.
func span(s string, class func(byte) bool) int {
	n := 0
	for n < len(s) && class(s[n]) {
		n++
	}
	return n
}

func all(s string, class func(byte) bool) bool { return span(s, class) == len(s) }

// byteAt returns s[i], or 0 past the end.
func byteAt(s string, i int) byte {
	if i < len(s) {
		return s[i]
	}
	return 0
}

// CheckName reports why name cannot be a variable's name. Every format applies this check, and some
// formats are stricter. The error does not contain the name.
func CheckName(name string) error {
	if name == "" {
		return errors.New("the name is empty")
	}
	if name[0] == '-' { // NRI reads such a name as a request to remove a variable.
		return errors.New(`the name starts with "-"`)
	}
	for i := range len(name) {
		switch c := name[i]; {
		case c == '=':
			return errors.New(`the name holds "="`)
		case c < ' ' || c > '~':
			return errors.New("the name holds a character that is not printable ASCII")
		}
	}
	return nil
}

// shellNameLen returns the length of the POSIX name that s starts with.
func shellNameLen(s string) int {
	if !startsName(s) {
		return 0
	}
	return span(s, isWord)
}

// dottedNameLen is shellNameLen with "." and "-" allowed after the first character.
func dottedNameLen(s string) int {
	if !startsName(s) {
		return 0
	}
	return span(s, isDotted)
}

func startsName(s string) bool { return s != "" && (isLetter(s[0]) || s[0] == '_') }

// unescape decodes the backslash escapes in text, which must not end in an unescaped backslash.
//
// meaning gets the text after a backslash, and returns the escape's character and length. If that character
// is NUL, unescape stops, and fault is the offset of the backslash. On success, fault is -1.
func unescape(text string, meaning func(escape string) (rune, int)) (value string, fault int) {
	if strings.IndexByte(text, '\\') < 0 {
		return text, -1
	}
	var out strings.Builder
	out.Grow(len(text))
	for i := 0; i < len(text); i++ {
		if text[i] != '\\' {
			out.WriteByte(text[i])
			continue
		}
		r, n := meaning(text[i+1:])
		if r == 0 {
			return "", i
		}
		out.WriteRune(r)
		i += n
	}
	return out.String(), -1
}

// utf16Escape decodes the uXXXX, or the surrogate pair uXXXX\uXXXX, that escape starts with, and
// returns its character and length. It returns NUL for a malformed escape, and for half of a surrogate pair.
func utf16Escape(escape string) (rune, int) {
	const digits, length = len("XXXX"), len("uXXXX")
	high, n := leadingNumber(escape[1:], 16, digits)
	if n < digits {
		return 0, 0
	}
	if !utf16.IsSurrogate(high) {
		return high, length
	}
	second, found := strings.CutPrefix(escape[length:], `\u`)
	low, _ := leadingNumber(second, 16, digits)
	if r := utf16.DecodeRune(high, low); found && r != utf8.RuneError {
		return r, len(`uXXXX\uXXXX`)
	}
	return 0, 0
}

// leadingNumber reads up to maxDigits digits at the start of text, and returns their value and their count.
// Eight hexadecimal digits may overflow to a negative value, which is not a valid character.
func leadingNumber(text string, base, maxDigits int) (value rune, n int) {
	for ; n < min(maxDigits, len(text)); n++ {
		digit := max(strings.IndexByte("0123456789abcdef"[:base], text[n]), strings.IndexByte("0123456789ABCDEF"[:base], text[n]))
		if digit < 0 {
			break
		}
		value = value*rune(base) + rune(digit)
	}
	return value, n
}
