package restarter_test

import (
	"fmt"
	"log/slog"
	"net/http"
	"regexp"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	apps "k8s.io/api/apps/v1"
	core "k8s.io/api/core/v1"
	meta "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/rest"

	"github.com/nri-envfile/nri-envfile/internal/restarter"
	"github.com/nri-envfile/nri-envfile/internal/rules/spec"
)

func TestOneEvent(t *testing.T) {
	const (
		deployment, statefulSet, daemonSet = "Deployment", "StatefulSet", "DaemonSet"

		refusedPod = "Warning EnvNotRestarted Pod/web-1: "
		blocked    = "Warning EnvRestartBlocked Pod/web-1: "
		earlier    = "Warning EnvRestartDelayed %s/web: pods of an earlier template"
		rolling    = "Warning EnvRestartDelayed %s/web: pods run with old variables, and their restart waits until the roll-out"
		unknown    = "Warning EnvNotRestarted %s/web: the restarter does not know what the update strategy InPlace would do"
		canary     = "canary"
	)
	restarted := func(kind string) string {
		return "Normal EnvRestarted " + kind + "/web: restarted at 2000-01-01T00:00:00Z, as "
	}
	podKey := func(c *scene) {
		c.deployment.Spec.Template.Annotations = map[string]string{spec.PodKey: asksToRestart}
		c.rollOut()
	}
	sidecar := func(c *scene) {
		c.pod.Spec.InitContainers, c.pod.Spec.Containers = c.pod.Spec.Containers, nil
		c.pod.Status.InitContainerStatuses, c.pod.Status.ContainerStatuses = c.pod.Status.ContainerStatuses, nil
	}
	standIn := func(named string) func(*scene) {
		return func(c *scene) {
			c.deployment.Spec.Template.Annotations = map[string]string{spec.StandInKey("db"): asksToRestart}
			c.rollOut()
			c.pod.Spec.Containers[0].EnvFrom = []core.EnvFromSource{{SecretRef: &core.SecretEnvSource{LocalObjectReference: core.LocalObjectReference{Name: named}}}}
		}
	}
	byWebhook := func(c *scene) {
		delete(c.deployment.Spec.Template.Annotations, appKey)
		delete(c.replicaSet.Spec.Template.Annotations, appKey)
	}
	partition := func(at, start int32) func(*scene) {
		return func(c *scene) {
			c.statefulSet.Spec.UpdateStrategy.RollingUpdate = &apps.RollingUpdateStatefulSetStrategy{Partition: &at}
			c.statefulSet.Spec.Ordinals = &apps.StatefulSetOrdinals{Start: start}
		}
	}
	unready := func(c *scene) { c.pod.Status.Conditions[0].Status = core.ConditionFalse }
	rolledBack := func(c *scene) {
		c.daemonSet.Annotations[apps.DeprecatedTemplateGeneration], c.daemonSet.Status.UpdatedNumberScheduled = "3", 2
	}
	for _, test := range []struct {
		name, kind string
		change     func(*scene)
		told       string // the events' beginnings, a line each
	}{
		{"outdated", deployment, func(*scene) {}, restarted(deployment) + "container app of pod web-1 has outdated variables"},
		{"outdated", statefulSet, func(*scene) {}, restarted(statefulSet)},
		{"outdated", daemonSet, func(*scene) {}, restarted(daemonSet)},
		{"missed", deployment, func(c *scene) { c.event.Reason = "EnvMissed" }, restarted(deployment) + "container app of pod web-1 started without its variables"},
		{"the pod's key", deployment, podKey, restarted(deployment)},
		{"a stand-in", deployment, standIn("db.envfile.nri"), restarted(deployment)},
		{"a stand-in that the container does not name", deployment, standIn("other"), ""},
		{"a sidecar", deployment, sidecar, restarted(deployment)},
		{"a last restart in the future", statefulSet, func(c *scene) { c.statefulSet.Spec.Template.Annotations[restartedAt] = "2001-01-01T00:00:00Z" }, restarted(statefulSet)},
		{"a last restart that is no time", statefulSet, func(c *scene) { c.statefulSet.Spec.Template.Annotations[restartedAt] = canary }, restarted(statefulSet)},
		{"rolled back", daemonSet, rolledBack, restarted(daemonSet)},
		{"at the partition", statefulSet, partition(1, 0), restarted(statefulSet)},

		{"outdated", "Rollout", func(*scene) {}, restarted("Rollout")},
		{"a canary", "Rollout", func(c *scene) { c.rollout.Status.StableRS = "0" }, fmt.Sprintf(rolling, "Rollout")},
		{"a halted canary", "Rollout", func(c *scene) { unready(c); c.rollout.Status.StableRS = "0" }, restarted("Rollout")},
		{"an old template", "Rollout", func(c *scene) { c.rollout.Status.CurrentPodHash = "2" }, fmt.Sprintf(earlier, "Rollout")},
		{"paused", "Rollout", func(c *scene) { c.rollout.Spec.Paused = true }, "Warning EnvNotRestarted Rollout/web: the Rollout is paused"},
		{"workloadRef", "Rollout", func(c *scene) {
			c.rollout.Spec.WorkloadRef, c.rollout.Spec.Selector, c.rollout.Spec.Template = &meta.TypeMeta{Kind: "Deployment"}, nil, core.PodTemplateSpec{}
		}, "Warning EnvNotRestarted Rollout/web: the Rollout has no template of its own"},

		{
			"Recreate", deployment, func(c *scene) { c.deployment.Spec.Strategy.Type = "Recreate" },
			restarted(deployment) + "container app of pod web-1 has outdated variables; no old pod serves meanwhile",
		},
		{
			"one replica", statefulSet, func(c *scene) { c.statefulSet.Spec.Replicas = new(int32(1)) },
			restarted(statefulSet) + "container app of pod web-1 has outdated variables; no old pod serves meanwhile",
		},
		{"Recreate, and a pod that is not ready", statefulSet, func(c *scene) {
			unready(c)
			c.statefulSet.Spec.UpdateStrategy.Type = "Recreate"
		}, restarted(statefulSet) + "container app of pod web-1 has outdated variables; no old pod serves meanwhile"},
		{"an unknown strategy", statefulSet, func(c *scene) { c.statefulSet.Spec.UpdateStrategy.Type = "InPlace" }, fmt.Sprintf(unknown, statefulSet)},
		{"an unknown strategy", daemonSet, func(c *scene) { c.daemonSet.Spec.UpdateStrategy.Type = "InPlace" }, fmt.Sprintf(unknown, daemonSet)},
		{"an unknown strategy", deployment, func(c *scene) { c.deployment.Spec.Strategy.Type = "InPlace" }, fmt.Sprintf(unknown, deployment)},
		{"a roll-out under way", statefulSet, func(c *scene) { c.statefulSet.Status.UpdatedReplicas = 1 }, fmt.Sprintf(rolling, statefulSet)},
		{"a roll-out that has reached the partition", statefulSet, func(c *scene) { partition(1, 0)(c); c.statefulSet.Status.UpdatedReplicas = 1 }, restarted(statefulSet)},
		{
			"a pod that is starting in a roll-out", statefulSet, func(c *scene) { unready(c); c.statefulSet.Status.UpdatedReplicas = 1 },
			blocked + "\n" + fmt.Sprintf(rolling, statefulSet),
		},

		{"a halted roll-out", deployment, unready, restarted(deployment)},
		{"a halted roll-out", daemonSet, unready, restarted(daemonSet)},
		{"a halted roll-out", statefulSet, unready, restarted(statefulSet) + "\n" + blocked},
		{"a halted roll-out, Parallel", statefulSet, func(c *scene) {
			unready(c)
			c.statefulSet.Spec.PodManagementPolicy, c.statefulSet.Status.UpdatedReplicas = apps.ParallelPodManagement, 1
		}, restarted(statefulSet)},
		{"halted by an old pod", statefulSet, func(c *scene) { unready(c); c.statefulSet.Status.UpdateRevision = "web-2" }, blocked},

		{"unreadable", deployment, func(c *scene) { c.event.Reason = "EnvUnreadable" }, ""},
		{"an event that expires", deployment, func(c *scene) { c.event.DeletionTimestamp = new(meta.Now()) }, ""},
		{"an event in another namespace", deployment, func(c *scene) { c.event.Namespace = "other" }, ""},
		{"an event about another kind", deployment, func(c *scene) { c.event.InvolvedObject.Kind = "Service" }, ""},
		{"a path for a name", deployment, func(c *scene) { c.event.InvolvedObject.Name = "../" + canary }, ""},
		{"no such pod", deployment, func(c *scene) { c.event.InvolvedObject.Name = "gone" }, ""},
		{"another UID", deployment, func(c *scene) { c.pod.UID = "new" }, ""},
		{"no container", deployment, func(c *scene) { c.event.Annotations, c.pod.Status.ContainerStatuses[0].ContainerID = nil, "" }, ""},
		{"another container", deployment, func(c *scene) { c.pod.Status.ContainerStatuses[0].ContainerID = "containerd://new" }, ""},
		{"an ended container", deployment, func(c *scene) { c.pod.Status.ContainerStatuses[0].State.Running = nil }, ""},
		{"a pod being deleted", deployment, func(c *scene) { c.pod.DeletionTimestamp = new(meta.Now()) }, ""},
		{"warn", deployment, func(c *scene) { c.pod.Annotations[appKey] = asksToWarn }, ""},
		{"a malformed annotation", deployment, func(c *scene) { c.pod.Annotations[appKey] = "{" + canary }, ""},
		{"none beside the pod's key", deployment, func(c *scene) { podKey(c); c.pod.Annotations[appKey] = "none" }, ""},
		{"a sidecar under the pod's key", deployment, func(c *scene) { podKey(c); sidecar(c) }, ""},
		{"an old template", deployment, func(c *scene) { c.deployment.Spec.Template.Spec.Containers[0].Image = "app:2" }, fmt.Sprintf(earlier, deployment)},
		{"an old template", statefulSet, func(c *scene) { c.statefulSet.Status.UpdateRevision = "web-2" }, fmt.Sprintf(earlier, statefulSet)},
		{"an old template", daemonSet, func(c *scene) { c.daemonSet.Annotations[apps.DeprecatedTemplateGeneration] = "2" }, fmt.Sprintf(earlier, daemonSet)},
		{"the last old pod", daemonSet, func(c *scene) {
			rolledBack(c)
			c.daemonSet.Spec.Template.Annotations[restartedAt] = "2000-01-01T00:00:00Z"
		}, ""},
		{"an owner with another UID", deployment, func(c *scene) { c.replicaSet.UID = "new" }, ""},
		{"an owner's owner with another UID", deployment, func(c *scene) { c.deployment.UID = "new" }, ""},
		{"a path for an owner", deployment, func(c *scene) { c.pod.OwnerReferences[0].Name = "x/../" + c.replicaSet.Name }, ""},
		{"a pod that is not selected", daemonSet, func(c *scene) { c.pod.Labels["app"] = "other" }, ""},
		{"a ReplicaSet that is not selected", deployment, func(c *scene) { c.replicaSet.Labels = nil }, ""},
		{"a workload being deleted", deployment, func(c *scene) { c.deployment.DeletionTimestamp = new(meta.Now()) }, ""},

		{"only the pod asks", deployment, byWebhook, refusedPod + "the pod asks for onChange: restart, but the template of its Deployment does not"},
		{"only the pod asks, paused", deployment, func(c *scene) { byWebhook(c); c.deployment.Spec.Paused = true }, refusedPod + "the Deployment is paused"},
		{"a bare pod", deployment, func(c *scene) { c.pod.OwnerReferences[0].Controller = nil }, refusedPod + "no workload controls"},
		{"a static pod", deployment, func(c *scene) {
			c.pod.Annotations[core.MirrorPodAnnotationKey], c.pod.UID = string(c.pod.UID), "mirror"
			c.pod.OwnerReferences = controlledBy("v1", "Node", c.pod)
		}, refusedPod + "this is a static pod"},
		{"a Job", deployment, func(c *scene) { c.pod.OwnerReferences = controlledBy("batch/v1", "Job", c.pod) }, refusedPod + "a Job controls"},
		{"a bare ReplicaSet", deployment, func(c *scene) { c.replicaSet.OwnerReferences = nil }, refusedPod + "the kind apps/v1/ReplicaSet controls"},
		{"another group's kind", statefulSet, func(c *scene) { c.pod.OwnerReferences[0].APIVersion = "apps.kruise.io/v1" }, refusedPod + "the kind apps.kruise.io/v1/StatefulSet"},
		{"paused", deployment, func(c *scene) { c.deployment.Spec.Paused = true }, "Warning EnvNotRestarted Deployment/web: the Deployment is paused"},
		{"OnDelete", statefulSet, func(c *scene) { c.statefulSet.Spec.UpdateStrategy.Type = "OnDelete" }, "Warning EnvNotRestarted StatefulSet/web: the update strategy is OnDelete"},
		{"OnDelete", daemonSet, func(c *scene) { c.daemonSet.Spec.UpdateStrategy.Type = "OnDelete" }, "Warning EnvNotRestarted DaemonSet/web: the update strategy is OnDelete"},
		{"below the partition", statefulSet, partition(2, 0), refusedPod + "the StatefulSet's partition"},
		{"below the partition, from 1", statefulSet, partition(1, 1), refusedPod + "the StatefulSet's partition"},
	} {
		t.Run(test.kind+"/"+test.name, func(t *testing.T) {
			simulate(t, func(s *server) {
				c := newScene("a", test.kind)
				test.change(c)
				c.event.Message = canary
				s.stage(c)
				s.send(c.event, c.event)
				stop := s.start()
				time.Sleep(4*time.Minute + 50*time.Second) // After five minutes, a restart that has replaced no pod gets a Warning.
				stop()

				s.expectTold(strings.FieldsFunc(test.told, func(r rune) bool { return r == '\n' })...)
				if strings.Contains(test.told, "EnvRestarted") {
					s.expectRestarts("a/web")
					return
				}
				s.expectRestarts()
				waits := test.name == "the last old pod" || regexp.MustCompile("Delayed|Blocked|paused|OnDelete|InPlace|partition").MatchString(test.told)
				if waits != (s.requests[http.MethodGet] > 14) {
					s.Errorf("whether the container is checked again should be %t: %v", waits, s.requests)
				}
				if all := s.log.String() + fmt.Sprint(s.tellings()); strings.Contains(all, canary) {
					s.Errorf("a tenant's text was repeated: %s", all)
				}
			})
		})
	}
}

