package envfile

import (
	"regexp"
	"slices"
	"strings"
)

// This file decides which other formats a refusal suggests. A format is suggested only if it reads the
// whole file and gives the values that the writer meant, so each format is tried on the file first.
//
// The format Env decides what the writer meant, since it accepts only what all readers agree on. For each
// statement that Env accepts, the other format must give the same value. Each statement that Env refuses
// must look as if it was written for the other format.

// maxAdvised is the size of the largest file on which other formats are tried. The trials take time, and in
// the plugin they delay every container on the node.
const maxAdvised = 32 << 10

// Parts of the patterns below.
const (
	reBare      = `^[^=]*=\s*([^'"\s].*)?` // the start of a value without quotes
	reComment   = `\s#\s`
	reDrivePath = `[=\s"'][A-Za-z]:\\([^\\]|$)` // a Windows path: the \n in C:\new is not an escape
)

// Each pattern is matched against the first line of a statement, unless its name ends in File or its comment says
// otherwise. A pattern such as notRaw matches the statements that its format would misread.
var (
	reference      = regexp.MustCompile(`\$[{A-Za-z_]`) // matched against a value
	firstReference = regexp.MustCompile(`^[^$]*\$[{A-Za-z_]`)

	notRaw    = regexp.MustCompile(reComment + `|^[^=]*=\s*\$?['"]|\bexport\b|^\s*[\w.-]*[^\w.=\s-]`)
	notDotenv = regexp.MustCompile(reBare + `\s#\S|=\$'|` + reDrivePath)

	// quotedEscape finds an escape such as \n in double quotes, anywhere in the file.
	quotedEscape = regexp.MustCompile(`="([^"\\]|\\.)*\\[nrtu!]`)

	// Compose keeps a backslash outside quotes, and both backslashes of a pair inside single quotes.
	// On an export line, it makes any further words a part of the value.
	likeCompose = regexp.MustCompile(`='.*\\'|\$\{`)
	notCompose  = regexp.MustCompile(reBare + `\\|^[^=]*:|=\$'|='.*\\\\|^\s*export\s[^=]*=([^'"#][^#]*)?([;&|<>]|\s+[^\s#])`)

	// fromShell matches what export -p and printf %q write. In any other line, a shell might remove a quote
	// or a backslash that belongs to the value.
	fromShell = regexp.MustCompile(`^\s*(export +)?\w+=(('[^']*'|\\')*\$'|([\w+,./:=@%#~-]|[^\x00-\x7f]|\\[^\w./:=@+-])*$)`)

	// wholeWords matches statements whose values are each quoted whole, or not at all. A quote in the middle
	// of a value more likely means that a template has failed to escape it.
	wholeWords = regexp.MustCompile(`^\s*(\w+(=("([^"\\]|\\.)*("|$)|\$?'([^']|'\\'')*('|$)|[^\s;"'\\]*))?([\s;]+|$))+(#.*|\\)?\s*$`)

	// Java reads any text at all, so Properties is suggested only if the file has syntax that is typical of it.
	propertiesFile = regexp.MustCompile(`(?m)^[ \t]*(!|[\w-]*[.\[][^\s=]*[ \t=:]|[\w-]+ *[=:] +\w|\w+/\w+=\w)|\\([:=#!u]|\r?$)`)
	notProperties  = regexp.MustCompile(reComment + `|` + reDrivePath +
		`|^[^=:]*[=:]\s*\$?("[^"]*|'[^']*|".*"|'([^']|'+[^'\s])*'+)\s*$` + // quotes around the value, which Java would keep
		`|(^|[^\\])(\\\\)*\\[^:=#! \\"',tnrfu]` + // a backslash that Java would drop
		`|^\s*([^\s\w.]|[^\s.=:]+(\s+[^\s=:]|\s*$))` + // no key, or words without a separator
		`|^\s+[^\s=]+:(\s|$)|^[^\s=]+:\s*($|[|>\[{&*~]|map\[)`) // YAML that is not flat, or a Go map

	downwardAPIFile = regexp.MustCompile(`(?m)^[\w.-]+/[\w.-]+="`)

	// oneValueFile matches a token, a URL or PEM. It does not match prose or markup, which are more likely an
	// error page. Nor does it match text with quotes, which would stay in the value.
	oneValueFile = regexp.MustCompile(`^\s*([^\s"'<>]+\s*$|-----BEGIN )`)
)

