package status

import (
	"cmp"
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/nri-envfile/nri-envfile/internal/rules/notice"
	"github.com/nri-envfile/nri-envfile/internal/rules/spec"
)

// A State says whether a container has its variables. States are public, and docs/commands.md explains them.
type State string

const (
	current    State = "current"
	injected   State = "injected"
	outdated   State = "outdated"
	unreadable State = "unreadable"
	missed     State = "missed"
	refused    State = "refused"
	waiting    State = "waiting"
	unknown    State = "unknown"
)

func (s State) isTrouble() bool {
	return slices.Contains([]State{outdated, unreadable, missed, refused}, s)
}

// maxAge is how old a node's event may be and still show that a container is current. The node repeats the
// event periodically, and maxAge allows for one lost repeat, or for clocks that differ.
const maxAge = 2 * notice.RepeatAfter

// isGuardError reports whether a runtime's message says that it could not mount the guard.
func isGuardError(message string) bool { return strings.Contains(message, "/nri-envfile-required") }

// refusal returns the plugin's refusal from the end of a runtime's error message, or "" if there is none.
func refusal(message string) string {
	_, after, _ := strings.Cut(message, " envfile: ")
	return after
}

// isInTrouble reports whether a container that gets no files was refused, or runs with a placeholder.
func (s survey) isInTrouble(c Container) bool {
	s.judge(&c)
	return c.State.isTrouble()
}

// judge sets a container's State, Since, Message and Variables.
func (s survey) judge(c *Container) {
	run := cmp.Or(c.status.State.Running, c.status.State.Terminated)
	if run.StartedAt.Unix() <= 0 { // containerd gives the epoch for a start that failed.
		s.judgeUnstarted(c)
		return
	}
	_, id, _ := strings.Cut(c.status.ContainerID, "://")
	start, isInjected := s.events[topic{namespace: c.Namespace, injected: id}]
	if err := json.Unmarshal([]byte(start.Metadata.Annotations[spec.EventVariables]), &c.Variables); err != nil {
		c.Variables = nil
	}
	last, isReported := s.events[topic{namespace: c.Namespace, stateOf: id}]
	isRunning := run == c.status.State.Running
	recentlyInjected := time.Since(start.LastTimestamp) <= maxAge
	recentlyCurrent := last.Reason == notice.EnvCurrent && time.Since(last.LastTimestamp) <= maxAge
	c.State = injected
	c.Since = run.StartedAt
	switch {
	case last.Reason == notice.EnvMissed:
		c.State = missed
	case last.Reason == notice.EnvOutdated && isRunning:
		c.State = outdated
	case last.Reason == notice.EnvUnreadable && isRunning:
		c.State = unreadable
	case !c.Guarded && !isReported && !isInjected:
		c.State = unknown
		c.Message = "it has no guard, and no event tells whether it got its variables; give it the guard"
	case !isRunning || c.OnChange == unwatched:
	case s.events == nil:
		c.Message = "only events tell whether its files have changed"
	case s.reporting != nil && !s.reporting[c.node]:
		c.Message = "changes go unreported: the node " + c.node + " has no plugin pod that is ready and has API server access"
	case !recentlyInjected && !recentlyCurrent:
		c.Message = "no recent event tells whether its files have changed; " +
			"if this continues, check its node's plugin, and that the API server's --event-ttl is 10m or more"
	default:
		c.State = current
	}
	if c.State.isTrouble() {
		c.Since = last.FirstTimestamp
		c.Message = strings.TrimPrefix(last.Message, "Container "+c.Name+" ")
	}
	if isRunning && last.Reason.CallsForRestart() {
		s.addRestarterEvents(c, run.StartedAt)
	}
}

// addRestarterEvents adds to a container's Message what the restarter has said about its pod and its workload.
func (s survey) addRestarterEvents(c *Container, started time.Time) {
	for _, object := range []string{"Pod/" + c.Pod, c.workload} {
		e := s.events[topic{namespace: c.Namespace, restarterOn: object}]
		if e.LastTimestamp.After(started) { // An event from before the container started is about other containers.
			c.Message += fmt.Sprintf("; %s of %s: %s", e.Reason, object, e.Message)
		}
	}
}

// judgeUnstarted is judge for a container that waits, or that the runtime could not start.
func (s survey) judgeUnstarted(c *Container) {
	const help = "; see the log of its node's plugin, or run doctor there"
	now := cmp.Or(c.status.State.Waiting, c.status.State.Terminated)
	ended := cmp.Or(c.status.State.Terminated, c.status.LastState.Terminated)
	// Between two tries to restart a container, the Pod shows only the back-off. The kubelet's event still has the refusal.
	failed := s.events[topic{namespace: c.Namespace, failed: c.Pod + "/" + c.Name}]
	isMissing := func(secret string) bool { return now.Message == `secret "`+secret+`" not found` }
	c.State = waiting
	c.Since = cmp.Or(ended.FinishedAt, c.Since)
	createError := ""
	if now.Reason == "CreateContainerError" {
		createError = now.Message
	} else if now.Reason == "CrashLoopBackOff" && !failed.LastTimestamp.Before(c.Since) {
		createError = failed.Message
	}
	switch {
	case refusal(createError) != "":
		c.State = refused
		c.Message = refusal(createError)
	case now.Reason == "CreateContainerConfigError" && slices.ContainsFunc(c.Secrets, isMissing):
		c.Message = "the kubelet waits for a stand-in's Secret, since no mutating policy renamed the reference; " +
			"create that Secret with placeholders"
	case strings.Contains(now.Message, `required plugin "envfile"`):
		c.Message = "NRI's validator blocks it until the plugin is ready" + help
	// CRI-O mounts volumes when it creates a container, and containerd when it starts one.
	case isGuardError(createError), ended.Reason == "StartError" && isGuardError(ended.Message):
		c.Message = "the guard blocked its start, as no plugin was ready" + help
	case c.Gated && c.beforeSandbox:
		c.Message = "its pod waits for its volumes, and the gate opens only for a ready plugin" + help
	default:
		c.Message = cmp.Or(now.Reason, "its pod has not started")
	}
}
