package envfile

import "strings"

// A File is one entry of a directory.
type File struct {
	Name string
	Data []byte
}

// ParseDir returns a variable for each file, in the order given: the file's name, and its text less
// one final newline. Names that start with a dot are skipped. As in the other formats, a byte order
// mark is dropped, and a file whose every line ends in CRLF reads as if with LF.
//
// The error is a [*SyntaxError].
func ParseDir(files []File) ([]Var, error) {
	vars, size := newTable(len(files)), 0
	for _, file := range files {
		size += len(file.Data)
	}
	var all strings.Builder // one allocation for every value
	all.Grow(size)
	for _, file := range files {
		if strings.HasPrefix(file.Name, ".") {
			continue
		}
		if err := CheckName(file.Name); err != nil {
			return nil, &SyntaxError{Cause: "a file cannot be a variable: " + err.Error(), Fix: fixName + `; names that start with "." are skipped`}
		}
		all.Write(file.Data)
		text, err := decode(all.String()[all.Len()-len(file.Data):])
		if err != nil {
			err.Entry = file.Name
			return nil, err
		}
		if strings.HasSuffix(text, "\n") {
			text, _ = foldCRLF(text)
		}
		vars.set(Var{Name: file.Name, Value: strings.TrimSuffix(text, "\n")})
	}
	return vars.vars, nil
}
