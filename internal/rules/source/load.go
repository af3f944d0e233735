// Package source turns the files that an annotation names into variables. It knows nothing of the
// container that gets them. [Load] does the whole job; check and convert share [Parse] and [Rename]
// with it, so that all read a file alike.
package source

import (
	"cmp"
	"context"
	"maps"
	"path"
	"slices"
	"time"

	"github.com/nri-envfile/nri-envfile/envfile"
	"github.com/nri-envfile/nri-envfile/internal/node/volume"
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

func (f File) request(keys []string, bytesLeft int) volume.Request {
	return volume.Request{Volume: f.Volume, Path: f.Path, Only: keys, BytesLeft: bytesLeft}
}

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

// Load reads the sources from one snapshot, so old and new files are never mixed. lookup gets the
// names that a compose file refers to and no source before it defines. The error is a
// [*fault.Error], or that of ctx.
func Load(ctx context.Context, list List, snapshot func() *volume.Snapshot, lookup Lookup) (*Set, error) {
	return loader{list: list, outer: lookup}.retry(ctx, snapshot)
}

// Trace is [Load], and also fills in [Set.Shadows], which can take megabytes.
func Trace(ctx context.Context, list List, snapshot func() *volume.Snapshot, lookup Lookup) (*Set, error) {
	return loader{list: list, outer: lookup, trace: true}.retry(ctx, snapshot)
}

// Fingerprint returns a hash that differs once a [Load] of the list could give another result. It
// reads no file's content. To miss no change, take it before the Load that it stands for. The error
// is that of ctx.
func Fingerprint(ctx context.Context, list List, snapshot func() *volume.Snapshot) (volume.Fingerprint, error) {
	var requests []volume.Request
	for _, file := range list.Files() {
		requests = append(requests, file.request(list.needs(file).onlyKeys(), volume.MaxTotalBytes))
	}
	s := snapshot()
	defer s.Close()
	return s.Fingerprint(ctx, requests)
}

// A loader reads and parses each file once, where the list first names it.
type loader struct {
	list  List
	outer Lookup
	trace bool

	snapshot  *volume.Snapshot
	files     map[File]*parsedFile
	bytesRead int
	set       *Set
}

// retry starts again if a writer changed the files while they were read. The node waits meanwhile,
// so it tries only a few times, and only if the attempts are quick.
func (l loader) retry(ctx context.Context, snapshot func() *volume.Snapshot) (*Set, error) {
	const maxAttempts, latestStart = 3, 30 * time.Millisecond
	began := time.Now()
	for attempt := 1; ; attempt++ {
		set, err := l.attempt(ctx, snapshot())
		if !volume.Changed(err) || attempt == maxAttempts || time.Since(began) > latestStart {
			return set, err
		}
	}
}

func (l loader) attempt(ctx context.Context, snapshot *volume.Snapshot) (*Set, error) {
	defer snapshot.Close()
	l.snapshot, l.files, l.set = snapshot, map[File]*parsedFile{}, &Set{}
	if l.trace {
		l.set.Shadows = map[string][]Origin{}
	}
	err := l.collect(ctx)
	// A file or key may only seem to be missing because a writer is at work, which Verify finds out.
	if err == nil || isMissing(err) {
		err = cmp.Or(snapshot.Verify(ctx), err)
	}
	if err != nil {
		return nil, err
	}
	l.set.Changed = snapshot.LastChange()
	return l.set, nil
}

// isMissing reports the faults that optional forgives.
func isMissing(err error) bool {
	reason := fault.From(err).Reason
	return reason == fault.FileNotFound || reason == fault.FileEmpty || reason == fault.KeyNotFound
}

// A parsedFile holds what the list needs of one file.
type parsedFile struct {
	required, renamed bool
	usesLeft          int                     // the items of envFrom that have yet to call takeVars
	vars              []envfile.Var           // all of the file's, until usesLeft is 0
	keys              map[string]*envfile.Var // those that env selects; nil for one that is absent
}

// needs returns how the list uses a file, which is not yet read.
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

// load returns a file, without variables if optional forgives it.
func (l *loader) load(ctx context.Context, file File) (*parsedFile, error) {
	if f := l.files[file]; f != nil {
		return f, ctx.Err()
	}
	f := l.list.needs(file)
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
	l.files[file] = f
	return f, ctx.Err()
}

func (l *loader) read(ctx context.Context, file File, f *parsedFile) ([]envfile.Var, error) {
	request := l.request(file, f.onlyKeys())
	request.Renamed = f.renamed
	content, err := l.snapshot.Read(ctx, file.request(request.Keys, volume.MaxTotalBytes-l.bytesRead))
	switch {
	case f.required && fault.Is(err, fault.FileNotFound):
		return nil, l.fileNotFound(ctx, file, err)
	case err != nil:
		return nil, err
	}
	l.bytesRead += content.Size()
	return Parse(file.String(), content, request)
}

// request says how to parse a file.
func (l *loader) request(file File, keys []string) Request {
	return Request{
		Options: file.Options, Name: path.Base(file.Path), Keys: keys, MaxVars: MaxVars,
		Lookup: func(name string) (string, bool, error) { return l.lookup(file, name) },
	}
}

// lookup finds what a compose file refers to: first in the earlier sources, then by the caller's Lookup.
func (l *loader) lookup(file File, name string) (value string, found bool, err error) {
	if v := l.set.Find(name); v != nil {
		return v.Value, true, nil
	}
	if value, found, err = l.outer(name); err != nil {
		err = fault.New(fault.From(err).Reason, "%s: %s", file, fault.From(err).Detail)
	}
	return value, found, err
}

// A Lookup gives a compose file the value of a name that it has not defined.
type Lookup func(name string) (value string, found bool, err error)

// LookupIn returns a Lookup in a container's NAME=value entries, where the last of a name counts.
// It is for one Load. Each call searches the list, since an index could take megabytes, and so the
// number of calls is limited.
func LookupIn(env []string) Lookup {
	const maxSearched = 8_000_000
	searched := 0
	return func(name string) (string, bool, error) {
		searched += len(env)
		if searched > maxSearched {
			return "", false, fault.New(fault.TooLarge, "too many references to look up among the container's %d variables; define the names in the file", len(env))
		}
		for _, entry := range slices.Backward(env) {
			if len(entry) > len(name) && entry[len(name)] == '=' && entry[:len(name)] == name {
				return entry[len(name)+len("="):], true, nil
			}
		}
		return "", false, nil
	}
}
