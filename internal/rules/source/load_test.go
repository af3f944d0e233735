package source_test

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"testing/synctest"
	"time"

	"github.com/nri-envfile/nri-envfile/internal/node/volume"
	"github.com/nri-envfile/nri-envfile/internal/rules/fault"
	"github.com/nri-envfile/nri-envfile/internal/rules/resolve/resolvetest"
	"github.com/nri-envfile/nri-envfile/internal/rules/source"
	"github.com/nri-envfile/nri-envfile/internal/rules/spec"
)

type vars = map[string]string

// A volumeDir is the emptyDir v of a pod.
type volumeDir struct {
	volume.Pod
	dir string
}

func must(t testing.TB, errs ...error) {
	t.Helper()
	if err := errors.Join(errs...); err != nil {
		t.Fatal(err)
	}
}

func writeFiles(t testing.TB, texts vars) volumeDir {
	t.Helper()
	pod := volume.Pod{KubeletDir: t.TempDir(), UID: "uid", Allowed: source.Allowed{Types: []string{source.EmptyDir}}}
	v := volumeDir{pod, filepath.Join(pod.KubeletDir, "pods/uid/volumes/kubernetes.io~empty-dir/v")}
	must(t, os.MkdirAll(v.dir, 0o755), resolvetest.WriteFiles(v.dir, texts), os.Chmod(v.dir, 0o777))
	return v
}

func list(t testing.TB, annotation string) source.List {
	t.Helper()
	s, err := spec.Parse(spec.PodKey, annotation)
	must(t, err)
	return s.List
}

func load(t *testing.T, annotation string, v volumeDir, env ...string) (*source.Set, error) {
	t.Helper()
	set, _, err := loadWithTime(t, annotation, v, env...)
	return set, err
}

func loadWithTime(t *testing.T, annotation string, v volumeDir, env ...string) (set *source.Set, changed time.Time, err error) {
	t.Helper()
	changed, err = source.Snapshot(t.Context(), v, false, func(loader *source.Loader) (err error) {
		set, err = loader.Load(t.Context(), list(t, annotation), source.LookupIn(env))
		return err
	})
	return set, changed, err
}

// show returns NAME=value for each variable, or the reason for the refusal.
func show(set *source.Set, err error) string {
	if err != nil {
		return string(fault.From(err).Reason)
	}
	var all []string
	for _, v := range set.Vars {
		all = append(all, v.Name+"="+v.Value)
	}
	return strings.Join(all, " ")
}

func whole(path, fields string) string {
	return "{fileRef: {volumeName: v, path: " + path + fields + "}}"
}

func key(name, path, key, fields string) string {
	return fmt.Sprintf("{name: %s, valueFrom: {fileKeyRef: {volumeName: v, path: %s, key: %s%s}}}", name, path, key, fields)
}

const optional, compose = ", optional: true", ", format: compose"

func TestLoad(t *testing.T) {
	v := writeFiles(t, vars{
		"a": "A=first\nB=first", "refs": "B=line\nX=${A},${B},${C}", "json": `{"a": {"x-y": "1", "-z": "2"}}`,
		"comment": "#", "dir/K": "k\n", "dir/binary": "\x00", "-é": "v\n",
	})
	for annotation, want := range map[string]string{
		"envFrom: [v/a, " + whole("refs", compose) + "]":                                      "A=first B=line X=first,line,own",
		"envFrom: [" + whole("refs", compose) + ", v/a]":                                      "B=first X=own,line,own A=first",
		"env: [" + key("C", "a", "A", "") + ", " + key("Y", "refs", "X", compose) + "]":       "C=first Y=own,line,first",
		"envFrom: [" + whole("json", ", select: /b"+optional) + "]":                           "",
		"env: [" + key("A", "json", "K", ", select: /b"+optional) + "]":                       "",
		"env: [" + key("A", "json", "x-y", ", select: /a") + "]":                              "A=1",
		"envFrom: [{uppercase: true, fileRef: {volumeName: v, path: json, select: /a}}]":      "X_Y=1 _Z=2",
		"env: [" + key("A", "dir", "K", "") + ", " + key("B", "dir", "none", optional) + "]":  "A=k",
		"env: [{name: A, valueFrom: {fileKeyRef: {volumeName: v, path: -é, format: value}}}]": "A=v",
	} {
		if got := show(load(t, annotation, v, "A=own", "B=own", "C=own")); got != want {
			t.Errorf("%s: got %q", annotation, got)
		}
	}
}

