package envfile

import (
	"regexp"
	"slices"
	"strings"
)

// This file decides which other formats a refusal names. A format is named only if it reads the
// whole file and keeps what the writer meant, so each is tried on the file first.
//
// Env is the measure of what was meant, since it accepts only what all readers agree on. The other
// format must give the same value for each statement that Env accepts, and each statement that Env
// refuses must look like that format's.

// maxAdvised is the size of the largest file on which formats are tried: the node waits meanwhile.
const maxAdvised = 32 << 10

// Parts of the patterns below.
const (
	reBare      = `^[^=]*=\s*([^'"\s].*)?` // the start of a value without quotes
	reComment   = `\s#\s`
	reDrivePath = `[=\s"'][A-Za-z]:\\([^\\]|$)` // C:\new holds no escape
)

// Each pattern is matched against the first line of a statement, unless it says otherwise.
var (
	reference      = regexp.MustCompile(`\$[{A-Za-z_]`)
	firstReference = regexp.MustCompile(`^[^$]*\$[{A-Za-z_]`)

	notRaw    = regexp.MustCompile(reComment + `|^[^=]*=\s*\$?['"]|\bexport\b|^\s*[\w.-]*[^\w.=\s-]`)
	notDotenv = regexp.MustCompile(reBare + `\s#\S|=\$'|` + reDrivePath)

	// quotedEscape finds an escape such as \n in double quotes, anywhere in the file.
	quotedEscape = regexp.MustCompile(`="([^"\\]|\\.)*\\[nrtu!]`)

	// Compose keeps a backslash outside quotes, and both of a pair inside single quotes. It also keeps
	// the further words of an export line.
	likeCompose = regexp.MustCompile(`='.*\\'|\$\{`)
	notCompose  = regexp.MustCompile(reBare + `\\|^[^=]*:|=\$'|='.*\\\\|^\s*export\s[^=]*=([^'"#][^#]*)?([;&|<>]|\s+[^\s#])`)

	// fromShell matches what export -p and printf %q write. In any other line, a shell might remove a quote
	// or a backslash that belongs to the value.
	fromShell = regexp.MustCompile(`^\s*(export +)?\w+=(('[^']*'|\\')*\$'|([\w+,./:=@%#~-]|[^\x00-\x7f]|\\[^\w./:=@+-])*$)`)

	// wholeWords matches statements whose values are each quoted whole, or not at all. A quote in the middle
	// of a value is more likely one that a template has failed to escape.
	wholeWords = regexp.MustCompile(`^\s*(\w+(=("([^"\\]|\\.)*("|$)|\$?'([^']|'\\'')*('|$)|[^\s;"'\\]*))?([\s;]+|$))+(#.*|\\)?\s*$`)

	// Java reads any text at all, so the file must show a sign of being meant for it.
	propertiesFile = regexp.MustCompile(`(?m)^[ \t]*(!|[\w-]*[.\[][^\s=]*[ \t=:]|[\w-]+ *[=:] +\w|\w+/\w+=\w)|\\([:=#!u]|\r?$)`)
	notProperties  = regexp.MustCompile(reComment + `|` + reDrivePath +
		`|^[^=:]*[=:]\s*\$?("[^"]*|'[^']*|".*"|'([^']|'+[^'\s])*'+)\s*$` + // quotes around the value, which Java would keep
		`|(^|[^\\])(\\\\)*\\[^:=#! \\"',tnrfu]` + // a backslash that Java would drop
		`|^\s*([^\s\w.]|[^\s.=:]+(\s+[^\s=:]|\s*$))` + // no key, or words without a separator
		`|^\s+[^\s=]+:(\s|$)|^[^\s=]+:\s*($|[|>\[{&*~]|map\[)`) // YAML that is not flat, or a Go map

	downwardAPIFile = regexp.MustCompile(`(?m)^[\w.-]+/[\w.-]+="`)

	// A token, a URL or PEM. Prose and markup are more likely an error page, and quotes would stay in the value.
	oneValueFile = regexp.MustCompile(`^\s*([^\s"'<>]+\s*$|-----BEGIN )`)
)

