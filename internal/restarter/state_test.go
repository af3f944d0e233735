package restarter_test

import (
	"net/http"
	"strings"
	"sync"
	"testing"
	"time"

	core "k8s.io/api/core/v1"
)

func TestOnlyTheNewestStateCounts(t *testing.T) {
	for states, restarts := range map[string]bool{
		"EnvOutdated EnvCurrent":             false,
		"EnvOutdated EnvUnreadable":          false,
		"EnvOutdated EnvCurrent EnvOutdated": true,
		"EnvUnreadable EnvOutdated":          true,
		"EnvOutdated EnvInjected":            true,
	} {
		simulate(t, func(s *server) {
			c := newScene("a", "Deployment")
			s.stage(c)
			for state := range strings.FieldsSeq(states) {
				s.report(c.pod, state)
				time.Sleep(2 * time.Minute)
			}
			s.start()
			time.Sleep(time.Minute)
			if got := len(s.tellings()) > 0; got != restarts {
				t.Errorf("%s: told %q", states, s.tellings())
			}
		})
	}
}

func TestAWaitingRestartIsCalledOff(t *testing.T) {
	for _, state := range []string{"EnvCurrent", "EnvUnreadable"} {
		simulate(t, func(s *server) {
			c := newScene("a", "Deployment")
			c.deployment.Spec.Template.Annotations[restartedAt] = "2000-01-01T00:00:00Z"
			s.start()
			s.rotate(c, "EnvOutdated", 70*time.Second)
			time.Sleep(49 * time.Second)
			s.report(c.pod, state)
			time.Sleep(20 * time.Minute)
			s.expectRestarts()
			s.expectTold("Warning EnvRestartDelayed")
		})
	}
}

func TestAnEventThatComesDuringACheckIsNotLost(t *testing.T) {
	simulate(t, func(s *server) {
		c := newScene("a", "Deployment")
		s.stage(c)
		c.event.CreationTimestamp.Time = time.Now().Add(-2 * time.Hour) // It has expired by the first check.
		s.send(c.event)
		var once sync.Once
		s.answered = func(request *http.Request) {
			if isList(request) {
				once.Do(func() {
					s.report(c.pod, "EnvOutdated")
					time.Sleep(time.Second)
				})
			}
		}
		s.start()
		time.Sleep(5 * time.Second)
		s.expectRestarts("a/web")
	})
}

func TestNoRestartIntoAnotherContainersRefusal(t *testing.T) {
	simulate(t, func(s *server) {
		c := newScene("a", "Deployment")
		other := c.replica("other")
		other.Name, other.UID = c.pod.Name, c.pod.UID
		other.Status.ContainerStatuses[0].Name = "other"
		c.pod.Status.ContainerStatuses = append(c.pod.Status.ContainerStatuses, other.Status.ContainerStatuses[0])
		s.stage(c)
		s.report(other, "EnvUnreadable")
		s.send(c.event)
		s.start()
		time.Sleep(7 * time.Minute)
		s.expectTold("Warning EnvNotRestarted Pod/web-1: a new pod would be refused")
		s.report(other, "EnvCurrent")
		time.Sleep(time.Minute)
		s.expectRestarts("a/web")
	})
}

// The node sends nothing when the obstacle is removed, and the first event has long expired.
func TestAChangeOutlastsWhatHindersIt(t *testing.T) {
	for name, test := range map[string]struct {
		kind, told string
		hinder     func(c *scene, on bool)
	}{
		"a pause": {"Deployment", "Warning EnvNotRestarted Deployment/web: the Deployment is paused", func(c *scene, on bool) { c.deployment.Spec.Paused = on }},
		"a stuck release": {"Deployment", "Warning EnvRestartDelayed Deployment/web: pods of an earlier template", func(c *scene, on bool) {
			c.deployment.Spec.Template.Spec.Containers[0].Image = map[bool]string{true: "app:broken", false: "app:1"}[on]
		}},
		"a slow roll-out": {"StatefulSet", "Warning EnvRestartDelayed StatefulSet/web: pods run with old variables", func(c *scene, on bool) {
			c.statefulSet.Status.UpdatedReplicas = map[bool]int32{true: 1, false: 2}[on]
		}},
	} {
		t.Run(name, func(t *testing.T) {
			simulate(t, func(s *server) {
				c := newScene("a", test.kind)
				test.hinder(c, true)
				s.stageOutdated(c)
				s.start()
				time.Sleep(5*time.Hour + 10*time.Minute)
				s.expectRestarts()
				s.expectTold(test.told)
				s.edit(func() { test.hinder(c, false) })
				time.Sleep(20 * time.Second)
				s.expectRestarts("a/web")
			})
		})
	}
}

