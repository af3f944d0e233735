package podview

import (
	"cmp"
	"context"
	"fmt"
	"hash/fnv"
	"math"
	"slices"
	"time"
)

// Times are counted in seconds as floats here, since a tenant's grace period can overflow a Duration.
const (
	// stopMargin is how long before it begins a stop already counts as in progress. It covers the rounding of
	// timestamps and the time to register.
	stopMargin = 3.0
	// kubeletDelay is how late the kubelet may start a stop, or repeat a stop that has failed. It is the
	// kubelet's backOffPeriod with jitter:
	// https://github.com/kubernetes/kubernetes/blob/v1.37.2/pkg/kubelet/pod_workers.go
	kubeletDelay = 15.0
)

// A Stop is a pod with a container that the runtime may be stopping now.
type Stop struct {
	Pod     string        // NAMESPACE/NAME
	Left    time.Duration // the rest of its grace period; 0 if the period has just ended
	Elapsed time.Duration // since the runtime may have been asked to stop it
	// Template is a hash of the pod's namespace, grace period and images. The pods of one controller
	// share it, and so do those of a CronJob's Jobs.
	Template uint64
}

// FindStops returns the node's pods whose containers the runtime may be stopping now. uptime is how long the
// runtime has been running.
func (c *Client) FindStops(ctx context.Context, uptime time.Duration) (stops []Stop, err error) {
	err = c.list(ctx, func(item []byte, apiNow time.Time) error {
		p, err := decode[stoppingPod](item)
		if stop, stopping := p.stop(apiNow, time.Now(), uptime); stopping {
			stops = append(stops, stop)
		}
		return err
	})
	if err != nil {
		return nil, err
	}
	return stops, nil
}

// Started reports, for the UID of each of the node's pods, whether the pod has no app container left to create
// for the first time. That is true if all its app containers have started, or if the pod is being deleted.
func (c *Client) Started(ctx context.Context) (map[string]bool, error) {
	started := map[string]bool{}
	err := c.list(ctx, func(item []byte, _ time.Time) error {
		p, err := decode[stoppingPod](item)
		hasNotStarted := func(c container) bool {
			state := statusOf(c, p.Status.Containers).State
			return state.Running == nil && state.Terminated == nil
		}
		isDeleted := !p.Metadata.DeletionTimestamp.IsZero()
		started[p.Metadata.UID] = isDeleted || !slices.ContainsFunc(p.Spec.Containers, hasNotStarted)
		return err
	})
	return started, err
}

// stop reports whether the runtime may be stopping one of the pod's containers, and for how much longer. It
// needs two clocks: the API server sets the deletion timestamp, and the node sets the times in the status.
//
// The kubelet terminates a pod that is deleted, is past its activeDeadlineSeconds, or has only sidecars left. A
// stop caused by the kubelet's own eviction or by a failed probe is not visible here. The kubelet does not
// update the phase and the condition DisruptionTarget until the containers have ended. See mergePodStatus in
// https://github.com/kubernetes/kubernetes/blob/v1.37.2/pkg/kubelet/status/status_manager.go
func (p *stoppingPod) stop(apiNow, nodeNow time.Time, uptime time.Duration) (_ Stop, stopping bool) {
	elapsed := math.Inf(-1) // since the kubelet began to terminate the pod
	if end := p.Metadata.DeletionTimestamp; !end.IsZero() {
		elapsed = apiNow.Sub(end).Seconds() + p.Metadata.DeletionGrace
	}
	if start := p.Status.StartTime; p.Spec.ActiveDeadline > 0 && !start.IsZero() {
		elapsed = max(elapsed, nodeNow.Sub(start).Seconds()-p.Spec.ActiveDeadline)
	}
	if finished := p.finishedAt(); !finished.IsZero() {
		elapsed = max(elapsed, nodeNow.Sub(finished).Seconds())
	}
	// A restart of the runtime fails a stop, which the kubelet repeats with the whole grace period.
	// A second deletion with less grace does not shorten a stop that is under way.
	seconds := max(p.Metadata.DeletionGrace, p.Spec.TerminationGrace) - min(elapsed, uptime.Seconds())
	first := p.firstStop()
	if elapsed+stopMargin <= first || seconds < -kubeletDelay {
		return Stop{}, false
	}
	template := fnv.New64a()
	fmt.Fprintln(template, p.Metadata.Namespace, p.Metadata.DeletionGrace, p.Spec.TerminationGrace)
	for _, c := range slices.Concat(p.Spec.InitContainers, p.Spec.Containers) {
		fmt.Fprintln(template, c.Image)
	}
	return Stop{
		Pod:      p.Metadata.Namespace + "/" + p.Metadata.Name,
		Left:     duration(seconds),
		Elapsed:  duration(elapsed - first),
		Template: template.Sum64(),
	}, true
}

