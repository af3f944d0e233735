package source

import (
	"context"
	"fmt"
	"path"
	"slices"
	"strings"

	"github.com/nri-envfile/nri-envfile/internal/rules/fault"
)

// The functions here run only after a load has failed, so they add no cost to a load that succeeds.

// fileNotFound extends a FileNotFound fault with the name that may have been meant.
func (l *listLoader) fileNotFound(ctx context.Context, file *File, err error) error {
	missing, others := l.reader.Neighbours(ctx, file.Volume, file.Path)
	return fault.New(fault.FileNotFound, "%s%s", fault.From(err).Detail, didYouMean(missing, others))
}

// inOtherVolumes extends the fault for a missing source with the other volumes that have its path. For example,
// Vault's injector puts a secret that has its own mount path into a volume named vault-secrets-custom-0.
func (l *listLoader) inOtherVolumes(ctx context.Context, file *File, err error) error {
	const maxSuggested = 3
	others := slices.DeleteFunc(l.reader.VolumesWith(ctx, file.Path), func(volume string) bool {
		// Every volume has the path ".". For that path, suggest only volumes whose names start with the name asked
		// for.
		return volume == file.Volume || file.Path == "." && !strings.HasPrefix(volume, file.Volume)
	})
	if len(others) == 0 {
		return err
	}
	refusal := fault.From(err)
	return fault.New(refusal.Reason, "%s (did you mean the volume %s, which has this path?)",
		refusal.Detail, strings.Join(others[:min(len(others), maxSuggested)], " or "))
}

// keyNotFound returns the fault for a missing key. It looks through the file again for the cause.
func (l *listLoader) keyNotFound(ctx context.Context, file *File, key string) error {
	var others []string
	isDeeper := false
	parser := l.parser(file, []string{key})
	parser.DeeperKey = func(string) { isDeeper = true }
	parser.OtherKey = func(name string) {
		if others == nil && isTypo(key, name) {
			others = []string{name}
		}
	}
	switch content, err := l.reader.Read(ctx, Query{file.Volume, file.Path, parser.Keys}); {
	case err == nil && content.IsDir:
		if missing, names := l.reader.Neighbours(ctx, file.Volume, path.Join(file.Path, key)); missing == key {
			others = slices.DeleteFunc(names, func(name string) bool { return name[0] == '.' })
		}
	case err == nil:
		_, _ = Parse("", content, parser) // This runs the callbacks above. If it fails, the message may lack a suggestion.
	}
	if isDeeper {
		return fault.New(fault.KeyNotFound,
			"%s: the key %s is nested deeper in the JSON; set select to the object or array that holds it",
			file, fault.Clip(key))
	}
	return fault.New(fault.KeyNotFound,
		"%s: no key %s; check its name, or add it to the file%s",
		file, fault.Clip(key), didYouMean(key, others))
}

// DidYouMean returns the end of a message that suggests a name of the set for a missing one, or "".
func (s *Set) DidYouMean(missing string) string {
	names := make([]string, len(s.Vars))
	for i := range s.Vars {
		names[i] = s.Vars[i].Name
	}
	return didYouMean(missing, names)
}

func didYouMean(missing string, others []string) string {
	for _, name := range others {
		if isTypo(missing, name) {
			return fmt.Sprintf(" (did you mean %q?)", fault.Clip(name))
		}
	}
	return ""
}

// isTypo reports whether one of two names is likely a mistyping of the other. They may differ in case, in the
// choice among "_", "-" and ".", and by one character that is added, dropped, replaced or swapped with the next.
func isTypo(asked, other string) bool {
	const shortest = 4
	if asked == other || len(asked) > len(other)+1 || len(other) > len(asked)+1 {
		return false
	}
	// Remove the common prefix and suffix, so that a and b hold only the difference.
	a := fold(asked)
	b := fold(other)
	for a != "" && b != "" && a[0] == b[0] {
		a = a[1:]
		b = b[1:]
	}
	for a != "" && b != "" && a[len(a)-1] == b[len(b)-1] {
		a = a[:len(a)-1]
		b = b[:len(b)-1]
	}
	switch {
	case a == b:
		return true
	case max(len(asked), len(other)) < shortest, strings.Trim(a+b, "0123456789") == "":
		// Short names, and names that differ in a number such as DB1_URL and DB2_URL, are more likely
		// two different things. Suggesting the other name would lead to a wrong value.
		return false
	}
	isOneCharacter := len(a) <= 1 && len(b) <= 1
	isSwap := len(a) == 2 && b == a[1:]+a[:1]
	return isOneCharacter || isSwap
}

func fold(name string) string {
	return strings.ToLower(strings.ReplaceAll(strings.ReplaceAll(name, "-", "_"), ".", "_"))
}
