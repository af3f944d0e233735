package source

import (
	"context"
	"fmt"
	"path"
	"slices"
	"strings"

	"github.com/nri-envfile/nri-envfile/internal/rules/fault"
)

// The functions here run only once a load has failed, so a file that is there costs nothing more.

// fileNotFound adds to a FileNotFound fault the name that may have been meant.
func (l *listLoader) fileNotFound(ctx context.Context, file *File, err error) error {
	missing, others := l.reader.Neighbours(ctx, file.Volume, file.Path)
	return fault.New(fault.FileNotFound, "%s%s", fault.From(err).Detail, didYouMean(missing, others))
}

// inOtherVolumes adds to the fault for a missing source the other volumes that have its path. Vault's
// injector, for one, makes a volume vault-secrets-custom-0 for a secret with a mount path of its own.
func (l *listLoader) inOtherVolumes(ctx context.Context, file *File, err error) error {
	const most = 3
	others := slices.DeleteFunc(l.reader.VolumesWith(ctx, file.Path), func(volume string) bool {
		// Every volume has the path ".", so there only a related name is a sign.
		return volume == file.Volume || file.Path == "." && !strings.HasPrefix(volume, file.Volume)
	})
	if len(others) == 0 {
		return err
	}
	refusal := fault.From(err)
	return fault.New(refusal.Reason, "%s (did you mean the volume %s, which has this path?)", refusal.Detail, strings.Join(others[:min(len(others), most)], " or "))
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
		_, _ = Parse("", content, parser) // After an error the message just suggests nothing.
	}
	if isDeeper {
		return fault.New(fault.KeyNotFound, "%s: the key %s lies deeper in the JSON; set select to the object or array that holds it", file, fault.Clip(key))
	}
	return fault.New(fault.KeyNotFound, "%s: no key %s; check its name, or have it written%s", file, fault.Clip(key), didYouMean(key, others))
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

// isTypo reports whether one of two names is likely a mistyping of the other. They may differ in case,
// in the choice among "_", "-" and ".", and by one character that is added, dropped, replaced or swapped
// with the next. Short names and names that differ in a number, as DB1_URL and DB2_URL, are more likely
// two different things, and to suggest the other would lead to a wrong value.
func isTypo(asked, other string) bool {
	const shortest = 4
	if asked == other || len(asked) > len(other)+1 || len(other) > len(asked)+1 {
		return false
	}
	a, b := fold(asked), fold(other)
	for a != "" && b != "" && a[0] == b[0] {
		a, b = a[1:], b[1:]
	}
	for a != "" && b != "" && a[len(a)-1] == b[len(b)-1] {
		a, b = a[:len(a)-1], b[:len(b)-1]
	}
	switch {
	case a == b:
		return true
	case max(len(asked), len(other)) < shortest, strings.Trim(a+b, "0123456789") == "":
		return false
	}
	return len(a) <= 1 && len(b) <= 1 || len(a) == 2 && b == a[1:]+a[:1]
}

func fold(name string) string {
	return strings.ToLower(strings.ReplaceAll(strings.ReplaceAll(name, "-", "_"), ".", "_"))
}
