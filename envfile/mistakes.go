package envfile

import (
	"encoding/base64"
	"encoding/json"
	"errors"
	"fmt"
	"regexp"
	"strings"
	"unicode"
	"unicode/utf8"
)

// This file recognises common mistakes: text that is well formed but was never meant as NAME=value,
// and files of another kind.

// commentAsValue refuses `NAME=# a note`, but allows `NAME=#363636`.
func (s *scanner) commentAsValue(value string, at int) *SyntaxError {
	if byteAt(value, 0) == '#' && isBlank(byteAt(strings.TrimLeft(value, "#"), 0)) {
		return s.refuse(at, "the value looks like a comment", "move the comment to a line of its own, or "+fixSingleQuote)
	}
	return nil
}

// loneToken refuses a file that is one padded base64 token, which would become a variable's name.
func loneToken(text string) *SyntaxError {
	line := strings.Trim(text, jsonSpace)
	if !strings.HasSuffix(line, "=") || strings.Contains(line, "\n") || !isToken(line) {
		return nil
	}
	return refuse(text, strings.Index(text, line), causeToken, "write an empty variable as NAME=''")
}

func isToken(line string) bool {
	const long = 24 // A shorter line with "-" or "_" is more likely a name.
	body := strings.TrimRight(line, "=")
	unprefixed := line[strings.LastIndexAny(line, "_-.")+1:] // as after whsec_
	switch {
	case strings.Contains(body, "="), oneCase(body) && !strings.HasSuffix(line, "=="):
		return false
	case len(unprefixed) >= long:
		return decodes(base64.StdEncoding, unprefixed) || decodes(base64.URLEncoding, line)
	case len(line) >= long:
		return decodes(base64.URLEncoding, line)
	}
	return decodes(base64.StdEncoding, line)
}

// wrappedBase64 refuses the statement that was just read if it is really the end of the value on the line above.
// Tools wrap long base64, and a padded last line such as `abcd==` looks like an assignment. value is the bare
// value of the statement.
func (s *scanner) wrappedBase64(value string) *SyntaxError {
	const opensslWidth, coreutilsWidth = 64, 76
	above := s.lastBare
	adjacent := s.lastBareLine == s.line-1
	s.lastBare = value
	s.lastBareLine = s.line
	hasWrapWidth := len(above) == opensslWidth || len(above) == coreutilsWidth
	if !adjacent || !hasWrapWidth {
		return nil
	}
	if !all(above, isBase64) || !endsBase64(above, strings.TrimRight(s.text[s.start:s.pos], " \t")) {
		return nil
	}
	return s.refuse(s.start, causeWrapped,
		"write it with base64 -w0, or quote it; if the line is an assignment, put an empty line above it")
}

func endsBase64(above, line string) bool {
	if body, found := strings.CutSuffix(line, "=="); found {
		return all(body, isBase64)
	}
	body, found := strings.CutSuffix(line, "=")
	// `NAME=` may be an ordinary empty variable. A name needs more than three letters here, because three random
	// base64 characters are often all letters of one case.
	isName := len(body) > 3 && all(body, isLetter) && oneCase(body)
	// A value of 64 characters may be a SHA-256 in hex.
	isDigest := strings.Trim(above, "0123456789abcdef") == "" && strings.ContainsAny(above, "0123456789")
	return found && decodes(base64.StdEncoding, line) && !isName && !isDigest
}

// decodes reports whether an encoder could have written s: its length is right, and its spare bits are zero.
func decodes(alphabet *base64.Encoding, s string) bool {
	_, err := alphabet.Strict().DecodeString(s)
	return err == nil
}

func oneCase(s string) bool { return s == strings.ToUpper(s) || s == strings.ToLower(s) }

// A diagnosis is the cause and the fix for one kind of wrong input. It holds no text of the input.
type diagnosis struct{ cause, fix string }

// worstFault returns the error to report for a value, given the first error in it. If the value also contains
// a failure mark or a command, it reports that instead. Otherwise the user might follow the first error's fix,
// such as quoting, and so make the mark or the command's text the value.
func (s *scanner) worstFault(name string, first *SyntaxError) *SyntaxError {
	written, _, _ := strings.Cut(s.rest(s.valueStart), " #")
	if mark := findMark(written); mark != nil && s.vars.wants(name) {
		return s.refuse(s.valueStart, mark.cause, mark.fix)
	}
	if s.format != Env && s.format != Shell {
		return first
	}
	switch at := findCommand(s.text[s.valueStart:]); {
	case at < 0:
		return first
	case s.at(s.valueStart+at) == '`':
		return s.refuse(s.valueStart+at, causeBacktick, fixCommand)
	default:
		return s.refuse(s.valueStart+at, causeSubstitution, fixCommand)
	}
}

