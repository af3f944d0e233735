package notice

import (
	"strings"
	"testing"

	"github.com/nri-envfile/nri-envfile/internal/rules/resolve"
)

func TestInjectedNamesWhatIsSafeToName(t *testing.T) {
	got := Injected("app", []string{"v/a", "v/b"}, resolve.Result{Vars: []resolve.Var{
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
		for _, notice := range []Notice{Injected(container, sources, result), Stale(container, stale), Missed(container), Outdated(container, sources, NoRestarter), Unreadable(container, strings.Repeat("é", length))} {
			if len(notice.Message) > maxMessage {
				t.Errorf("%s with names of %d: %d bytes", notice.Reason, length, len(notice.Message))
			}
		}
	}
}