// advise adds to the fix of a refusal each other format that would read text correctly.
func advise(err *SyntaxError, text string, refused Format) {
	if len(text) > maxAdvised || isCommand(err) || err.hasCause(causeTilde) { // No format expands "~" either.
		return
	}
	folded, _ := foldCRLF(text)
	t := trial{err: err, refused: refused, text: text, lines: strings.SplitAfter(folded, "\n")}
	if !t.offer(Env, "; format: env reads the file as it is", func(string, *SyntaxError) bool { return true }) {
		t.offerLineFormats()
	}
	mayBeOneValue := err.hasCause(causeNoEquals, causeName, causeToken, causeNotJSON, causeNotDownward)
	if mayBeOneValue && oneValueFile.MatchString(text) && findMark(text) == nil {
		err.Fix += "; if the file is one value, set format: value"
	}
}

// isCommand reports whether err is about something that a shell would run. No format is suggested then:
// none gives the command's output, and some would make the command's text the value.
func isCommand(err *SyntaxError) bool {
	return err.hasCause(causeBacktick, causeSubstitution, causeCommandLine, causeSecondWord, causeAfterSemicolon, causeOperator)
}

func (t trial) offerLineFormats() {
	// Raw and Dotenv would make one value of what a shell reads as several.
	shellFirst := t.err.hasCause(causeSecond, causeSemicolon)
	if shellFirst && t.offerShell() {
		return
	}
	t.offerRawOrDotenv()
	t.offerCompose()
	if !shellFirst {
		t.offerShell()
	}
	if propertiesFile.MatchString(t.text) {
		t.offer(Properties, "; for a Java properties file, set format: properties", matches(notProperties))
	}
	if downwardAPIFile.MatchString(t.text) {
		t.offer(DownwardAPI, "; for a pod's labels or annotations, set format: downwardAPI", func(string, *SyntaxError) bool { return false })
	}
}

func (t trial) offerRawOrDotenv() {
	if strings.HasSuffix(t.err.Fix, fixSingleQuote) && t.offer(Raw, " or set format: raw to keep it", matches(notRaw)) {
		return
	}
	var purpose string
	switch {
	case t.isAboutDollar():
		purpose = `to keep the "$"`
	case t.err.hasCause(causeSecond):
		purpose = "to keep it"
	case t.err.hasCause(causeEscape):
		t.offer(Dotenv, ", or set format: dotenv to read it as an escape", matches(notDotenv))
		return
	default:
		return
	}
	if quotedEscape.MatchString(t.text) {
		purpose += ` and to read escapes such as \n`
	}
	t.offer(Dotenv, ", or set format: dotenv "+purpose, matches(notDotenv))
}

func (t trial) offerCompose() {
	var purpose string
	switch line := t.faultyLine(); {
	case t.isAboutDollar() && firstReference.MatchString(line):
		purpose = "to expand the reference"
	case t.isAboutDollar() && strings.Contains(line, "$$"):
		purpose = `to read "$$" as one "$"`
	case likeCompose.MatchString(line):
		purpose = "to read it as Docker Compose does"
	default:
		return
	}
	t.offer(Compose, ", or set format: compose "+purpose, matches(notCompose))
}

func (t trial) offerShell() bool {
	if !isShellSyntax(t.faultyLine(), t.err) {
		return false
	}
	words := "; if the file is for a shell, set format: shell"
	if t.err.hasCause(causeEscape, causeQuotedBackslash) || quotedEscape.MatchString(t.text) {
		words = "; if the file is for a shell, which keeps the backslash in double quotes, set format: shell"
	}
	return t.offer(Shell, words, func(line string, fault *SyntaxError) bool { return !isShellSyntax(line, fault) })
}

