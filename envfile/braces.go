package envfile

// A braceState follows the unquoted characters of a word, to find {a,b} and {1..3}. bash expands
// them in the arguments of export, and other shells do not.
type braceState struct {
	open, list bool
	last       byte
}

// closes takes the next character, and reports that it ends such an expression.
func (b *braceState) closes(c byte) bool {
	b.list = b.list || b.open && (c == ',' || c == '.' && b.last == '.')
	b.open = b.open || c == '{'
	b.last = c
	return b.list && c == '}'
}

// braceExpansion returns the offset at which a brace expression ends in unquoted text, or -1.
func braceExpansion(text string) int {
	var braces braceState
	for i := range len(text) {
		if braces.closes(text[i]) {
			return i
		}
	}
	return -1
}