func TestManyWaitingReplicasAreCheckedAsOne(t *testing.T) {
	simulate(t, func(s *server) {
		s.send(s.rotation("a", 300)...)
		c := newScene("a", "Deployment")
		c.deployment.Spec.Paused = true
		s.put(c.deployment)
		stop := s.start()
		time.Sleep(9 * time.Minute)
		stop()
		if gets := s.requests[http.MethodGet]; gets > 300+4*(9*4+1) {
			t.Errorf("%d requests; want one for each pod, and then four for each check", gets)
		}
	})
}

// undo takes restartedAt off the Deployment again, as an operator or a rollback does, and leaves its pod.
func (s *server) undo(c *scene) {
	s.edit(func() { delete(c.deployment.Spec.Template.Annotations, restartedAt) })
}

func TestARestartThatIsUndoneIsNotRepeated(t *testing.T) {
	simulate(t, func(s *server) {
		c := newScene("a", "Deployment")
		late := c.replica("late")
		s.stage(c)
		s.put(late)
		s.answered = func(*http.Request) { s.undo(c) }
		s.send(c.event)
		s.keepReporting(c.event)
		stop := s.start()
		time.Sleep(40 * time.Second)
		s.report(late, "EnvOutdated")
		for range 10 {
			time.Sleep(25 * time.Minute)
			stop()
			stop = s.start()
		}
		s.expectRestarts("a/web")
		s.expectTold("Normal EnvRestarted", "Warning EnvNotRestarted Deployment/web: the restart at 2000-01-01T00:00:00Z has been undone")

		s.report(c.pod, "EnvOutdated") // with new values
		time.Sleep(time.Minute)
		s.expectRestarts("a/web", "a/web")
	})
}

func TestAnUndoneRestartCountsForTheLeastPause(t *testing.T) {
	simulate(t, func(s *server) {
		c := newScene("a", "Deployment")
		s.stage(c)
		s.answered = func(*http.Request) { s.undo(c) }
		s.start()
		for range 6 {
			s.report(c.pod, "EnvOutdated")
			time.Sleep(65 * time.Second)
		}
		for i := 2; i <= 3; i++ {
			if gap := s.awaitRestart(i); gap < minInterval {
				t.Errorf("restart %d came after %v", i, gap)
			}
		}
	})
}

func TestABadSecretThatIsPutBackCausesNoFurtherRestart(t *testing.T) {
	simulate(t, func(s *server) {
		c := newScene("a", "Deployment")
		s.stage(c)
		s.send(c.event)
		stop := s.start()
		time.Sleep(5 * time.Minute)
		s.undo(c)
		time.Sleep(time.Minute) // The kubelet has yet to write the old value.
		s.report(c.pod, "EnvCurrent")
		stop()
		s.edit(func() { s.told = map[string]*core.Event{} }) // Only the node's events are left.
		s.start()
		time.Sleep(time.Hour)
		s.expectRestarts("a/web")
	})
}

func TestAnUndoLongAfterTheRestartIsNotRepeated(t *testing.T) {
	simulate(t, func(s *server) {
		c := newScene("a", "Deployment")
		s.stageOutdated(c)
		s.start()
		time.Sleep(3 * time.Hour) // The roll-out is stuck, and EnvRestarted expires.
		s.undo(c)
		time.Sleep(time.Hour)
		s.expectRestarts("a/web")
		s.expectTold("Normal EnvRestarted", "Warning EnvNotRestarted Deployment/web: the restart at", "Warning EnvRestartDelayed Deployment/web: pods of an earlier")
	})
}

func TestAnAbortedRollout(t *testing.T) {
	for name, test := range map[string]struct {
		release  bool // someone changes the template before the abort
		told     string
		restarts []string // once the values have changed again
	}{
		"the restart":        {false, "the Rollout has aborted the restart", []string{"a/web", "a/web"}},
		"and then a release": {true, "the Rollout has aborted a release", []string{"a/web"}},
	} {
		t.Run(name, func(t *testing.T) {
			simulate(t, func(s *server) {
				c := newScene("a", "Rollout")
				s.stageOutdated(c)
				s.start()
				s.awaitRestart(1)
				s.edit(func() {
					if test.release {
						c.rollout.Spec.Template.Spec.Containers[0].Image = "app:broken"
					}
					c.rollout.Status.ObservedGeneration, c.rollout.Status.CurrentPodHash, c.rollout.Status.Abort = "2", "2", true
				})
				time.Sleep(time.Minute)
				s.expectTold("Normal EnvRestarted", "Warning EnvRestartDelayed Rollout/web: "+test.told)
				time.Sleep(3 * time.Hour)
				s.expectRestarts("a/web")
				s.report(c.pod, "EnvOutdated") // with new values
				time.Sleep(time.Minute)
				s.expectRestarts(test.restarts...)
			})
		})
	}
}
