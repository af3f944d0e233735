// Package source turns the files that an annotation names into variables. It knows nothing about the container
// that gets them. A [Loader] does the whole job. The check and convert commands share [Parse] and [Rename] with
// it, so that they read a file in the same way as the plugin.
package source

import (
	"context"
	"maps"
	"path"
	"slices"
	"time"

	"github.com/nri-envfile/nri-envfile/envfile"
	"github.com/nri-envfile/nri-envfile/internal/rules/fault"
)

// A List is the sources of one container. Later entries win over earlier ones, and Env over EnvFrom.
type List struct {
	EnvFrom []FileEnvSource
	Env     []FileKeySelector
}

// A FileEnvSource sets every variable of a file.
type FileEnvSource struct {
	File
	Rename
	Optional bool
}

// A FileKeySelector sets one key of a file, under any name.
type FileKeySelector struct {
	File
	Name, Key string
	Optional  bool
}

// A File is a file or directory in one of the pod's volumes, and how to read it.
type File struct {
	Volume string // a DNS label
	Path   string // clean, relative and without ".."; "." is the volume itself
	Options
}

// String returns VOLUME/PATH, short enough for a message.
func (f File) String() string { return fault.Clip(path.Join(f.Volume, f.Path)) }

// Files lists the distinct files, in the order of their first use.
func (l List) Files() []File {
	var files []File
	add := func(f File) {
		if !slices.Contains(files, f) {
			files = append(files, f)
		}
	}
	for _, from := range l.EnvFrom {
		add(from.File)
	}
	for _, selector := range l.Env {
		add(selector.File)
	}
	return files
}

// Queries lists what is read to load the list.
func (l List) Queries() (queries []Query) {
	for _, file := range l.Files() {
		queries = append(queries, Query{file.Volume, file.Path, l.needs(file).onlyKeys()})
	}
	return queries
}

// Snapshot calls use with a loader that sees all files as they were at one moment, so old and new files are never
// mixed. If a writer interferes, Snapshot may call use again. With trace, each set has [Set.Shadows]. changed is
// when the newest source was changed, or zero if all sources are missing.
func Snapshot(ctx context.Context, volumes Volumes, trace bool, use func(*Loader) error) (changed time.Time, err error) {
	return volumes.Snapshot(ctx, func(reader Reader) error { return use(&Loader{reader: reader, trace: trace}) })
}

// A Loader reads the lists of one container, which share the limit on the bytes read.
type Loader struct {
	reader    Reader
	trace     bool
	bytesRead int
}

// Load returns the variables of a list. lookup is called for each name that a compose file refers to and that no
// earlier source defines. The error is a [*fault.Error], or the error of ctx.
func (l *Loader) Load(ctx context.Context, list List, lookup Lookup) (*Set, error) {
	set := NewSet(l.trace)
	loader := &listLoader{Loader: l, list: list, outer: lookup, files: map[File]*parsedFile{}, set: set}
	return set, loader.collect(ctx)
}

// A listLoader reads and parses each file of one list once, where the list first names it.
type listLoader struct {
	*Loader
	list  List
	outer Lookup
	files map[File]*parsedFile
	set   *Set
}

// isMissing reports whether err is one of the faults that are ignored for an optional source.
func isMissing(err error) bool {
	reason := fault.From(err).Reason
	return reason == fault.FileNotFound || reason == fault.FileEmpty || reason == fault.KeyNotFound
}

// A parsedFile holds what the list needs of one file.
type parsedFile struct {
	required, renamed bool
	usesLeft          int                     // the items of envFrom that have yet to call takeVars
	vars              []envfile.Var           // all the file's variables; kept until usesLeft is 0
	keys              map[string]*envfile.Var // the keys that env selects; nil for a key that the file lacks
}

// needs returns a parsedFile that says how the list uses a file. It does not read the file.
func (l List) needs(file File) *parsedFile {
	f := &parsedFile{keys: map[string]*envfile.Var{}}
	for _, from := range l.EnvFrom {
		if from.File == file {
			f.usesLeft++
			f.required = f.required || !from.Optional
			f.renamed = f.renamed || from.Rename != Rename{}
		}
	}
	for _, selector := range l.Env {
		if selector.File == file {
			f.keys[selector.Key] = nil
			f.required = f.required || !selector.Optional
		}
	}
	return f
}

