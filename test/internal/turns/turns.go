// Package turns measures alternatives in turn, so that a change in the machine's speed affects all alike.
package turns

import (
	"fmt"
	"slices"
	"time"
)

// Samples are the times of one alternative, in the order of the rounds.
type Samples []time.Duration

// Take runs each alternative once in every round, and starts each round with a different one. An
// alternative measures and returns its own time, so that it can leave its preparation out.
func Take(rounds int, alternatives ...func() time.Duration) []Samples {
	samples := make([]Samples, len(alternatives))
	for round := range rounds {
		for turn := range alternatives {
			i := (round + turn) % len(alternatives)
			samples[i] = append(samples[i], alternatives[i]())
		}
	}
	return samples
}

// Time returns how long a function takes.
func Time(f func()) time.Duration {
	began := time.Now()
	f()
	return time.Since(began)
}

// Quantile returns the sample at q, from 0 to 1.
func (s Samples) Quantile(q float64) time.Duration {
	return slices.Sorted(slices.Values(s))[int(q*float64(len(s)-1)+0.5)]
}

// Median returns the middle sample.
func (s Samples) Median() time.Duration { return s.Quantile(0.5) }

// Mean returns the average sample.
func (s Samples) Mean() time.Duration {
	var total time.Duration
	for _, sample := range s {
		total += sample
	}
	return total / time.Duration(len(s))
}

// Over returns the ratio of the medians.
func (s Samples) Over(other Samples) float64 { return float64(s.Median()) / float64(other.Median()) }

// String gives the median and the quartiles.
func (s Samples) String() string {
	unit := 100 * time.Nanosecond
	if s.Median() > 10*time.Millisecond {
		unit = time.Millisecond
	}
	return fmt.Sprintf("%v (%v to %v)", s.Median().Round(unit), s.Quantile(0.25).Round(unit), s.Quantile(0.75).Round(unit))
}