// advise adds to the fix of a refusal each other format that would read text rightly.
func advise(err *SyntaxError, text string, refused Format) {
	if len(text) > maxAdvised || isCommand(err) || err.hasCause(causeTilde) { // No format expands "~" either.
		return
	}
	folded, _ := foldCRLF(text)
	t := trial{err: err, refused: refused, text: text, lines: strings.SplitAfter(folded, "\n")}
	if !t.offer(Env, "; format: env reads the file as it is", func(string, *SyntaxError) bool { return true }) {
		t.offerLineFormats()
	}
	if err.hasCause(causeNoEquals, causeName, causeToken, causeNotJSON, causeNotDownward) && oneValueFile.MatchString(text) && findMark(text) == nil {
		err.Fix += "; if the file is one value, set format: value"
	}
}

// isCommand reports the refusal of something that a shell would run. No format gives the command's
// output, and some would make its text the value.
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
		purpose = `to read "$$" as one`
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
		// This writer does not double its backslashes, so a pair may mean two. A shell would keep only one.
		return wholeWords.MatchString(line) && !strings.Contains(line, `\\`)
	case fault.hasCause(causeSecond, causeSemicolon, causeLoneDollar):
		return wholeWords.MatchString(line)
	case fault.hasCause(causeBareBackslash, causeAfterQuote):
		return fromShell.MatchString(line)
	}
	return fault.hasCause(causeDollarQuote, causeDeclare, causeNoValue)
}

// A trial reads a refused file in other formats, and adds those that suit it to the refusal.
type trial struct {
	err     *SyntaxError
	refused Format
	text    string
	lines   []string
}

// A misreader is asked about each statement that Env refuses, with its first line and Env's refusal. It
// reports whether some format would read that statement otherwise than its writer meant.
type misreader func(line string, fault *SyntaxError) bool

func matches(pattern *regexp.Regexp) misreader {
	return func(line string, _ *SyntaxError) bool { return pattern.MatchString(line) }
}

func (t trial) faultyLine() string { return strings.TrimRight(t.lines[t.err.Line-1], "\r\n") }

// isAboutDollar reports that the refusal is about a "$", so its reader will choose what that means.
// Otherwise no format may be named that would keep a reference as text.
func (t trial) isAboutDollar() bool { return t.err.hasCause(causeDollar, causeLoneDollar) }

// offer adds words to the advice, if the format keeps the file's meaning.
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
	vars = slices.CompactFunc(vars, func(a, b Var) bool { return a.Line == b.Line }) // Env reads one variable a line.
	env := scanner{format: Env, vars: read}
	for i, v := range vars {
		end := len(t.lines)
		if i+1 < len(vars) {
			end = min(end, vars[i+1].Line-1)
		}
		if v.Line > end { // Properties also ends a line at a CR alone.
			return false
		}
		env.text, env.line, env.pos = strings.Join(t.lines[v.Line-1:end], ""), v.Line, 0
		env.skipBlanks()
		agreed, err := env.statement()
		switch {
		case err == nil:
			if format == Properties { // It is Java's rule that these count.
				v.Value = strings.TrimRight(v.Value, " \t")
			}
			if agreed != v {
				return false
			}
		case err.hasCause(causeWrapped), isCommand(err), misreads(env.rest(0), err):
			return false
		case (format == Raw || format == Dotenv) && !t.isAboutDollar() && reference.MatchString(v.Value):
			return false
		}
	}
	return true
}

// lookup supposes that the container sets whatever is surely a reference.
func (t trial) lookup(name string) (value string, found bool, err error) {
	return "x", t.isAboutDollar() || strings.Contains(t.text, "${"+name), nil
}
