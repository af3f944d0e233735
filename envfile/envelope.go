package envfile

import "strings"

// This file recognises the JSON that Vault and Kubernetes put around a secret, so that a refusal can
// give the select that suits this very file. The pointers are constants, and hold no text of the file.

// envelopeFix returns the options that read the secret inside the document. It returns "" if the
// document has no known shape, or if Select leads into that secret already.
func (r *jsonReader) envelopeFix() string {
	root := jsonCursor{text: r.text}
	data, found := root.find("data", '{')
	if !found {
		return ""
	}
	_, besideMetadata := root.find("metadata", '{')
	_, holdsData := data.find("data", '{')
	pointer, more := "/data", ""
	switch kind, hasKind := root.find("kind", '"'); {
	case hasKind && kind.rawString() == "Secret":
		more = " and decode: base64"
	case holdsData && !besideMetadata: // Vault's whole answer for KV 2. A template's .Data is one level down.
		pointer = "/data/data"
	}
	if r.vars.Select == pointer || r.selected && strings.HasPrefix(r.vars.Select, pointer+"/") {
		return ""
	}
	return "if the file is the envelope around a secret, set select: " + pointer + more
}

// afterEnvelopeFix puts the envelope's fix before another. Without an envelope it returns the other unchanged.
func (r *jsonReader) afterEnvelopeFix(fix string) string {
	if envelope := r.envelopeFix(); envelope != "" {
		return envelope + "; otherwise " + fix
	}
	return fix
}

// find returns a cursor at the value of a member of the object that comes next. first is the first byte
// that this value must have.
func (c jsonCursor) find(name string, first byte) (value jsonCursor, found bool) {
	if c.next() != '{' {
		return c, false
	}
	for c.pos++; c.more(); c.skipValue() {
		if key, _ := c.key(); key == name {
			found = c.next() == first
			return c, found
		}
	}
	return c, false
}