func duration(seconds float64) time.Duration {
	return time.Duration(min(max(seconds, 0), math.MaxInt32)) * time.Second
}

// firstStop returns how many seconds after the pod begins to terminate the runtime is first asked to stop a
// running container. It returns infinity if no container runs.
//
// A preStop hook runs before that request, but only a sleep hook has a known length. Sidecars are stopped after
// the app containers, from the last to the first. See killContainer in
// https://github.com/kubernetes/kubernetes/blob/v1.37.2/pkg/kubelet/kuberuntime/kuberuntime_container.go
func (p *stoppingPod) firstStop() float64 {
	next := running(p.Spec.Containers, p.Status.Containers)
	if sidecars := running(p.Spec.InitContainers, p.Status.InitContainers); len(next) == 0 && len(sidecars) > 0 {
		next = sidecars[len(sidecars)-1:]
	}
	first := math.Inf(1)
	for _, c := range append(next, running(p.Spec.EphemeralContainers, p.Status.EphemeralContainers)...) {
		first = min(first, c.Lifecycle.PreStop.Sleep.Seconds)
	}
	return first
}

// finishedAt returns when an init container failed or the last app container ended, if that container will not
// be restarted. Otherwise it returns zero. It ignores restartPolicyRules, so it may treat a container as
// finished although the container is about to be restarted.
func (p *stoppingPod) finishedAt() (last time.Time) {
	for _, c := range p.Spec.InitContainers {
		if end := p.finalEnd(c, p.Status.InitContainers); end != nil && end.ExitCode != 0 {
			return end.FinishedAt
		}
	}
	for _, c := range p.Spec.Containers {
		end := p.finalEnd(c, p.Status.Containers)
		if end == nil {
			return time.Time{}
		}
		if end.FinishedAt.After(last) {
			last = end.FinishedAt
		}
	}
	return last
}

// finalEnd returns how a container ended, or nil if it has not ended or will be restarted.
func (p *stoppingPod) finalEnd(c container, statuses []containerStatus) *termination {
	end := statusOf(c, statuses).State.Terminated
	if end == nil {
		return nil
	}
	policy := cmp.Or(c.RestartPolicy, p.Spec.RestartPolicy)
	if policy == "Never" || (policy == "OnFailure" && end.ExitCode == 0) {
		return end
	}
	return nil
}

func running(containers []container, statuses []containerStatus) []container {
	isNotRunning := func(c container) bool { return statusOf(c, statuses).State.Running == nil }
	return slices.DeleteFunc(slices.Clone(containers), isNotRunning)
}

func statusOf(c container, statuses []containerStatus) containerStatus {
	if i := slices.IndexFunc(statuses, func(s containerStatus) bool { return s.Name == c.Name }); i >= 0 {
		return statuses[i]
	}
	return containerStatus{}
}

// A stoppingPod has the fields of the API's Pod that show whether it is terminating.
type stoppingPod struct {
	Metadata struct {
		Namespace         string    `json:"namespace"`
		Name              string    `json:"name"`
		UID               string    `json:"uid"`
		DeletionTimestamp time.Time `json:"deletionTimestamp"` // the end of the grace period
		DeletionGrace     float64   `json:"deletionGracePeriodSeconds"`
	} `json:"metadata"`
	Spec struct {
		RestartPolicy       string      `json:"restartPolicy"`
		ActiveDeadline      float64     `json:"activeDeadlineSeconds"`
		TerminationGrace    float64     `json:"terminationGracePeriodSeconds"`
		InitContainers      []container `json:"initContainers"`
		Containers          []container `json:"containers"`
		EphemeralContainers []container `json:"ephemeralContainers"`
	} `json:"spec"`
	Status struct {
		StartTime           time.Time         `json:"startTime"`
		InitContainers      []containerStatus `json:"initContainerStatuses"`
		Containers          []containerStatus `json:"containerStatuses"`
		EphemeralContainers []containerStatus `json:"ephemeralContainerStatuses"`
	} `json:"status"`
}

type container struct {
	Name          string `json:"name"`
	Image         string `json:"image"`
	RestartPolicy string `json:"restartPolicy"`
	Lifecycle     struct {
		PreStop struct {
			Sleep struct {
				Seconds float64 `json:"seconds"`
			} `json:"sleep"`
		} `json:"preStop"`
	} `json:"lifecycle"`
}

type containerStatus struct {
	Name  string `json:"name"`
	State struct {
		Running    *struct{}    `json:"running"`
		Terminated *termination `json:"terminated"`
	} `json:"state"`
}

type termination struct {
	ExitCode   int       `json:"exitCode"`
	FinishedAt time.Time `json:"finishedAt"`
}
