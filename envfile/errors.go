package envfile

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"unicode/utf8"
)

// A [SyntaxError] wraps one of these errors if the input is refused for a reason other than its syntax.
// Test for them with [errors.Is].
var (
	ErrNotFound = errors.New("select finds nothing")
	ErrTooLarge = errors.New("over a limit")
)

// The causes and fixes that several refusals share, and the causes that advise looks for.
const (
	causeDollar          = `"$" would be expanded by a shell`
	causeLoneDollar      = `readers disagree about "$"`
	causeDollarQuote     = `$'…' is shell quoting`
	causeBacktick        = "a backtick would run a command in a shell"
	causeSubstitution    = `a shell would run what follows "$("`
	causeCommandLine     = "a command of cmd, PowerShell or a shell, which is never run"
	causeSecondWord      = "a second word, which a shell would not make a part of the value"
	causeAfterSemicolon  = `what follows the ";" is not an assignment, and commands are never run`
	causeOperator        = "a shell operator or array"
	causeTilde           = `a shell would expand "~"`
	causeSecond          = "a second statement on the line"
	causeSemicolon       = `readers disagree about whether a ";" ends the statement`
	causeBraces          = "bash would expand these braces on an export line"
	causeContinued       = "readers disagree about a backslash at the end of a line"
	causeBareBackslash   = "readers disagree about a backslash outside quotes"
	causeQuotedBackslash = "readers disagree about this backslash"
	causeEscape          = "this backslash is an escape to dotenv readers, but not to a shell"
	causeAfterQuote      = "text after the closing quote"
	causeDeclare         = `"declare -x", as bash's export -p prints`
	causeNoValue         = "an export without a value"
	causeNoEquals        = `the line has no "="`
	causeName            = "the name is not valid in this format"
	causeToken           = "the file looks like one base64 token, and not like NAME=value"
	causeWrapped         = "this line looks like the end of base64 that was wrapped"
	causeNotJSON         = "the file is not JSON"
	causeNotDownward     = "the value is not quoted as the kubelet quotes labels and annotations"

	fixSingleQuote = "single-quote the value"
	fixIfMeant     = "if it is a part of the value, " + fixSingleQuote
	fixCommand     = "nothing is run, so write the command's output in its place; if you mean the text itself, " + fixSingleQuote
	fixOperator    = "write one variable per line, or " + fixIfMeant
	fixSecond      = "write one variable per line; if it is all one value, " + fixSingleQuote
	fixBinary      = "write binary values as base64"
	fixName        = `a name is printable ASCII without "=", and does not start with "-"`
	fixRename      = fixName + `, so set uppercase: true or select the keys that are needed`
)

// A SyntaxError says where and why input was refused. No field contains a value or any text of a
// malformed line, so it is safe to log. The wording of Cause and Fix may change.
type SyntaxError struct {
	// Entry names the refused file in a directory. It is empty unless that name is a valid variable name.
	Entry string
	// Line and Column count from 1, and Column counts characters. An error on a later line of a multi-line
	// value is reported where the value starts. Both are 0 if the error is about a directory's file as a whole.
	Line, Column int
	Cause        string // what is wrong
	Fix          string // the quoting or option that would work
	// Err is [ErrNotFound], [ErrTooLarge], the error of [Options.Lookup], or nil.
	Err error
}

// Error returns "line:column: cause; fix", after the entry's name if there is one.
func (e *SyntaxError) Error() string {
	return strings.TrimLeft(e.In(""), "/: ")
}

// Unwrap returns e.Err.
func (e *SyntaxError) Unwrap() error { return e.Err }

// In returns "path:line:column: cause; fix", for input that was read from path.
func (e *SyntaxError) In(path string) string {
	if e.Entry != "" {
		path = strings.TrimSuffix(path, "/") + "/" + e.Entry
	}
	if e.Line > 0 {
		path = fmt.Sprintf("%s:%d:%d", path, e.Line, e.Column)
	}
	return path + ": " + e.Cause + "; " + e.Fix
}

// hasCause reports whether e has one of the causes. It compares prefixes, because the scanner may append a
// position to a cause.
func (e *SyntaxError) hasCause(causes ...string) bool {
	return slices.ContainsFunc(causes, func(cause string) bool { return strings.HasPrefix(e.Cause, cause) })
}

func (e *SyntaxError) wrapping(err error) *SyntaxError {
	e.Err = err
	return e
}

// refuse returns an error at a byte offset of text. The cause and the fix must never contain input.
func refuse(text string, offset int, cause, fix string) *SyntaxError {
	before := text[:offset]
	return &SyntaxError{
		Line:   strings.Count(before, "\n") + 1,
		Column: utf8.RuneCountInString(before[strings.LastIndexByte(before, '\n')+1:]) + 1,
		Cause:  cause,
		Fix:    fix,
	}
}

// refuseVar returns an error at the start of a variable's line, or at its file in a directory.
func refuseVar(v Var, cause, fix string) *SyntaxError {
	if v.Line == 0 {
		return &SyntaxError{Entry: entry(v.Name), Cause: cause, Fix: fix}
	}
	return &SyntaxError{Line: v.Line, Column: 1, Cause: cause, Fix: fix}
}

// entry returns a file's name if it is safe to show, and otherwise "".
func entry(name string) string {
	if CheckName(name) != nil {
		return ""
	}
	return name
}
