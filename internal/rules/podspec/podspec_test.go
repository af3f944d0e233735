package podspec_test

import (
	"slices"
	"testing"

	"github.com/google/go-cmp/cmp"
	"sigs.k8s.io/json"

	"github.com/nri-envfile/nri-envfile/internal/rules/fault"
	"github.com/nri-envfile/nri-envfile/internal/rules/podspec"
)

// The decoder is the API server's, which matches JSON keys to tags case-sensitively.
func TestDecode(t *testing.T) {
	var got podspec.Pod
	unknown, err := json.UnmarshalStrict([]byte(`{
		"initContainers": [{"name": "sidecar", "restartPolicy": "Always"}],
		"ephemeralContainers": [{"name": "debugger"}],
		"containers": [{"name": "app", "command": ["c"], "args": ["a"], "envFrom": [{"prefix": "P_"}], "env": [
			{"name": "A", "value": "1"},
			{"name": "B", "valueFrom": {"configMapKeyRef": {"optional": true}, "secretKeyRef": {}, "fileKeyRef": {}}}]}]}`), &got)
	want := podspec.Pod{
		InitContainers:      []podspec.Container{{Name: "sidecar", RestartPolicy: "Always"}},
		EphemeralContainers: []podspec.Container{{Name: "debugger"}},
		Containers: []podspec.Container{{Name: "app", Command: []string{"c"}, Args: []string{"a"}, EnvFrom: []podspec.EnvFrom{{Prefix: "P_"}}, Env: []podspec.EnvVar{
			{Name: "A", Value: "1"},
			{Name: "B", ValueFrom: &podspec.ValueFrom{ConfigMapKeyRef: &podspec.KeyRef{Optional: true}, SecretKeyRef: &podspec.KeyRef{}, FileKeyRef: &podspec.KeyRef{}}},
		}}},
	}
	if diff := cmp.Diff(want, got); err != nil || unknown != nil || diff != "" {
		t.Errorf("%v, %v (-want +got):\n%s", err, unknown, diff)
	}
}

func TestViewFind(t *testing.T) {
	view := podspec.View(func() (*podspec.Pod, error) {
		return &podspec.Pod{
			InitContainers: []podspec.Container{{Name: "init"}}, Containers: []podspec.Container{{Name: "first"}, {Name: "app"}},
			EphemeralContainers: []podspec.Container{{Name: "debugger"}},
		}, nil
	})
	for name, want := range map[string]podspec.Kind{"init": podspec.Init, "app": podspec.App, "debugger": podspec.Ephemeral} {
		pod, kind, err := view.Find(name)
		if err != nil || kind != want {
			t.Fatalf("%s: got kind %d, %v", name, kind, err)
		}
		if c, _ := pod.Find(name); c.Name != name {
			t.Errorf("%s: got %s", name, c.Name)
		}
	}
	for _, view := range []podspec.View{view, nil} {
		if _, _, err := view.Find("App"); !fault.Is(err, fault.PodUnavailable) {
			t.Errorf("got %v", err)
		}
	}
}

// Each reference is shown as <NAME>.
func TestPieces(t *testing.T) {
	for text, want := range map[string]string{
		"": "", "a$(A)b$(B)": "a<A>b<B>", "$$(A)": "$(A)", "$$$(A)": "$<A>", "$$$$": "$$", "$A ${A} $": "$A ${A} $",
		"$(A": "$(A", "$(A $$": "$(A $", ")$(A": ")$(A", "$()": "<>", "$(a$(B))": "<a$(B>)", "é$é$(é)": "é$é<é>",
	} {
		got := ""
		for piece := range podspec.Pieces(text) {
			if piece.IsRef {
				piece.Text = "<" + piece.Text + ">"
			}
			got += piece.Text
		}
		if got != want {
			t.Errorf("%q: got %q, want %q", text, got, want)
		}
	}
	if got := slices.Collect(podspec.References("$(A) $$(B) $(C)")); !slices.Equal(got, []string{"A", "C"}) {
		t.Errorf("the references are %q", got)
	}
}

func TestFetchedAndOptional(t *testing.T) {
	optional := &podspec.KeyRef{Optional: true}
	for i, c := range []struct {
		value             string
		from              *podspec.ValueFrom
		fetched, optional bool
	}{
		{"", nil, false, false},
		{"", &podspec.ValueFrom{}, true, false},
		{"", &podspec.ValueFrom{SecretKeyRef: &podspec.KeyRef{}}, true, false},
		{"", &podspec.ValueFrom{SecretKeyRef: optional}, true, true},
		{"", &podspec.ValueFrom{ConfigMapKeyRef: optional}, true, true},
		{"", &podspec.ValueFrom{FileKeyRef: optional}, true, true},
		{"wins", &podspec.ValueFrom{SecretKeyRef: optional}, false, false},
	} {
		if v := (podspec.EnvVar{Value: c.value, ValueFrom: c.from}); v.IsFetched() != c.fetched || v.IsOptional() != c.optional {
			t.Errorf("case %d: fetched %t, optional %t", i, v.IsFetched(), v.IsOptional())
		}
	}
}

func TestMayInherit(t *testing.T) {
	c := podspec.Container{EnvFrom: []podspec.EnvFrom{{Prefix: "P_"}}}
	for name, want := range map[string]bool{
		"P_A": true, "A": false, "DB_SERVICE_HOST": true, "DB_SERVICE_PORT": true, "DB_PORT_80_TCP_ADDR": true, "DB_HOST": false, "PORT": false,
	} {
		if podspec.MayInherit(c.EnvFrom, name) != want {
			t.Errorf("%s: want %t", name, want)
		}
	}
	if c.EnvFrom = slices.Repeat(c.EnvFrom, 65); !podspec.MayInherit(c.EnvFrom, "A") {
		t.Error("an envFrom that is too long to search must count as having any name")
	}
}