// findCommand returns the offset of the first backtick or "$(" that a shell would run, or -1. It searches
// only the first line of text. A newline inside double quotes does not end that line.
func findCommand(text string) int {
	var inSingle, inDouble bool
	for i := 0; i < len(text); i++ {
		switch c, next := text[i], byteAt(text, i+1); {
		case c == '\n' && !inDouble:
			return -1
		case c == '\'' && !inDouble:
			inSingle = !inSingle
		case inSingle:
		case c == '"':
			inDouble = !inDouble
		case c == '\\':
			i++
		case c == '`', c == '$' && next == '(':
			return i
		case isBlank(c) && next == '#' && !inDouble:
			return -1
		}
	}
	return -1
}

// notAssignment explains a line that does not start with a name and "=".
func (s *scanner) notAssignment() *SyntaxError {
	line := s.rest(s.start)
	if d := wrongFile(line); d != nil {
		return s.refuse(s.start, d.cause, d.fix)
	}
	name, _, assigns := strings.Cut(line, "=")
	for i := range name {
		if cause := invisible(name[i:]); cause != "" {
			return s.refuse(s.start+i, cause+" outside a value", "remove it")
		}
	}
	free := s.format == Raw || s.format == Kubernetes || s.format == DownwardAPI
	switch {
	case strings.Trim(s.text, jsonSpace) == "null":
		return s.refuse(s.start, causeNull, fixNull)
	case !assigns && strings.HasPrefix(line, "export "):
		return s.refuse(s.start, causeNoValue, `remove it, or add "=" and a value`)
	case !assigns:
		return s.refuse(s.start, causeNoEquals, "write NAME=value, and quote a value that spans lines")
	case free && strings.HasPrefix(line, "export "):
		return s.refuse(s.start, `this format has no "export"`, "remove it")
	}
	if err := CheckName(strings.TrimRight(name, " \t")); err != nil {
		return s.refuse(s.start, err.Error(), fixName)
	}
	switch {
	case free:
		return s.refuse(s.pos, `whitespace in the name or before "="`, "remove it")
	case s.format == Shell:
		return s.refuse(s.pos, "not a shell variable's name", "use letters, digits and _, or write the file as JSON")
	}
	return s.refuse(s.pos, causeName, `start with a letter or "_", and then use only letters, digits, "_", "." and "-"`)
}

// commandLine matches the commands that are usual in a file of variables.
var commandLine = regexp.MustCompile(`^(\$[Ee]nv:|(set|SET|unset|source|\.|eval|exec|echo) |(export +)?"?(\$\(|\x60))`)

// wrongFile recognises a line of another kind of file, or returns nil.
func wrongFile(line string) *diagnosis {
	line = strings.Trim(line, " \t")
	starts := func(prefix string) bool { return strings.HasPrefix(line, prefix) }
	switch {
	case starts("```"), starts("~~~"):
		return &diagnosis{"a Markdown code fence", "remove the fence lines"}
	case starts("declare -x "), starts("declare -rx "):
		return &diagnosis{causeDeclare, "write export NAME='value'"}
	case starts("declare "), starts("typeset "):
		return &diagnosis{"a shell declaration with attributes that can change the value", "write export NAME='value'"}
	case starts("readonly "), starts("local "):
		return &diagnosis{"a shell declaration other than export", "write export NAME='value'"}
	case starts("{{"):
		return &diagnosis{"a template that was not rendered", "name the rendered file"}
	case isINISection(line):
		return &diagnosis{"an INI section", "remove the section lines, and give each variable its whole name"}
	case starts("//"), starts("/*"):
		return &diagnosis{"a comment in the style of JavaScript or commented JSON", `remove it: JSON has no comments, and those of an env file start with "#"`}
	case starts("{"), starts("["):
		return &diagnosis{"JSON where NAME=value should be", "remove any comment or text before it, and leave out the format"}
	case starts("!"):
		return &diagnosis{"a comment in the style of Java properties", `start comments with "#"`}
	case starts(";"):
		return &diagnosis{"a comment in the style of INI", `start comments with "#"`}
	case commandLine.MatchString(line):
		return &diagnosis{causeCommandLine, "write only NAME=value lines"}
	case isYAML(line):
		return &diagnosis{`YAML, or the "key: value" of Vault's default template`, "have the tool write JSON, which in a Vault template is toJSON"}
	}
	name, _, _ := strings.Cut(line, "=")
	return findMark(name)
}

