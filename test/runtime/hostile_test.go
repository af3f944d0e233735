package runtime_test

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"golang.org/x/sys/unix"

	"github.com/nri-envfile/nri-envfile/test/internal/cases"
)

// Every source here is optional, and that must not hide any of these errors.
func TestHostileFiles(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	plugin := r.plugin(t)
	next := r.bystander(t)
	outside := filepath.Join(r.KubeletDir, "secret.env")
	write(t, outside, "STOLEN="+cases.Canary)
	const up, escapes, special = "../../../../../", "UnsafeFile: config/x: a link or mount leads out", "UnsafeFile: config/x: a FIFO, socket or device"
	link := func(target string) func(*testing.T, string) error {
		return func(_ *testing.T, x string) error { return os.Symlink(target, x) }
	}
	mknod := func(kind uint32, device uint64) func(*testing.T, string) error {
		return func(_ *testing.T, x string) error { return unix.Mknod(x, kind|0o666, int(device)) }
	}
	inDir := func(place func(*testing.T, string) error) func(*testing.T, string) error {
		return func(t *testing.T, x string) error { return errors.Join(os.Mkdir(x, 0o700), place(t, x+"/A")) }
	}
	for _, c := range []struct {
		name, path, refusal string
		place               func(t *testing.T, x string) error // x is config/x on the node
	}{
		{"an absolute link", "x", escapes, link(outside)},
		{"a relative link", "x", escapes, link(up + "secret.env")},
		{"a link to nothing outside", "x", escapes, link(up + cases.Canary)},
		{"a link into another pod", "x", escapes, link(up + "pods/" + next.pod.UID + "/volumes/kubernetes.io~empty-dir/config/app.env")},
		{"a link into proc", "x", escapes, link("/proc/self/environ")},
		{"a relative link as a parent", "x/secret.env", "UnsafeFile: config/x/secret.env: a link or mount", link(up)},
		{"an absolute link as a parent", "x/secret.env", "UnsafeFile: config/x/secret.env: a link or mount", link(r.KubeletDir)},
		{"a link in a directory", "x", "UnsafeFile: config/x/A: a link or mount", inDir(link("../" + up + "secret.env"))},
		{"a dangling link in a directory", "x", "UnsafeFile: config/x/A: a link to nothing", inDir(link(cases.Canary))},
		{"a FIFO in a directory", "x", "UnsafeFile: config/x/A: a FIFO", inDir(mknod(unix.S_IFIFO, 0))},
		{"a loop", "x", "UnsafeFile: config/x: links loop", link("x")},
		{"a loop as a parent", "x/y", "UnsafeFile: config/x/y: links loop", link("x")},
		{"a very long path", strings.Repeat("x/", 2048) + "x", "TooLarge: config/x/x/", link(".")},
		{"a FIFO", "x", special, mknod(unix.S_IFIFO, 0)},
		{"a socket", "x", special, mknod(unix.S_IFSOCK, 0)},
		{"a device", "x", special, mknod(unix.S_IFCHR, unix.Mkdev(1, 5))}, // /dev/zero
		{"a mount", "x", escapes, func(_ *testing.T, x string) error {
			return errors.Join(os.WriteFile(x, nil, 0o600), unix.Mount(outside, x, "", unix.MS_BIND, ""))
		}},
		{"a lease", "x", "UnsafeFile: config/x: its writer holds a lease", func(t *testing.T, x string) error {
			file, err := os.Create(x)
			must(t, err)
			t.Cleanup(func() { file.Close() })
			_, err = unix.FcntlInt(file.Fd(), unix.F_SETLEASE, unix.F_WRLCK)
			return err
		}},
		{"100 GB, sparse", "x", "TooLarge: config/x: over the limit of 1 MiB", func(_ *testing.T, x string) error {
			return errors.Join(os.WriteFile(x, nil, 0o600), os.Truncate(x, 100<<30))
		}},
		{"100,000 entries", "x", "TooLarge: config/x: over the limit of 1,024 entries", func(_ *testing.T, x string) error {
			err := os.Mkdir(x, 0o700)
			for i := 0; i < 100000 && err == nil; i++ { // Hard links are quick to make, and a file can have 65,000.
				if name := fmt.Sprint(x, "/V", i); i%50000 == 0 {
					err = os.WriteFile(name, nil, 0o600)
				} else {
					err = os.Link(fmt.Sprint(x, "/V", i-i%50000), name)
				}
			}
			return err
		}},
		{"deep JSON", "x", "TooLarge: config/x:1:", func(_ *testing.T, x string) error {
			return os.WriteFile(x, []byte(strings.Repeat("[", 1<<20)), 0o600)
		}},
		{"references that godotenv would blow up", "x", "ParseError: config/x:2:3: ", func(_ *testing.T, x string) error {
			return os.WriteFile(x, []byte("A=ab\n"+strings.Repeat("A=$A$A$A$A\n", 40)), 0o600)
		}},
	} {
		t.Run(c.name, func(t *testing.T) {
			pod := r.bare(t, optional(c.path))
			must(t, c.place(t, pod.Path("config/x")))
			expect(t, pod, cases.Case{Refusal: "envfile: " + c.refusal})
			next.expectServed(t)
		})
	}
	must(t, plugin.AwaitMetric("nri_envfile_connections_total", 1))
}

