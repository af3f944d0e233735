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

	// Compose keeps a backslash outside quotes, and both of a pair inside single quotes.
	likeCompose = regexp.MustCompile("`" + `|='.*\\'|\$\{`)
	notCompose  = regexp.MustCompile(reBare + `\\|^[^=]*:|=\$'|='.*\\\\`)

	// A shell would remove any quote or backslash, so only what export -p and printf %q write will do.
	likeShell = regexp.MustCompile(`\\|\$'|^\s*declare |^\s*export \w+\s*(#|$)`)
	fromShell = regexp.MustCompile(`^\s*(declare |(export +)?\w+=(('[^']*'|\\')*\$'|([\w+,./:=@%#~-]|[^\x00-\x7f]|\\[^\w./:=@+-])*$))`)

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
	if len(text) > maxAdvised {
		return
	}
	adviseLineFormats(err, text, refused)
	switch err.Cause {
	case causeNoEquals, causeName, causeToken, causeNotJSON, causeNotDownward:
		if oneValueFile.MatchString(text) && findMark(text) == nil {
			err.Fix += "; if the file is one value, set format: value"
		}
	}
}

func adviseLineFormats(err *SyntaxError, text string, refused Format) {
	folded, _ := foldCRLF(text)
	t := trial{text: text, lines: strings.SplitAfter(folded, "\n"), aboutDollar: strings.HasPrefix(err.Cause, causeDollar)}
	line := t.lines[err.Line-1]
	offer := func(format Format, words string, misreads func(line string) bool) bool {
		ok := format != refused && t.keepsMeaning(format, misreads)
		if ok {
			err.Fix += words
		}
		return ok
	}
	if offer(Env, "; format: env reads the file as it is", func(string) bool { return true }) {
		return
	}
	raw := strings.HasSuffix(err.Fix, fixSingleQuote) && offer(Raw, " or set format: raw to keep it", notRaw.MatchString)
	if !raw || !t.aboutDollar {
		offer(Dotenv, `, or set format: dotenv to keep "$" and backticks and to read escapes such as \n`, notDotenv.MatchString)
	}
	switch {
	case t.aboutDollar && firstReference.MatchString(line):
		offer(Compose, ", or set format: compose to expand the reference", notCompose.MatchString)
	case t.aboutDollar && strings.Contains(line, "$$"):
		offer(Compose, `, or set format: compose to read "$$" as one`, notCompose.MatchString)
	case likeCompose.MatchString(line):
		offer(Compose, ", or set format: compose to read it as Docker Compose does", notCompose.MatchString)
	}
	if likeShell.MatchString(line) {
		offer(Shell, "; if a shell wrote the file, set format: shell", func(line string) bool { return !fromShell.MatchString(line) })
	}
	if propertiesFile.MatchString(text) {
		offer(Properties, "; for a Java properties file, set format: properties", notProperties.MatchString)
	}
	if downwardAPIFile.MatchString(text) {
		offer(DownwardAPI, "; for a pod's labels or annotations, set format: downwardAPI", func(string) bool { return false })
	}
}

// A trial reads a refused file in other formats.
type trial struct {
	text  string
	lines []string
	// aboutDollar says that the refusal is about a "$", so its reader will choose what that means.
	// Otherwise no format may be named that would keep a reference as text.
	aboutDollar bool
}

// keepsMeaning reports whether format reads the whole file as its writer meant it. misreads is asked
// about the first line of each statement that Env refuses.
func (t trial) keepsMeaning(format Format, misreads func(line string) bool) bool {
	read := newCollector(Options{Lookup: t.lookup})
	if parse(t.text, format, read) != nil {
		return false
	}
	vars := read.vars
	slices.SortFunc(vars, func(a, b Var) int { return a.Line - b.Line })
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
		case err.Cause == causeWrapped, misreads(env.rest(0)):
			return false
		case (format == Raw || format == Dotenv) && !t.aboutDollar && reference.MatchString(v.Value):
			return false
		}
	}
	return true
}

// lookup supposes that the container sets whatever is surely a reference.
func (t trial) lookup(name string) (value string, found bool, err error) {
	return "x", t.aboutDollar || strings.Contains(t.text, "${"+name), nil
}