func isINISection(line string) bool {
	inner, opens := strings.CutPrefix(line, "[")
	inner, closes := strings.CutSuffix(inner, "]")
	if !opens || !closes || inner == "" {
		return false
	}
	return isWord(inner[0]) && !strings.ContainsAny(inner, ",{}[]")
}

// isYAML reports whether line is the start of a YAML document, an item of a list, or a key and a colon.
func isYAML(line string) bool {
	if line == "---" || strings.HasPrefix(line, "--- ") || strings.HasPrefix(line, "- ") {
		return true
	}
	key := strings.TrimLeft(line, `"'`)
	n := span(key, func(c byte) bool { return isDotted(c) || c == '/' })
	after, found := strings.CutPrefix(strings.TrimLeft(key[n:], " \t\"'"), ":")
	if n == 0 || !found {
		return false
	}
	return after == "" || isBlank(after[0])
}

// invisible describes the first character of text if it is invisible, but is neither a space nor a tab.
// Otherwise it returns "".
func invisible(text string) string {
	switch r, _ := utf8.DecodeRuneInString(text); {
	case r == '\ufeff':
		return "a byte order mark, as from joining two files,"
	case r == '\u200b', r != ' ' && r != '\t' && unicode.IsSpace(r):
		return "a non-breaking or other special space"
	}
	return ""
}

const (
	causeNull = "the file is only null, as a Vault template writes for .Data.data of a KV version 1 secret"
	fixNull   = "for KV version 1, write .Data | toJSON; otherwise check the path that the writer reads"

	maxJSONDepth = 10000 // the limit of encoding/json
)

// invalidJSON explains a syntax error. The message of encoding/json quotes the input, so only its
// offset is used.
func invalidJSON(text string) *SyntaxError {
	var discard struct{}
	at := len(text)
	// Without the added space, an error in the last byte and an incomplete document would have the same offset.
	err := json.Unmarshal([]byte(text+" "), &discard)
	if syntax, ok := errors.AsType[*json.SyntaxError](err); ok {
		at = min(int(syntax.Offset)-1, at)
		if strings.HasSuffix(syntax.Error(), "exceeded max depth") {
			return refuse(text, at, fmt.Sprintf("over the limit of %d levels of JSON", maxJSONDepth), fixFlat).wrapping(ErrTooLarge)
		}
	}
	first, _, _ := strings.Cut(strings.TrimLeft(text, jsonSpace), "\n")
	first = strings.TrimRight(first, jsonSpace)
	before := strings.TrimRight(text[:at], jsonSpace)
	rest := text[at:]
	mark := findMark(rest[:span(rest, isInLine)])
	d := &diagnosis{"invalid JSON", "write the file with a JSON encoder"}
	switch {
	case isINISection(first), strings.HasPrefix(first, "{{"), isYAML(first):
		d = wrongFile(first)
		at = len(text) - len(strings.TrimLeft(text, jsonSpace))
	case rest == "":
		d = &diagnosis{"the JSON is incomplete", "check that the file was written completely"}
	case strings.HasPrefix(rest, "//"), strings.HasPrefix(rest, "/*"), rest[0] == '#':
		d = &diagnosis{"a comment, which JSON does not allow", "remove it"}
	case strings.HasSuffix(before, ",") && (rest[0] == '}' || rest[0] == ']'):
		d = &diagnosis{"a trailing comma, which JSON does not allow", "remove it"}
		at = len(before) - 1
	case mark != nil:
		d = mark
	case before == "" && wrongFile(first) != nil:
		d = wrongFile(first)
	case before == "":
		d = &diagnosis{causeNotJSON, "write a JSON object, or choose another format, without select and nested"}
	case json.Valid([]byte(before)):
		d = &diagnosis{"text after the JSON document", "write one object, or one array of items"}
	case strings.HasPrefix(rest, "NaN"), strings.HasPrefix(rest, "Infinity"):
		d = &diagnosis{"a number that JSON does not allow", "write it as a string"}
	case rest[0] == '\'':
		d.cause = "a single quote, where JSON allows only double quotes"
	case rest[0] < ' ':
		d.cause = "a line break or another control character that is not escaped, or a string that is never closed"
	case invisible(rest) != "":
		d = &diagnosis{invisible(rest) + " outside a string", "remove it"}
	}
	return refuse(text, at, d.cause, d.fix)
}
