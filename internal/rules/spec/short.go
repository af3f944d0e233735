package spec

import (
	"errors"
	"strings"
	"unicode"

	"github.com/nri-envfile/nri-envfile/envfile"
	"github.com/nri-envfile/nri-envfile/internal/rules/source"
)

// isShort reports whether a value has the short form. The long form is a mapping of known fields, so it never
// starts with VOLUME/. The chart's validating policy relies on the same test.
func isShort(value string) bool {
	volume, _, found := strings.Cut(strings.TrimSpace(value), "/")
	return found && isLabel(volume) || !strings.ContainsAny(value, ":{")
}

// parseShort reads VOLUME/PATH, or several with commas.
func parseShort(value string) (*Spec, error) {
	s := &Spec{Precedence: KubernetesPrecedence, OnConflict: Override}
	for item := range strings.SplitSeq(value, ",") {
		file, err := parseItem(strings.TrimSpace(item), "separate files with commas, and use the long form for such a path")
		if err != nil {
			return nil, err
		}
		s.EnvFrom = append(s.EnvFrom, source.FileEnvSource{File: file})
	}
	return s, nil
}

// parseItem reads one VOLUME/PATH. advice ends the error for an item that contains whitespace.
func parseItem(item, advice string) (File, error) {
	volume, name, found := strings.Cut(item, "/")
	switch {
	case item == "":
		return File{}, errors.New("the value or an item of its list is empty; write VOLUME/PATH")
	case !found || volume == "":
		return File{}, errors.New("not VOLUME/PATH; write the volume's name, not its mount path, and VOLUME/. for all its files")
	case strings.ContainsFunc(item, unicode.IsSpace):
		return File{}, errors.New("whitespace inside VOLUME/PATH; " + advice)
	case name == "":
		name = "."
	}
	return newFile(volume, name, source.Options{Format: envfile.Auto})
}
