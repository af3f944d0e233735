package restarter_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	core "k8s.io/api/core/v1"
	meta "k8s.io/apimachinery/pkg/apis/meta/v1"
)

func TestPauses(t *testing.T) {
	const atOnce, later = 20 * time.Second, 90 * time.Second
	loop := slices.Repeat([]time.Duration{atOnce}, 7)
	for name, test := range map[string]struct {
		reason  string
		reports []time.Duration // how long after its start each new pod is reported
		minutes []float64       // between the restarts
		warning string
	}{
		"honest rotations":                 {"EnvOutdated", slices.Repeat([]time.Duration{3 * time.Minute}, 4), []float64{3, 3, 3, 3}, ""},
		"changes inside the least pause":   {"EnvOutdated", []time.Duration{later, later, later}, []float64{2, 2, 2}, ""},
		"a secret that is fixed at once":   {"EnvOutdated", []time.Duration{atOnce, 5 * time.Minute, later}, []float64{2, 5, 2}, ""},
		"a loop":                           {"EnvOutdated", loop, []float64{2, 4, 8, 16, 32, 60, 60}, `agent-cache-enable: "true"`},
		"a loop that ends":                 {"EnvOutdated", []time.Duration{atOnce, atOnce, later, later}, []float64{2, 4, 2, 2}, "2 restarts in a row"},
		"pods that are missed, found late": {"EnvMissed", []time.Duration{later, later, later}, []float64{2, 4, 8}, "give them the guard"},
	} {
		for _, killed := range []bool{false, true} {
			t.Run(fmt.Sprintf("%s/killed=%t", name, killed), func(t *testing.T) {
				simulate(t, func(s *server) {
					c := newScene("a", "Deployment")
					s.stage(c)
					s.send(c.event)
					stop := s.start()
					s.awaitRestart(1)
					var minutes []float64
					for i, after := range test.reports {
						s.rotate(c, test.reason, after)
						time.Sleep(time.Second)
						if killed {
							stop()
							stop = s.start()
						}
						minutes = append(minutes, s.awaitRestart(i+2).Round(time.Minute).Minutes())
					}
					time.Sleep(3 * time.Hour)
					s.expectRestarts(slices.Repeat([]string{"a/web"}, len(test.reports)+1)...)
					if !slices.Equal(minutes, test.minutes) {
						t.Errorf("pauses of %v minutes, want %v", minutes, test.minutes)
					}
					_, warnings, _ := strings.Cut(strings.Join(s.tellings(), "\n"), "Warning EnvRestartLoop Deployment/web")
					if !strings.Contains(warnings, test.warning) || (warnings == "") != (test.warning == "") {
						t.Errorf("got the warnings %q, want %q", warnings, test.warning)
					}
				})
			})
		}
	}
}

func TestOtherToolsStampsHaveNoRepeats(t *testing.T) {
	for _, value := range []string{
		"2000-01-01T01:00:00+01:00",      // as kubectl writes it
		"2000-01-01T00:00:00.003Z",       // as a browser does
		"2000-01-01T00:00:00.000000003Z", // for another template
	} {
		simulate(t, func(s *server) {
			c := newScene("a", "Deployment")
			c.deployment.Spec.Template.Annotations[restartedAt] = value
			s.start()
			s.rotate(c, "EnvOutdated", 30*time.Second)
			s.awaitRestart(1)
			time.Sleep(time.Second)
			s.expectTold("Normal EnvRestarted Deployment/web: restarted at 2000-01-01T00:02:00",
				"Warning EnvRestartDelayed Deployment/web: the last restart was too recent, so pods run with old variables until 2000-01-01T00:02:00")
		})
	}
}

func TestAChangeToTheTemplateEndsALoopsPause(t *testing.T) {
	simulate(t, func(s *server) {
		c := newScene("a", "Deployment")
		s.stage(c)
		s.send(c.event)
		s.start()
		for i := range 5 {
			s.awaitRestart(i + 1)
			s.rotate(c, "EnvOutdated", 10*time.Second)
		}
		time.Sleep(3 * time.Minute) // The pause is 32 minutes.
		s.expectRestarts(slices.Repeat([]string{"a/web"}, 5)...)
		s.edit(func() { c.deployment.Spec.Template.Annotations["advice"], c.deployment.Generation = "followed", 100 })
		s.rotate(c, "EnvOutdated", 50*time.Second) // So soon that it would count as one more repeat.
		time.Sleep(time.Second)
		s.expectRestarts(slices.Repeat([]string{"a/web"}, 6)...)
	})
}

// A pod that starts long after the last restart, as when an autoscaler adds it, is no sign of a loop.
func TestOldRepeatsAreForgotten(t *testing.T) {
	simulate(t, func(s *server) {
		c := newScene("a", "Deployment")
		s.stage(c)
		s.send(c.event)
		s.start()
		s.awaitRestart(1)
		for i, step := range []struct {
			after   time.Duration
			repeats bool
		}{{0, true}, {0, true}, {2 * time.Hour, false}} {
			time.Sleep(step.after)
			s.rotate(c, "EnvOutdated", time.Second)
			s.awaitRestart(i + 2)
			time.Sleep(time.Second)
			if got := s.newestRecord(); strings.Contains(got, `"repeats"`) != step.repeats {
				t.Errorf("restart %d has the record %s", i+2, got)
			}
			if got := c.deployment.Spec.Template.Annotations[restartedAt]; strings.Contains(got, ".") {
				t.Errorf("restartedAt is %s, and should be in whole seconds", got)
			}
		}
	})
}

func (s *server) newestRecord() (record string) {
	s.edit(func() {
		for _, event := range s.told {
			record = max(record, event.Annotations["status.envfile.nri/last-restart"]) // It starts with the time.
		}
	})
	return record
}

// 0.4.0 wrote this value into the scene's template, and into its event, for a third repeat.
const releasedStamp = "2000-01-01T00:00:00.250705203Z"

func TestTheRepeatsThatTheReleaseStoredStillCount(t *testing.T) {
	simulate(t, func(s *server) {
		c := newScene("a", "Deployment")
		c.deployment.Spec.Template.Annotations[restartedAt] = releasedStamp
		s.start()
		s.rotate(c, "EnvOutdated", 10*time.Second)
		time.Sleep(15 * time.Minute)
		s.expectRestarts()
		time.Sleep(2 * time.Minute)
		s.expectRestarts("a/web")
	})
}

func TestARestartOfTheReleaseThatWasUndoneIsNotRepeated(t *testing.T) {
	simulate(t, func(s *server) {
		c := newScene("a", "Deployment")
		s.told["old"] = &core.Event{
			ObjectMeta:     meta.ObjectMeta{Namespace: "a", CreationTimestamp: meta.Now(), Annotations: map[string]string{restartedAt: releasedStamp}},
			InvolvedObject: core.ObjectReference{UID: c.deployment.UID}, Source: core.EventSource{Component: "nri-envfile-restarter"},
		}
		s.stageOutdated(c)
		s.start()
		time.Sleep(3 * time.Hour)
		s.expectRestarts()
		s.report(c.pod, "EnvOutdated") // with new values
		time.Sleep(time.Minute)
		s.expectRestarts("a/web")
	})
}
