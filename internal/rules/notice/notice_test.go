package notice

import (
	"math/rand/v2"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"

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

func TestParseInjectedReadsWhatInjectedWrote(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	pieces := []string{"A", "b", ",", ";", ":", " ", ", ", ": ", "and", " and 1 not shown", overriddenLabel, keptLabel}
	for range 2000 {
		want := Variables{Changed: time.UnixMilli(random.Int64N(1 << 40)).UTC()}
		result := resolve.Result{Files: &resolve.Files{Changed: want.Changed}}
		for range random.IntN(5) {
			v := resolve.Var{Value: "v", Effect: []resolve.Effect{resolve.Added, resolve.Overrides, resolve.Kept}[random.IntN(3)]}
			for range 1 + random.IntN(2) {
				v.Name += pieces[random.IntN(len(pieces))]
			}
			result.Vars = append(result.Vars, v)
			switch {
			case strings.Contains(v.Name, " ") || strings.HasSuffix(v.Name, ":"):
				want.Partial = true
			case v.Effect == resolve.Kept:
				want.Kept = append(want.Kept, v.Name)
			case v.Effect == resolve.Overrides:
				want.Overridden, want.Names = append(want.Overridden, v.Name), append(want.Names, v.Name)
			default:
				want.Names = append(want.Names, v.Name)
			}
		}
		message := Injected("app", "id", []string{"v/a: b", "v/c"}, result).Message
		if diff := cmp.Diff(&want, ParseInjected(message), cmpopts.EquateEmpty()); diff != "" {
			t.Fatalf("%s\n%s", message, diff)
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
