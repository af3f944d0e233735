package resolve_test

import (
	"testing"

	"github.com/nri-envfile/nri-envfile/internal/rules/compat"
	"github.com/nri-envfile/nri-envfile/internal/rules/resolve"
	"github.com/nri-envfile/nri-envfile/internal/rules/resolve/resolvetest"
)

// An attempt is a pod, its annotation and the file v/a.
type attempt struct {
	pod              pod
	annotation, file string
}

func (a attempt) run(t *testing.T) (vars, error) {
	t.Helper()
	container := resolvetest.Model().Container(a.pod)
	result, err := run(t, a.annotation, vars{"a": a.file}, container, "GPUS")
	return resolvetest.Apply(container, result).Vars(), err
}

// Each refusal gives its advice, and the attempt that follows it gives the value.
func TestAdviceCanBeFollowed(t *testing.T) {
	const (
		kubernetes = "envFrom: [v/a]"
		whole      = kubernetes + "\nprecedence: file"
		keep       = kubernetes + "\nonConflict: keep"
		expand     = kubernetes + "\nexpand: true"
	)
	env := func(name, value string) pod { return pod{Env: items{{Name: name, Value: value}}} }
	inherits := pod{EnvFrom: layers{{Data: vars{"IMAGE_A": "map"}}}}
	selects := "precedence: kubernetes\nenv: [" + key("IMAGE_A", "a", "A", "") + "]"
	fetches := func(optional bool) pod {
		return pod{Env: items{{Name: "A", Value: "secret", Fetched: true, Optional: optional}}}
	}
	hidden := layers{{Data: vars{"A": "1", "B": "2"}}}
	for _, c := range []struct {
		refused     attempt
		advice      string
		followed    attempt
		name, value string
	}{
		{attempt{env("IMAGE_A", "pod"), whole, "IMAGE_A=file"}, "remove it from the pod's env", attempt{pod{}, whole, "IMAGE_A=file"}, "IMAGE_A", "file"},
		{attempt{inherits, whole, "IMAGE_A=file"}, "or set onConflict: keep", attempt{inherits, keep, "IMAGE_A=file"}, "IMAGE_A", "map"},
		{attempt{env("IMAGE_A", "$(A)!"), expand, "A=1"}, "to a file, with its whole value", attempt{pod{}, expand, "A=1\nIMAGE_A=1!"}, "IMAGE_A", "1!"},
		{
			attempt{env("IMAGE_A", "$(A)!"), expand + "\nonConflict: keep", "A=1"},
			"with its whole value, and set onConflict: override",
			attempt{pod{}, expand + "\nonConflict: override", "A=1\nIMAGE_A=1!"},
			"IMAGE_A", "1!",
		},
		{attempt{env("IMAGE_A", "$(A)!"), kubernetes, "A=1"}, "to a file, with its whole value", attempt{pod{}, kubernetes, "A=1\nIMAGE_A=1!"}, "IMAGE_A", "1!"},
		{attempt{inherits, kubernetes, "IMAGE_A=file"}, "remove it from the pod's envFrom", attempt{pod{}, kubernetes, "IMAGE_A=file"}, "IMAGE_A", "file"},
		{attempt{env("IMAGE_A", "pod"), selects, "A=file"}, "remove it from the pod's env and envFrom", attempt{pod{}, selects, "A=file"}, "IMAGE_A", "file"},
		{attempt{fetches(true), kubernetes, "A=file"}, "remove that item from the pod's env", attempt{pod{}, kubernetes, "A=file"}, "A", "file"},
		{attempt{fetches(true), kubernetes, "A=file"}, "or its optional: true", attempt{fetches(false), kubernetes, "A=file"}, "A", "secret"},
		{
			attempt{pod{EnvFrom: hidden, Env: items{{Name: "X", Value: "$(A)$(B)"}, {Name: "A", Value: "a"}, {Name: "B", Value: "b"}}}, kubernetes, "A=file"},
			"set each name once, before it is used",
			attempt{pod{EnvFrom: hidden, Env: items{{Name: "A", Value: "a"}, {Name: "B", Value: "b"}, {Name: "X", Value: "$(A)$(B)"}}}, kubernetes, "A=file"},
			"X", "ab",
		},
		{attempt{env("GPUS", "0"), whole, "GPUS=all"}, "give it the same value in the pod's env", attempt{env("GPUS", "all"), whole, "GPUS=all"}, "GPUS", "all"},
		{attempt{env("GPUS", "$(A)"), expand, "A=all"}, "write its value without the files' $(NAME)", attempt{env("GPUS", "all"), expand, "A=all"}, "GPUS", "all"},
		{attempt{env("-X", "$(A)"), expand, "A=1"}, "rename it", attempt{env("X", "$(A)"), expand, "A=1"}, "X", "1"},
		{
			attempt{pod{Command: []string{"my dir/$(A)"}}, expand, "A=1"},
			`start a relative path with "./"`,
			attempt{pod{Command: []string{"./my dir/$(A)"}}, expand, "A=1"},
			"A", "1",
		},
	} {
		if _, err := c.refused.run(t); !says(err, c.advice) || c.refused.annotation != whole && says(err, "onConflict: keep") {
			t.Errorf("%+v: got %v; want %q", c.refused, err, c.advice)
		}
		if got, err := c.followed.run(t); err != nil || got[c.name] != c.value {
			t.Errorf("%+v: %s is %q, want %q: %v", c.followed, c.name, got[c.name], c.value, err)
		}
	}
}

