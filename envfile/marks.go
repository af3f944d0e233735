package envfile

import (
	"regexp"
	"strings"
	"unicode/utf8"
)

// This file recognises text that a tool has left in the place of a value.

const (
	causeMark = "the value holds a Go template's mark for a missing key or a printf error, or Terraform's for a hidden value"
	fixMark   = "correct the template, or use terraform output -json; if the text is meant, "
	fixEscape = `write its "<" as \u003c, or its "%" as \u0025`

	causeSops = "this is ciphertext of sops, so the file was never decrypted"
	fixSops   = "write the output of sops decrypt --output-type json"
	// sopsPrefix starts each value that sops has encrypted.
	sopsPrefix = "ENC[AES256_GCM,data:"
)

var (
	// printfCause matches what follows the "(" in an error of package fmt: one of its words, or a Go
	// type. A random password may well hold "%!d(", so that alone is no mark.
	printfCause = regexp.MustCompile(`^(MISSING\)|NOVERB\)|BAD(WIDTH|PREC|INDEX)\)|EXTRA |PANIC=|` +
		`(\*|\[\])*(bool|string|u?int(8|16|32|64)?|float(32|64)|[a-z]{2,}\.[A-Z][A-Za-z]{2,})=)`)
	// sopsMetadata matches the key of sops's own section, in each of its formats.
	sopsMetadata = regexp.MustCompile(`sops[_":\]\\]`)
)

// hasMark reports what a tool prints when it has no value: a Go template's <no value>, <nil> or
// printf error anywhere, or Terraform's <sensitive> alone. Every format applies it to a value as it
// is written, so an escape is a way to mean such a text.
func hasMark(written string) bool {
	return hasPrintfError(written) || strings.IndexByte(written, '<') >= 0 &&
		(strings.Contains(written, "<no value>") || strings.Contains(written, "<nil>") || strings.Trim(written, jsonSpace) == "<sensitive>")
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

// templateMark checks the value that has just been read, or the rest of its line if that failed.
// Single quotes say that a mark is meant.
func (s *scanner) templateMark(name string, failed bool) *SyntaxError {
	written := s.text[s.valueStart:s.pos]
	if failed {
		written, _, _ = strings.Cut(s.rest(s.valueStart), " #")
	}
	if !hasMark(strings.Trim(written, " \t\"")) {
		return nil
	}
	if s.format != Compose && !s.vars.wants(name) { // In Compose a wanted value may refer to it.
		return nil
	}
	fix := fixSingleQuote
	switch {
	case s.format == Raw:
		fix = "write the file as JSON, and " + fixEscape
	case s.format == DownwardAPI:
		fix = "pass it through env, with a fieldRef"
	case s.format == Shell: // One word can join parts in different quotes.
		if !hasMark(outsideSingleQuotes(written)) {
			return nil
		}
	case byteAt(written, span(written, isBlank)) == '\'', failed && strings.HasPrefix(written, "$'"):
		return nil
	}
	return s.refuse(s.valueStart, causeMark, fixMark+fix)
}

// outsideSingleQuotes returns a shell word less its parts in '…' and $'…', and less its escapes.
func outsideSingleQuotes(word string) string {
	var rest strings.Builder
	for i, quote := 0, ""; i < len(word); i++ {
		switch c := word[i : i+1]; {
		case c == `\` && quote != "'":
			i++
		case quote == "" && strings.HasPrefix(word[i:], "$'"):
			quote, i = "$'", i+1
		case quote == "" && (c == "'" || c == `"`):
			quote = c
		case strings.HasSuffix(quote, c):
			quote = ""
		case quote == "" || quote == `"`:
			rest.WriteString(c)
		}
	}
	return rest.String()
}

// isCiphertext reports a value that was taken from a file which sops has not decrypted. A whole such
// file, with its metadata, is a proper value for an app that decrypts it.
func isCiphertext(value string) bool {
	return strings.Contains(value, sopsPrefix) && !sopsMetadata.MatchString(value)
}
