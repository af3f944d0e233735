// Package bench_test compares the plugin with its alternatives. Each benchmark runs its own rounds and reports
// ratios, so run them with -benchtime=1x. No benchmark fails because of a measurement.
package bench_test

import (
	"errors"
	"testing"

	"github.com/nri-envfile/nri-envfile/test/internal/tools"
)

func TestMain(m *testing.M) {
	tools.Main("the benchmarks", func() (int, error) {
		if err := errors.Join(tools.Build("cmd/nri-envfile"), tools.Build("test/bench/peer")); err != nil {
			return 0, err
		}
		return m.Run(), nil
	})
}

func must(b *testing.B, err error) {
	b.Helper()
	if err != nil {
		b.Fatal(err)
	}
}

// report reports the given figures, and hides the time per operation, which means nothing here.
func report(b *testing.B, figures map[string]float64) {
	b.ReportMetric(0, "ns/op")
	for unit, figure := range figures {
		b.ReportMetric(figure, unit)
	}
}
