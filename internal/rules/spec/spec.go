// Package spec reads the pod annotations that say which files a container gets. It uses these terms:
//
// A stand-in is a file that replaces a Secret. A placeholder is a dummy value in a Secret, which a file must
// replace. The guard is a volume mount at an impossible path, which stops a container from starting unless the
// plugin removes the mount. The mark is a container annotation that shows that the container got its variables.
//
// An annotation's value has the short form, a list of VOLUME/PATH, or the long form, which is YAML or JSON.
package spec

import (
	"errors"
	"fmt"
	"path"
	"slices"
	"strings"
	"unicode"

	"github.com/nri-envfile/nri-envfile/envfile"
	"github.com/nri-envfile/nri-envfile/internal/rules/fault"
	"github.com/nri-envfile/nri-envfile/internal/rules/source"
)

const (
	maxBytes   = 64 << 10
	maxSources = 32
)

// A Spec is what the annotations ask for one container.
type Spec struct {
	StandIns    []StandIn // those whose Secrets the container refers to; they apply first
	source.List           // the sources in the container's own annotation; empty if it has none
	Precedence  Precedence
	OnConflict  OnConflict
	Expand      bool // replace $(NAME) in the container's arguments and other variables
	OnChange    OnChange
}

// Precedence says how the files' variables rank against the container's own variables.
type Precedence string

// The choices of Precedence.
const (
	KubernetesPrecedence Precedence = "kubernetes" // the files rank as Secrets would; the default
	FilePrecedence       Precedence = "file"       // the files win, unless OnConflict says otherwise
)

// OnConflict says what happens to a name that the container has already, with another value.
type OnConflict string

// The choices of OnConflict.
const (
	Override OnConflict = "override"
	Keep     OnConflict = "keep"
	Fail     OnConflict = "fail"
)

// OnChange says what happens when a running container's files change so that they give different variables. The
// zero value ignores the change.
type OnChange string

// The choices of OnChange.
const (
	OnChangeIgnore  OnChange = ""
	OnChangeWarn    OnChange = "warn"
	OnChangeRestart OnChange = "restart" // warn, and have the restarter roll the workload
)

// stronger returns the stronger of two choices. Restart is stronger than warn, and warn is stronger than ignore.
func (o OnChange) stronger(other OnChange) OnChange {
	if o == OnChangeIgnore || other == OnChangeRestart {
		return other
	}
	return o
}

// Files lists the distinct files of the stand-ins and of the container's own annotation.
func (s *Spec) Files() (files []File) {
	for _, list := range s.lists() {
		for _, file := range list.Files() {
			if !slices.Contains(files, file) {
				files = append(files, file)
			}
		}
	}
	return files
}

// HasCompose reports whether any file has the format compose, which may refer to the container's variables.
func (s *Spec) HasCompose() bool {
	return slices.ContainsFunc(s.Files(), func(file File) bool { return file.Format == envfile.Compose })
}

// Queries lists what is read for the stand-ins and for the container's own annotation.
func (s *Spec) Queries() (queries []source.Query) {
	for _, list := range s.lists() {
		queries = append(queries, list.Queries()...)
	}
	return queries
}

func (s *Spec) lists() (lists []source.List) {
	for _, standIn := range s.StandIns {
		lists = append(lists, standIn.List)
	}
	return append(lists, s.List)
}

// Secrets lists the Secrets of the stand-ins.
func (s *Spec) Secrets() (secrets []string) {
	for _, standIn := range s.StandIns {
		secrets = append(secrets, standIn.Secret)
	}
	return secrets
}

// Places lists the VOLUME/PATH of each file, for messages.
func (s *Spec) Places() (places []string) {
	for _, file := range s.Files() {
		places = append(places, file.String())
	}
	return places
}

// countSources counts the entries of EnvFrom, and the distinct files that only Env names. It runs before the limit
// has been checked, on up to ten thousand files, so it cannot use Files, which takes quadratic time.
func (s *Spec) countSources() int {
	onlyInEnv := map[File]bool{}
	for _, selector := range s.Env {
		onlyInEnv[selector.File] = true
	}
	for _, from := range s.EnvFrom {
		delete(onlyInEnv, from.File)
	}
	return len(s.EnvFrom) + len(onlyInEnv)
}

// Parse reads the value of an annotation, in the short or the long form. The error is a [*fault.Error].
func Parse(key, value string) (*Spec, error) {
	if len(value) > maxBytes {
		return nil, annotationFault(fault.TooLarge, key, fmt.Sprintf(
			"the annotation is over the limit of %d KiB; use envFrom in place of many keys",
			maxBytes>>10))
	}
	parse := parseLong
	if isShort(value) {
		parse = parseShort
	} else if _, isStandIn := StandsInFor(key); isStandIn {
		parse = parseLongStandIn
	}
	s, err := parse(value)
	if err != nil {
		return nil, annotationFault(fault.InvalidAnnotation, key, err.Error())
	}
	if len(s.EnvFrom)+len(s.Env) > maxSources && s.countSources() > maxSources {
		return nil, tooManySources(key)
	}
	return s, nil
}

func tooManySources(key string) error {
	return annotationFault(fault.TooLarge, key, fmt.Sprintf("over the limit of %d sources; merge some of the files", maxSources))
}

// annotationFault returns a fault that also says that an edit needs a new pod. Users cannot guess that the runtime
// never sees an edit to the annotations of an existing pod.
func annotationFault(reason fault.Reason, place, detail string) error {
	return fault.New(reason, "%s: %s (an edit needs a new pod)", fault.Clip(place), detail)
}

const maxNameBytes = 255

// A File is a file or directory in one of the pod's volumes, and how to read it.
type File = source.File

func newFile(volume, name string, options source.Options) (File, error) {
	elements := strings.Split(name, "/")
	switch {
	case !isLabel(volume):
		return File{}, fmt.Errorf("%q is not a volume's name; use one from the pod's volumes", fault.Clip(volume))
	case name == "":
		return File{}, errors.New(`the path is empty; write "." for the whole volume`)
	case path.IsAbs(name) || slices.Contains(elements, ".."):
		return File{}, errors.New(`the path is absolute or holds ".."; write it from the root of the volume`)
	case strings.ContainsFunc(name, unicode.IsControl):
		return File{}, errors.New("the path holds a line break or another control character; remove it")
	case slices.ContainsFunc(elements, func(element string) bool { return len(element) > maxNameBytes }):
		return File{}, fmt.Errorf("a name in the path is too long for a file name; shorten it to %d bytes", maxNameBytes)
	}
	return File{Volume: volume, Path: path.Clean(name), Options: options}, options.Parser().Validate()
}

// isLabel reports whether s can name a container or a volume.
func isLabel(s string) bool {
	if s == "" || len(s) > 63 {
		return false
	}
	if s[0] == '-' || s[len(s)-1] == '-' {
		return false
	}
	return strings.Trim(s, "abcdefghijklmnopqrstuvwxyz0123456789-") == ""
}