// isShellSyntax reports whether the fault of a statement is a sign that it was written for a shell.
func isShellSyntax(line string, fault *SyntaxError) bool {
	switch {
	case fault.hasCause(causeEscape, causeQuotedBackslash):
		// The file's writer does not escape backslashes, so `\\` may mean two of them. A shell would keep only one.
		return wholeWords.MatchString(line) && !strings.Contains(line, `\\`)
	case fault.hasCause(causeSecond, causeSemicolon, causeLoneDollar):
		return wholeWords.MatchString(line)
	case fault.hasCause(causeBareBackslash, causeAfterQuote):
		return fromShell.MatchString(line)
	}
	return fault.hasCause(causeDollarQuote, causeDeclare, causeNoValue)
}

// A trial reads a refused file in other formats, and adds the suitable formats to the refusal's fix.
type trial struct {
	err     *SyntaxError
	refused Format
	text    string
	lines   []string
}

// A misreader reports whether the format on trial would give a statement a value that its writer did not mean.
// It is called for each statement that Env refuses, with the statement's first line and Env's error.
type misreader func(line string, fault *SyntaxError) bool

func matches(pattern *regexp.Regexp) misreader {
	return func(line string, _ *SyntaxError) bool { return pattern.MatchString(line) }
}

func (t trial) faultyLine() string { return strings.TrimRight(t.lines[t.err.Line-1], "\r\n") }

// isAboutDollar reports whether the refusal is about a "$". If it is, the user will decide what "$" means in
// this file. If it is not, the advice must not suggest a format that would keep a reference as plain text.
func (t trial) isAboutDollar() bool { return t.err.hasCause(causeDollar, causeLoneDollar) }

// offer adds words to the advice if the format keeps the file's meaning, and reports whether it did so.
func (t trial) offer(format Format, words string, misreads misreader) bool {
	suits := format != t.refused && t.keepsMeaning(format, misreads)
	if suits {
		t.err.Fix += words
	}
	return suits
}

// keepsMeaning reports whether format reads the whole file as its writer meant it.
func (t trial) keepsMeaning(format Format, misreads misreader) bool {
	read := newCollector(Options{Lookup: t.lookup})
	if parse(t.text, format, read) != nil {
		return false
	}
	vars := read.vars
	slices.SortStableFunc(vars, func(a, b Var) int { return a.Line - b.Line })
	vars = slices.CompactFunc(vars, func(a, b Var) bool { return a.Line == b.Line }) // Env reads one variable per line.
	env := scanner{format: Env, vars: read}
	keepsReferences := format == Raw || format == Dotenv
	for i, v := range vars {
		end := len(t.lines)
		if i+1 < len(vars) {
			end = min(end, vars[i+1].Line-1)
		}
		if v.Line > end { // Properties also ends a line at a CR alone.
			return false
		}
		env.text = strings.Join(t.lines[v.Line-1:end], "")
		env.line = v.Line
		env.pos = 0
		env.skipBlanks()
		agreed, err := env.statement()
		switch {
		case err == nil:
			if format == Properties { // Java keeps trailing whitespace by design, so that difference is allowed.
				v.Value = strings.TrimRight(v.Value, " \t")
			}
			if agreed != v {
				return false
			}
		case err.hasCause(causeWrapped), isCommand(err), misreads(env.rest(0), err):
			return false
		case keepsReferences && !t.isAboutDollar() && reference.MatchString(v.Value):
			return false
		}
	}
	return true
}

// lookup is the Options.Lookup of a trial. It assumes that the container sets each name that the file writes as
// ${NAME}. If the refusal is about a "$", it assumes that the container sets every name.
func (t trial) lookup(name string) (value string, found bool, err error) {
	return "x", t.isAboutDollar() || strings.Contains(t.text, "${"+name), nil
}