func TestDeniedSparesWhatDoesNotChange(t *testing.T) {
	for _, annotation := range []string{"onConflict: keep\nenvFrom: [v/a]", "precedence: kubernetes\nenvFrom: [v/a]"} {
		if got, err := (attempt{pod{Env: items{{Name: "GPUS", Value: "0"}}}, annotation, "GPUS=all"}).run(t); err != nil || got["GPUS"] != "0" {
			t.Errorf("%s: got %q, %v", annotation, got["GPUS"], err)
		}
	}
}

func TestAdviceForAServiceLink(t *testing.T) {
	n, c := resolvetest.Model(), pod{Files: layers{{Data: vars{"LINK_PORT": "file"}}}}
	n.Image["LINK_PORT"] = "image"
	if _, err := n.Inject(t.Context(), c, t.TempDir()); !says(err, "set enableServiceLinks: false") {
		t.Errorf("got %v", err)
	}
	n.Links = nil
	if process, err := n.Inject(t.Context(), c, t.TempDir()); err != nil || process.Vars()["LINK_PORT"] != "file" {
		t.Errorf("got %q, %v", process.Env, err)
	}
}

// CRI-O lists its default PATH, and then the pod's or else the image's.
func TestAdviceForPathOnCRIO(t *testing.T) {
	onCRIO := func(annotation, file, path string) (vars, error) {
		container := resolvetest.Model().Container(pod{})
		container.Runtime = compat.Runtime{Name: "cri-o", Version: "1.34.0"}
		container.Env = []string{"PATH=/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin", "TERM=xterm", "HOSTNAME=pod", "PATH=" + path}
		result, err := run(t, annotation, vars{"a": file}, container)
		return resolvetest.Apply(container, result).Vars(), err
	}
	for _, c := range []struct{ annotation, file, path string }{
		{"v/a", "A=/app\nPATH=/app:/bin", "/bin"},
		{"precedence: kubernetes\nenvFrom: [v/a]", "A=/app\nPATH=/app:/bin", "/bin"},
		{"expand: true\nenvFrom: [v/a]", "A=/app", "$(A):/bin"},
	} {
		if _, err := onCRIO(c.annotation, c.file, c.path); !says(err, "set its whole value in the pod's env, and not from a file") || says(err, "remove it") {
			t.Errorf("%+v: got %v", c, err)
		}
		if got, err := onCRIO(c.annotation, "A=/app", "/app:/bin"); err != nil || got["PATH"] != "/app:/bin" || got["A"] != "/app" {
			t.Errorf("%+v, with the advice followed: got %q, %v", c, got, err)
		}
	}
}

func TestAdviceForAChangedMirror(t *testing.T) {
	container := resolvetest.Model().Container(pod{})
	container.Static, container.View = true, resolvetest.Model().Container(pod{Env: items{{Name: "IMAGE_A", Value: "mirror"}}}).View
	files := vars{"a": "IMAGE_A=file"}
	if _, err := run(t, "precedence: kubernetes\nenvFrom: [v/a]", files, container); !says(err, "set precedence: file") {
		t.Errorf("got %v", err)
	}
	if result, err := run(t, "precedence: file\nenvFrom: [v/a]", files, container); err != nil || result.Vars[0].Effect != resolve.Overrides {
		t.Errorf("got %v, %v", result.Vars, err)
	}
}
