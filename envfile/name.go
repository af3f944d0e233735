package envfile

import "errors"

const fixName = `a name is printable ASCII without "=", and does not start with "-"`

// CheckName reports why name cannot be a variable's name. Every format applies it, and some are
// stricter. The error does not hold the name.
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

// nameLen returns the length of the POSIX name that s starts with. With dotted, "." and "-" are
// allowed after the first character.
func nameLen(s string, dotted bool) int {
	if s == "" || isDigit(s[0]) || !isWord(s[0]) {
		return 0
	}
	if dotted {
		return span(s, digits|1<<'.'|1<<'-', wordHigh)
	}
	return span(s, digits, wordHigh)
}