// onlyKeys returns the keys to read, or nil if the whole file is needed.
func (f *parsedFile) onlyKeys() []string {
	if f.usesLeft > 0 {
		return nil
	}
	return slices.Sorted(maps.Keys(f.keys))
}

// takeVars returns all the variables, and frees them once no later item needs them.
func (f *parsedFile) takeVars() []envfile.Var {
	vars := f.vars
	f.usesLeft--
	if f.usesLeft == 0 {
		f.vars = nil
	}
	return vars
}

// load returns a parsed file, and reads it if this is its first use. An optional file that is missing or empty has
// no variables.
func (l *listLoader) load(ctx context.Context, file *File) (*parsedFile, error) {
	if f := l.files[*file]; f != nil {
		return f, ctx.Err()
	}
	f := l.list.needs(*file)
	vars, err := l.read(ctx, file, f)
	if err != nil && (f.required || !isMissing(err)) {
		return nil, err
	}
	if f.usesLeft > 0 {
		f.vars = vars
	}
	for _, v := range vars {
		if _, wanted := f.keys[v.Name]; wanted {
			f.keys[v.Name] = new(v)
		}
	}
	l.files[*file] = f
	return f, ctx.Err()
}

func (l *listLoader) read(ctx context.Context, file *File, f *parsedFile) ([]envfile.Var, error) {
	parser := l.parser(file, f.onlyKeys())
	parser.AnyName = f.renamed
	content, err := l.reader.Read(ctx, Query{file.Volume, file.Path, parser.Keys})
	l.bytesRead += content.size()
	switch {
	case f.required && fault.Is(err, fault.FileNotFound):
		return nil, l.inOtherVolumes(ctx, file, l.fileNotFound(ctx, file, err))
	case f.required && err == nil && content.Empty():
		return nil, l.inOtherVolumes(ctx, file, Empty(file.String()))
	case err != nil:
		return nil, err
	case l.bytesRead > maxTotalBytes:
		return nil, fault.New(fault.TooLarge,
			"%s: over the limit of %d MiB read for a container; name fewer or smaller files",
			file, maxTotalBytes>>20)
	}
	return Parse(file.String(), content, parser)
}

func (l *listLoader) parser(file *File, keys []string) envfile.Options {
	parser := file.Parser()
	parser.Name = path.Base(file.Path)
	parser.Keys = keys
	parser.MaxVars = MaxVars
	parser.Lookup = func(name string) (string, bool, error) { return l.lookup(file, name) }
	return parser
}

// lookup finds what a compose file refers to: first in the earlier sources, then by the caller's Lookup.
func (l *listLoader) lookup(file *File, name string) (value string, found bool, err error) {
	if v := l.set.Find(name); v != nil {
		return v.Value, true, nil
	}
	if value, found, err = l.outer(name); err != nil {
		err = fault.New(fault.From(err).Reason, "%s: %s", file, fault.From(err).Detail)
	}
	return value, found, err
}

// A Lookup returns the value of a name that a compose file refers to but does not define.
type Lookup func(name string) (value string, found bool, err error)

// LookupIn returns a Lookup that searches a container's NAME=value entries. The last entry of a name wins. An
// index could take megabytes, so each call searches the whole list, and the total work is limited. Use each Lookup
// for one container only.
func LookupIn(env []string) Lookup {
	const maxSearched = 8_000_000
	searched := 0
	return func(name string) (string, bool, error) {
		searched += len(env)
		if searched > maxSearched {
			return "", false, fault.New(fault.TooLarge,
				"too many references to look up among the container's %d variables; define the names in the file",
				len(env))
		}
		for _, entry := range slices.Backward(env) {
			if len(entry) > len(name) && entry[len(name)] == '=' && entry[:len(name)] == name {
				return entry[len(name)+len("="):], true, nil
			}
		}
		return "", false, nil
	}
}
