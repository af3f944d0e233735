package envfile

import "strings"

// This file recognises an envelope: the JSON that Vault and Kubernetes put around a secret. A refusal can
// then suggest the right select for the file. The suggested pointers are constants, never text from the file.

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
	pointer := "/data"
	more := ""
	switch kind, hasKind := root.find("kind", '"'); {
	case hasKind && kind.rawString() == "Secret":
		more = " and decode: base64"
	case holdsData && !besideMetadata:
		// This is Vault's whole response for KV 2. A template's .Data is one level further down, where data is
		// beside metadata.
		pointer = "/data/data"
	}
	if r.vars.Select == pointer || r.selected && strings.HasPrefix(r.vars.Select, pointer+"/") {
		return ""
	}
	return "if the file is the envelope around a secret, set select: " + pointer + more
}

// afterEnvelopeFix returns fix, preceded by the result of envelopeFix if that is not empty.
func (r *jsonReader) afterEnvelopeFix(fix string) string {
	if envelope := r.envelopeFix(); envelope != "" {
		return envelope + "; otherwise " + fix
	}
	return fix
}

// find looks for the member called name in the object that comes next, and returns a cursor at its value.
// The member counts as found only if its value starts with the byte first.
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