func TestASourceThatDefinesNothing(t *testing.T) {
	v := writeFiles(t, vars{
		"a": "A=1", "bytes": "", "newline": "\n", "crlf": "\ufeff\r\n", "comment": "# A=1\n", "object": "{}\n", "array": "[]",
		"inner": `{"data": {}}`, "error": `{"errors": ["denied"]}`, "export": "export A\n", "dir/.hidden": "1",
	})
	for path, fields := range map[string]string{
		"bytes": "", "newline": "", "crlf": "", "comment": "", "object": "", "array": "", "dir": "",
		"inner": ", select: /data", "error": ", nested: skip", "export": ", format: shell",
	} {
		if _, err := load(t, "envFrom: [v/a, "+whole(path, fields+optional)+", "+whole(path, fields)+"]", v); !fault.Is(err, fault.FileEmpty) {
			t.Errorf("%s: got %v", path, err)
		}
		if got := show(load(t, "envFrom: [v/a, "+whole(path, fields+optional)+"]", v)); got != "A=1" {
			t.Errorf("%s, if optional: got %q", path, got)
		}
	}
}

// containerd lists the image's value of a name first, and the process gets the pod's.
func TestComposeSeesWhatTheProcessWould(t *testing.T) {
	v := writeFiles(t, vars{"f": "X=${A-unset}"})
	for env, want := range map[string]string{
		"A=image B=b A=pod": "X=pod", "A=image A=": "X=", "A=a=b": "X=a=b", "AB=longer a=lower A": "X=unset",
	} {
		if got := show(load(t, "envFrom: ["+whole("f", compose)+"]", v, strings.Fields(env)...)); got != want {
			t.Errorf("%s: got %q, want %q", env, got, want)
		}
	}
}

// The writer replaces both files between the reads of the first and the second. Time stands still
// here, so that a slow machine makes as many attempts as a fast one.
func TestOldAndNewFilesAreNotMixed(t *testing.T) {
	for swaps, want := range []string{"USER=0 PASSWORD=0", "USER=1 PASSWORD=1", "USER=2 PASSWORD=2", "UnsafeFile"} {
		synctest.Test(t, func(t *testing.T) {
			v, generation := writeFiles(t, vars{"u": "USER=0", "p": "PASSWORD=0"}), 0
			v.OnRead = func(place string, _ volume.Access) {
				if place == "v/u" && generation < swaps {
					generation++
					must(t, resolvetest.WriteFiles(v.dir, vars{"u.new": fmt.Sprint("USER=", generation), "p.new": fmt.Sprint("PASSWORD=", generation)}),
						os.Rename(v.dir+"/u.new", v.dir+"/u"), os.Rename(v.dir+"/p.new", v.dir+"/p"))
				}
			}
			if got := show(load(t, "v/u, v/p", v)); got != want {
				t.Errorf("%d swaps: got %q", swaps, got)
			}
		})
	}
}

