package spec

import (
	"errors"
	"strings"
	"unicode"

	"github.com/nri-envfile/nri-envfile/envfile"
)

// isShort tells the forms apart. The long form is a mapping of known fields, so it never starts
// with VOLUME/. The chart's validating policy relies on the same test.
func isShort(value string) bool {
	volume, _, found := strings.Cut(strings.TrimSpace(value), "/")
	return found && isLabel(volume) || !strings.ContainsAny(value, ":{")
}

// parseShort reads VOLUME/PATH, or several with commas.
func parseShort(value string) (*Spec, error) {
	s := &Spec{OnConflict: Override}
	for item := range strings.SplitSeq(value, ",") {
		item = strings.TrimSpace(item)
		volume, name, found := strings.Cut(item, "/")
		switch {
		case item == "":
			return nil, errors.New("the value or an item of its list is empty; write VOLUME/PATH")
		case !found || volume == "":
			return nil, errors.New("not VOLUME/PATH; write the volume's name, not its mount path, and VOLUME/. for all its files")
		case strings.ContainsFunc(item, unicode.IsSpace):
			return nil, errors.New("a blank inside VOLUME/PATH; separate files with commas, and use the long form for such a path")
		case name == "":
			name = "."
		}
		file, err := newFile(volume, name, envfile.Auto)
		if err != nil {
			return nil, err
		}
		s.EnvFrom = append(s.EnvFrom, FileEnvSource{File: file})
	}
	return s, nil
}
