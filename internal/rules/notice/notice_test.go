package notice

import (
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/nri-envfile/nri-envfile/internal/rules/resolve"
)

func TestInjectedNamesWhatIsSafeToName(t *testing.T) {
	got := Injected("app", "id", []string{"v/a", "v/b"}, resolve.Result{Vars: []resolve.Var{
		{Name: "NEW", Value: "secret", Effect: resolve.Added},
		{Name: "c2VjcmV0", Value: "", Effect: resolve.Added},
		{Name: "c2VjcmV0MQ", Value: "=", Effect: resolve.Added},
		{Name: "OLD", Value: "secret", Effect: resolve.Overrides},
		{Name: "SAME", Value: "secret", Effect: resolve.Same},
		{Name: "OWN", Value: "secret", Effect: resolve.Kept},
		{Name: "URL", Value: "secret", Effect: resolve.Expanded},
	}}).Message
	if want := "Container app got 5 variables from v/a, v/b: NEW, OLD, SAME and 2 not shown; overridden: OLD; kept as they were: OWN"; got != want {
		t.Errorf("got  %s\nwant %s", got, want)
	}
}

func TestInjectedListsTheNamesOfItsMessage(t *testing.T) {
	changed := time.UnixMilli(1 << 40).UTC()
	result := resolve.Result{Files: &resolve.Files{Changed: changed.Add(time.Microsecond)}, Vars: []resolve.Var{
		{Name: "a, b: c", Value: "v", Effect: resolve.Added}, {Name: "OLD", Value: "v", Effect: resolve.Overrides}, {Name: "OWN", Value: "v", Effect: resolve.Kept},
	}}
	want := &Variables{Names: []string{"a, b: c", "OLD"}, Overridden: []string{"OLD"}, Kept: []string{"OWN"}, Changed: changed}
	if diff := cmp.Diff(want, Injected("app", "id", []string{"v/a"}, result).Variables); diff != "" {
		t.Error(diff)
	}
	for name, more := range map[string][]resolve.Var{
		"a bare token":   {{Name: "c2VjcmV0", Effect: resolve.Added}},
		"too many names": slices.Repeat([]resolve.Var{{Name: "ANOTHER", Value: "v", Effect: resolve.Added}}, 500),
	} {
		n := Injected("app", "id", []string{"v/a"}, resolve.Result{Vars: slices.Concat(result.Vars, more)})
		if names := strings.Join(n.Variables.Names, ", "); !n.Variables.Partial || !strings.Contains(n.Message, ": "+names+" and ") {
			t.Errorf("%s: got %+v for %s", name, n.Variables, n.Message)
		}
	}
}

func TestMessagesFit(t *testing.T) {
	container := strings.Repeat("c", 63)
	for _, length := range []int{1, 7, 159, 5000} {
		var (
			result  resolve.Result
			sources []string
			stale   []resolve.StaleReference
		)
		for i := range 9999 {
			name := strings.Repeat("N", length)
			result.Vars = append(result.Vars, resolve.Var{Name: name, Value: "v", Effect: []resolve.Effect{resolve.Added, resolve.Overrides, resolve.Kept}[i%3]})
			sources, stale = append(sources, name), append(stale, resolve.StaleReference{Name: name, In: name})
		}
		for _, notice := range []Notice{Injected(container, "id", sources, result), Stale(container, stale), Missed(container), Outdated(container, sources, NoRestarter), Unreadable(container, strings.Repeat("é", length))} {
			if len(notice.Message) > maxMessage {
				t.Errorf("%s with names of %d: %d bytes", notice.Reason, length, len(notice.Message))
			}
		}
	}
}