func TestOptionalForgivesOnlyWhatIsMissing(t *testing.T) {
	v := writeFiles(t, vars{"empty": "", "bad": "A='", "large": strings.Repeat("#", source.MaxBytes+1), "grows": "A=1", "shrinks": "A=1\nB=" + strings.Repeat("x", 9)})
	must(t, os.Mkdir(v.dir+"/dangling", 0o755), os.Symlink("none", v.dir+"/dangling/A"), os.Symlink("../other", v.dir+"/out"), syscall.Mkfifo(v.dir+"/fifo", 0o600))
	v.OnRead = func(place string, _ volume.Access) {
		if by := map[string]int64{"v/grows": 1, "v/shrinks": -1}[place]; by != 0 {
			path := filepath.Join(v.dir, "..", place)
			info, err := os.Stat(path)
			must(t, err)
			must(t, os.Truncate(path, info.Size()+by))
		}
	}
	for path, want := range map[string]string{
		"none": "", "none/deeper": "", "empty": "", "bad": "ParseError", "large": "TooLarge",
		"grows": "UnsafeFile", "shrinks": "UnsafeFile", "dangling": "UnsafeFile", "out": "UnsafeFile", "fifo": "UnsafeFile",
	} {
		for _, annotation := range []string{"envFrom: [" + whole(path, optional) + "]", "env: [" + key("A", path, "A", optional) + "]"} {
			if got := show(load(t, annotation, v)); got != want {
				t.Errorf("%s: got %q, want %q", annotation, got, want)
			}
		}
	}
	if got := show(load(t, "envFrom: [{fileRef: {volumeName: other, path: a, optional: true}}]", v)); got != "VolumeNotFound" {
		t.Errorf("a missing volume: got %q", got)
	}
}

// A file that was missing when the loader looked for it appears before the load ends.
func TestMissingFileOrKeyThatAppears(t *testing.T) {
	for annotation, want := range map[string]string{
		"envFrom: [" + whole("late", optional) + ", v/last]":                                                                        "L=1 Z=1",
		"env: [" + key("Z", "last", "Z", "") + ", " + key("L", "early", "L", "") + "]\nenvFrom: [" + whole("early", optional) + "]": "L=1 Z=1",
	} {
		synctest.Test(t, func(t *testing.T) {
			v, done := writeFiles(t, vars{"early": "#", "last": "Z=1"}), false
			v.OnRead = func(place string, _ volume.Access) {
				if place == "v/last" && !done {
					done = true
					must(t, resolvetest.WriteFiles(v.dir, vars{"late": "L=1", "early": "L=1"}))
				}
			}
			if got := show(load(t, annotation, v)); got != want {
				t.Errorf("%s: got %q", annotation, got)
			}
		})
	}
}

// A file of 1 MiB that was read for each key would soon be over the limit for a container.
func TestManyKeysOfOneFileAreOneRead(t *testing.T) {
	var keys []string
	text := "#" + strings.Repeat("x", 1000000) + "\n"
	for i := range 500 {
		name := fmt.Sprint("V", i)
		keys, text = append(keys, key(name, "a", name, "")), text+name+"="+name+"\n"
	}
	set, err := load(t, "env: ["+strings.Join(keys, ",")+"]", writeFiles(t, vars{"a": text}))
	if err != nil || len(set.Vars) != 500 || set.Vars[499].Value != "V499" {
		t.Errorf("got %v", err)
	}
}

func TestLimitsAreOverAllSources(t *testing.T) {
	files := vars{"refs": "A=${B-}${C-}${D-}"}
	for _, name := range "abcde" {
		files[string(name)] = "A=1\n#" + strings.Repeat("x", source.MaxBytes-len("A=1\n#"))
	}
	var names strings.Builder
	for i := range source.MaxVars {
		fmt.Fprintf(&names, "V%d=1\n", i)
	}
	files["names"] = names.String()
	v := writeFiles(t, files)
	for annotation, want := range map[string]string{
		"v/a, v/b, v/c, v/d, v/a": "",
		"v/a, v/b, v/c, v/d, v/e": "v/e: over the limit of 4 MiB read",
		"v/names, v/names":        "",
		"envFrom: [v/names]\nenv: [" + key("X", "names", "V0", "") + "]":                              "v/names:1: over the limit of 10,000 variables",
		"envFrom: [{prefix: " + strings.Repeat("P", 30) + ", fileRef: {volumeName: v, path: names}}]": "over the limit of 256 KiB",
	} {
		if _, err := load(t, annotation, v); want == "" && err != nil || want != "" && !strings.Contains(fmt.Sprint(err), want) {
			t.Errorf("%s: got %v, want %q", annotation, err, want)
		}
	}
	_, err := load(t, "envFrom: ["+whole("refs", compose)+"]", v, make([]string, 3_000_000)...)
	if !strings.Contains(fmt.Sprint(err), "TooLarge: v/refs: too many references") {
		t.Errorf("lookups in a huge environment: got %v", err)
	}
}