// rotation stages a Deployment with that many pods, and returns an event for each.
func (s *server) rotation(namespace string, replicas int) (events []*core.Event) {
	c := newScene(namespace, "Deployment")
	s.stage(c)
	for i := range replicas {
		pod := c.replica(fmt.Sprint("replica-", i))
		s.put(pod)
		events = append(events, outdated(pod))
	}
	return events
}

func TestManyReplicasAndTwoInstancesCauseOneRollOut(t *testing.T) {
	simulate(t, func(s *server) {
		var patches atomic.Int32
		s.intercept = func(request *http.Request) int {
			if request.Method == http.MethodPatch {
				patches.Add(1)
				time.Sleep(time.Second) // Both have read the Deployment before either writes.
			}
			return 0
		}
		s.send(s.rotation("a", 100)...)
		s.start()
		s.start()
		time.Sleep(time.Hour)
		s.expectRestarts("a/web")
		s.expectTold("Normal EnvRestarted", "Warning EnvRestartDelayed Deployment/web: pods of an earlier template") // This server replaces no pod.
		if patches.Load() != 2 {
			t.Errorf("%d patches, want one from each instance", patches.Load())
		}
	})
}

func TestOneChangeRestartsFiftyWorkloadsOnceEach(t *testing.T) {
	simulate(t, func(s *server) {
		var want []string
		for i := range 50 {
			c := newScene("a", "Deployment")
			c.deployment.ObjectMeta = metaOf("a", fmt.Sprint("web", i))
			c.deployment.Generation = int64(i) // It names the ReplicaSet.
			c.rollOut()
			second := c.replica(fmt.Sprint("second-", i))
			s.put(c.deployment, c.replicaSet, c.pod, second)
			s.send(c.event, outdated(second))
			want = append(want, "a/"+c.deployment.Name)
		}
		s.start()
		time.Sleep(time.Minute)
		s.expectRestarts(want...)
		time.Sleep(8 * time.Minute)
		s.expectRestarts(want...)
	})
}