func TestHostileAnnotations(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	r.plugin(t)
	next := r.bystander(t)
	aliases := "envFrom:\n- &a0 {fileRef: {volumeName: config, path: x}}\n"
	for i := range 40 {
		aliases += fmt.Sprintf("- &a%d [*a%d, *a%[2]d]\n", i+1, i)
	}
	for _, c := range []struct{ name, annotation, refusal string }{
		{"aliases", aliases, "aliases and tags are not allowed"},
		{"deep lists", "envFrom: " + strings.Repeat("[", 9000) + strings.Repeat("]", 9000), "expected a mapping"},
		{"deeper lists", "envFrom: " + strings.Repeat("[", 60000), "max depth"},
		{"deep blocks", "envFrom:\n" + strings.Repeat("- ", 30000), "max depth"},
		{"a path out", "config/../../../../../secret.env", `holds ".."`},
		{"a volume out", "envFrom: [{fileRef: {volumeName: .., path: x}}]", "not a volume's name"},
	} {
		t.Run(c.name, func(t *testing.T) {
			_, err := r.bare(t, c.annotation).Create("app")
			wantError(t, err, "envfile: InvalidAnnotation: envfile.nri/app: ", c.refusal)
			next.expectServed(t)
		})
	}
	t.Run("nine thousand files", func(t *testing.T) {
		expect(t, r.bare(t, numbered(9000, "a/%d,")+"a/last"), cases.Case{Refusal: "envfile: TooLarge: envfile.nri/app: over the limit of 32 sources"})
		next.expectServed(t)
	})
	t.Run("an expansion bomb", func(t *testing.T) {
		c := cases.Case{
			Name: "bomb", Annotation: cases.WholeFile("expand: true"), Files: map[string]string{"app.env": "A=" + strings.Repeat("x", 100000)},
			Args: []string{strings.Repeat("$(A)", 30000)}, Refusal: "envfile: TooLarge: argument 2: ",
		}
		expect(t, r.guarded(t, c), c)
		next.expectServed(t)
	})
}

func TestLinksInsideTheVolume(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	r.plugin(t)
	c := cases.Basic("links")
	c.Annotation, c.Memory = "config/current/link.env", true
	spec := c.Pod()
	spec.Spec.InitContainers = append(spec.Spec.InitContainers,
		cases.Shell("linker", "cd /config; mkdir -p a/b; ln -s a/b current; ln -s app.env hop; ln -s ../../hop a/b/link.env"))
	expect(t, r.pod(t, cases.Guard(spec)), c)
}
