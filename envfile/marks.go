package envfile

import (
	"regexp"
	"strings"
	"unicode/utf8"
)

// This file recognises text that a tool has left in the place of a value: ciphertext, and failure marks.
// A failure mark is what a Go template or Terraform prints when it has no value to print, such as "<no value>".

const (
	// fixMeantMark ends the advice on each mark. Quotes and escapes cannot show that a mark is intended,
	// because a template quotes and escapes a missing value too.
	fixMeantMark = "; if the text is intended, write the source's values as base64, and set decode: base64"

	causeSops = "this is ciphertext of sops, so the file was never decrypted"
	fixSops   = "write the output of sops decrypt --output-type json"
	// sopsPrefix starts each value that sops has encrypted.
	sopsPrefix = "ENC[AES256_GCM,data:"
)

var (
	// printfCause matches what follows the "(" in an error of package fmt: one of its words, or a Go
	// type. A random password may well hold "%!d(", so that text alone is not a mark.
	printfCause = regexp.MustCompile(`^(MISSING\)|NOVERB\)|BAD(WIDTH|PREC|INDEX)\)|EXTRA |PANIC=|` +
		`(\*|\[\])*(bool|string|u?int(8|16|32|64)?|float(32|64)|[a-z]{2,}\.[A-Z][A-Za-z]{2,})=)`)
	// sopsMetadata matches the key of sops's own section, in each of its formats.
	sopsMetadata = regexp.MustCompile(`sops[_":\]\\]`)
)

// findMark explains the failure mark that text contains, or returns nil. A mark counts anywhere in the text.
// It also counts if it is escaped for JSON, a URL or HTML, as by the template functions toJSON, urlquery and html.
func findMark(text string) *diagnosis {
	if all(text, isOutsideMarks) {
		return nil
	}
	mark := findPlainMark(text)
	if mark == nil && strings.ContainsAny(text, `\%&`) {
		if plain := withoutEscapes(text); plain != text {
			mark = findPlainMark(plain)
		}
	}
	if mark != nil {
		mark.fix += fixMeantMark
	}
	return mark
}

// isOutsideMarks is false for at least one byte of every mark, however it is escaped.
func isOutsideMarks(c byte) bool { return c != '<' && c != '%' && c != '[' && c != '\\' && c != '&' }

func findPlainMark(text string) *diagnosis {
	switch {
	case hasGoMap(text): // This case comes first, since a printed map may contain <nil>.
		return &diagnosis{
			"a Go template has printed a whole map here",
			"have it print one key, or use toJSON (the keys of Vault's KV 2 are in .Data.data)",
		}
	case strings.Contains(text, "<no value>"), strings.Contains(text, "<no+value>"), strings.Contains(text, "<nil>"):
		return &diagnosis{
			"a Go template has printed its marker for a missing key here",
			"correct the key's name in the template, or add the key to the secret",
		}
	case hasPrintfError(text):
		return &diagnosis{
			"a Go template has printed a printf error here",
			"give printf one argument for each verb, and use %v for any type",
		}
	case strings.Contains(text, "<sensitive>"):
		return &diagnosis{"Terraform has printed its marker for a hidden value here", "use terraform output -json"}
	}
	return nil
}

// hasGoMap looks for a word that starts with map[] or map[KEY:. It does not need the closing bracket,
// because the value may have been cut off at a space. sitemap[a:b], map[0] and map[string]int are ordinary text.
func hasGoMap(text string) bool {
	for {
		before, after, found := strings.Cut(text, "map[")
		if !found {
			return false
		}
		startsWord := before == "" || !isLetter(before[len(before)-1])
		keyEnd := strings.IndexAny(after, ":[]\n")
		if startsWord && keyEnd >= 0 && (after[keyEnd] == ':' || after[0] == ']') {
			return true
		}
		text = after
	}
}

// hasPrintfError looks for "%!", at most one character for the verb, and a cause in parentheses.
func hasPrintfError(text string) bool {
	const shortest = len("int=")
	for {
		_, rest, found := strings.Cut(text, "%!")
		if !found {
			return false
		}
		text = rest
		if _, size := utf8.DecodeRuneInString(rest); byteAt(rest, size) == '(' {
			rest = rest[size:]
		}
		if rest, found = strings.CutPrefix(rest, "("); found {
			end := span(rest, func(c byte) bool { return isComposeName(c) || c == '*' }) + 1
			if shortest <= end && end <= len(rest) && printfCause.MatchString(rest[:end]) {
				return true
			}
		}
	}
}

// withoutEscapes decodes each escape of JSON and of URLs, and HTML's angle brackets. It keeps all other
// text, since a value may mix them, or hold only a piece of a document.
func withoutEscapes(text string) string {
	var plain strings.Builder
	plain.Grow(len(text))
	for text != "" {
		c, length := leadingEscape(text)
		if length == 0 {
			plain.WriteByte(text[0])
			length = 1
		} else {
			plain.WriteRune(c)
		}
		text = text[length:]
	}
	return plain.String()
}

// leadingEscape returns the character and the length of the escape that text starts with, or a length of 0.
func leadingEscape(text string) (c rune, length int) {
	switch {
	case text[0] == '\\':
		// JSON inside a JSON string has each backslash doubled.
		backslashes := len(text) - len(strings.TrimLeft(text, `\`))
		if strings.IndexByte("nrtu", byteAt(text, backslashes)) < 0 {
			return '\\', backslashes
		}
		c, length = jsonEscape(text[backslashes:])
		return c, backslashes + length
	case text[0] == '%':
		if code, digits := leadingNumber(text[1:], 16, 2); digits == 2 {
			return code, len("%XX")
		}
	case strings.HasPrefix(text, "&lt;"):
		return '<', len("&lt;")
	case strings.HasPrefix(text, "&gt;"):
		return '>', len("&gt;")
	}
	return 0, 0
}

// checkMarks refuses a variable whose name or value holds a mark.
func checkMarks(v Var) *SyntaxError {
	mark := findMark(v.Value)
	if mark == nil {
		mark = findMark(v.Name)
	}
	if mark == nil {
		return nil
	}
	return refuseVar(v, mark.cause, mark.fix)
}

// isCiphertext reports whether value was taken from a file that sops has not decrypted. A whole encrypted
// file, with its metadata, is allowed as a value, because the app may decrypt it.
func isCiphertext(value string) bool {
	return strings.Contains(value, sopsPrefix) && !sopsMetadata.MatchString(value)
}