func TestNamespaces(t *testing.T) {
	simulate(t, func(s *server) {
		s.send(slices.Concat(s.rotation("a", 1), s.rotation("b", 1))...)
		s.start("b", "c")
		time.Sleep(time.Hour)
		s.expectRestarts("b/web")
	})
}

func TestRefusalIsToldOnce(t *testing.T) {
	simulate(t, func(s *server) {
		s.intercept = func(request *http.Request) int {
			if request.Method == http.MethodPatch {
				return http.StatusForbidden
			}
			return 0
		}
		s.send(s.rotation("a", 5)...)
		stop := s.start()
		time.Sleep(time.Hour)
		stop()
		s.expectTold("Warning EnvNotRestarted Deployment/web: the API server refused the restart")
		if s.requests[http.MethodPatch] != 5 {
			t.Errorf("want one patch for each event: %v", s.requests)
		}
	})
}

func TestChangeIsNotLost(t *testing.T) {
	// Each case sets up an obstacle, and returns a function that removes it.
	for name, test := range map[string]struct {
		kind   string
		hinder func(*server, *scene) func()
	}{
		"the API server is down": {"Deployment", func(s *server, _ *scene) func() {
			return s.failWhile(http.MethodGet, http.StatusServiceUnavailable)
		}},
		"the workload keeps changing": {"Deployment", func(s *server, _ *scene) func() {
			return s.failWhile(http.MethodPatch, http.StatusConflict)
		}},
		"the Pod's status is behind": {"Deployment", func(_ *server, c *scene) func() {
			statuses := c.pod.Status.ContainerStatuses
			c.pod.Status.ContainerStatuses = nil
			return func() { c.pod.Status.ContainerStatuses = statuses }
		}},
		"the StatefulSet's status is behind": {"StatefulSet", func(_ *server, c *scene) func() {
			c.statefulSet.Generation++
			return func() { c.statefulSet.Status.ObservedGeneration++ }
		}},
		"the DaemonSet's status is behind": {"DaemonSet", func(_ *server, c *scene) func() {
			c.daemonSet.Generation++
			return func() { c.daemonSet.Status.ObservedGeneration++ }
		}},
		"the watch ends just before the event": {"Deployment", func(s *server, c *scene) func() {
			event := c.event
			c.event = &core.Event{}
			return func() { s.watchEra, s.events = s.watchEra+1, []*core.Event{event} }
		}},
	} {
		t.Run(name, func(t *testing.T) {
			simulate(t, func(s *server) {
				c := newScene("a", test.kind)
				end := test.hinder(s, c)
				s.stage(c)
				s.send(c.event)
				s.start()
				time.Sleep(50 * time.Second)
				s.expectRestarts()
				s.edit(end)
				time.Sleep(2 * time.Minute)
				s.expectRestarts("a/web")
			})
		})
	}
}

