package envfile

import "strings"

// statement reads one assignment, up to a comment or the end of its last line. It returns a Var
// without a name for a statement that sets nothing.
func (s *scanner) statement() (v Var, err *SyntaxError) {
	v.Line = s.line
	if s.format == Kubernetes || s.format == Raw {
		v.Name, err = s.freeName()
	} else {
		v.Name, err = s.identifier()
	}
	if err != nil || v.Name == "" {
		return Var{}, err
	}
	spaced := isBlank(s.text[s.pos-1])
	s.pos++ // the "="
	s.valueStart = s.pos
	switch s.format {
	case Raw:
		v.Value = s.rest(s.pos)
		s.pos += len(v.Value)
	case Kubernetes:
		v.Value, err = s.kubernetesValue()
	case Shell:
		v.Value, err = s.shellValue()
	default:
		v.Value, err = s.envValue(spaced)
	}
	return v, err
}

// identifier reads `[export ]NAME` and stops at the "=". It returns "" for the shell's export of a
// name without a value.
func (s *scanner) identifier() (string, *SyntaxError) {
	shell := s.format == Shell
	s.exported = s.keyword("export") || shell && s.declaration()
	from := s.pos
	s.pos += nameLen(s.text[from:], !shell)
	name := s.text[from:s.pos]
	if name == "" {
		return "", s.notAssignment()
	}
	spaced := s.skipBlanks()
	switch {
	case s.peek() == '=' && shell && spaced:
		return "", s.refuse(from+len(name), `a blank before "=" makes this a command`, "remove it or set format: env")
	case s.peek() == '=':
		return name, nil
	case shell && s.exported && (s.atEOL() || spaced && s.peek() == '#'):
		return "", nil
	}
	return "", s.notAssignment()
}

// keyword passes word and the blanks after it, unless word is the name being assigned.
func (s *scanner) keyword(word string) bool {
	if s.peek() != word[0] || !strings.HasPrefix(s.text[s.pos:], word) {
		return false
	}
	from := s.pos
	s.pos += len(word)
	if !s.skipBlanks() || s.peek() == '=' {
		s.pos = from
		return false
	}
	return true
}

// declaration passes bash's spellings of an export. Other attributes change the value.
func (s *scanner) declaration() bool {
	from := s.pos
	if s.keyword("declare") && (s.keyword("-x") || s.keyword("-rx")) {
		return true
	}
	s.pos = from
	return false
}

// freeName reads a name that is all the text before the "=", and stops there.
func (s *scanner) freeName() (string, *SyntaxError) {
	line := s.rest(s.pos)
	name, _, found := strings.Cut(line, "=")
	if !found || CheckName(name) != nil {
		return "", s.notAssignment()
	}
	if blank := strings.IndexByte(name, ' '); blank >= 0 {
		if s.format == Raw || strings.HasSuffix(name, " ") || wrongFile(line) != nil || strings.HasPrefix(name, "export ") {
			s.pos += blank
			return "", s.notAssignment()
		}
	}
	s.pos += len(name)
	return name, nil
}

// kubernetesValue reads `'literal'`. The kubelet also takes a blank for an empty value.
func (s *scanner) kubernetesValue() (string, *SyntaxError) {
	if s.peek() != '\'' {
		if s.skipBlanks() && (s.atEOL() || s.peek() == '#') {
			return "", nil
		}
		return "", s.refuse(s.valueStart, `format kubernetes needs a single quote right after "="`, "write NAME='value' or set format: env")
	}
	value, err := s.singleQuoted()
	if err != nil {
		return "", err
	}
	return value, s.afterQuote("this format has no way to write an apostrophe: set format: shell or json")
}