// failWhile answers requests of a method with an error, until end is called.
func (s *server) failWhile(method string, code int) (end func()) {
	var ended atomic.Bool
	s.intercept = func(request *http.Request) int {
		if request.Method == method && !ended.Load() {
			return code
		}
		return 0
	}
	return func() { ended.Store(true) }
}

// forged returns events about pods that do not exist, each as large as the restarter accepts.
func forged(namespace string, count int) (events []*core.Event) {
	pod := newScene(namespace, "Deployment").pod
	for i := range count {
		pod.Name = fmt.Sprintf("%0253d", i)
		events = append(events, outdated(pod))
	}
	return events
}

func TestFloodIsLimitedAndSlowsNoOtherNamespace(t *testing.T) {
	simulate(t, func(s *server) {
		var (
			lookups atomic.Int32
			hold    sync.Once
		)
		s.intercept = func(request *http.Request) int {
			if strings.Contains(request.URL.Path, "/flooded/") {
				hold.Do(func() { time.Sleep(time.Second) }) // All of the flood arrives meanwhile.
				lookups.Add(1)
			}
			return 0
		}
		huge := forged("flooded", 1)[0]
		huge.Annotations[spec.EventContainerID] = strings.Repeat("0", 1000)
		huge.InvolvedObject.Name = "huge"
		s.put(&core.Pod{ObjectMeta: meta.ObjectMeta{Namespace: "flooded", Name: "huge", UID: huge.InvolvedObject.UID}})
		s.send(huge)
		s.send(forged("flooded", 3000)...)
		stop := s.start()
		time.Sleep(5 * time.Second)
		s.send(s.rotation("a", 1)...)
		time.Sleep(time.Second)
		s.expectRestarts("a/web")
		during := lookups.Load()
		time.Sleep(time.Hour)
		stop()
		if during > 1000 || lookups.Load() != 2000 {
			t.Errorf("%d lookups before the other namespace's restart and %d in all; want a part of 2000", during, lookups.Load())
		}
		if count := strings.Count(s.log.String(), "too many events"); count != 1 {
			t.Errorf("the overflow was logged %d times", count)
		}
	})
}

// Two restarts in one second would write the same annotation.
func TestIntervalUnderASecond(t *testing.T) {
	err := restarter.Run(t.Context(), &rest.Config{Transport: newServer(t)}, restarter.Config{}, slog.New(slog.DiscardHandler))
	if !strings.Contains(fmt.Sprint(err), "make it 1s or more") {
		t.Errorf("got %v", err)
	}
}
