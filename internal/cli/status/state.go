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
	return s == outdated || s == unreadable || s == missed || s == refused
}

// maxAge is how old a node's report may be and still show that a container is current. It allows for one
// repeat that is lost, or for clocks that differ.
const maxAge = 2 * notice.RepeatAfter

// isGuardError reports whether a runtime's message says that it could not mount the guard.
func isGuardError(message string) bool { return strings.Contains(message, "/nri-envfile-required") }

// refusal returns the plugin's refusal, which ends a message of the runtime's, or "".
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
	if json.Unmarshal([]byte(start.Metadata.Annotations[spec.EventVariables]), &c.Variables) != nil {
		c.Variables = nil
	}
	last, isReported := s.events[topic{namespace: c.Namespace, stateOf: id}]
	isRunning := run == c.status.State.Running
	isConfirmed := time.Since(start.LastTimestamp) <= maxAge || last.Reason == notice.EnvCurrent && time.Since(last.LastTimestamp) <= maxAge
	c.State, c.Since = injected, run.StartedAt
	switch {
	case last.Reason == notice.EnvMissed:
		c.State = missed
	case last.Reason == notice.EnvOutdated && isRunning:
		c.State = outdated
	case last.Reason == notice.EnvUnreadable && isRunning:
		c.State = unreadable
	case !c.Guarded && !isReported && !isInjected:
		c.State, c.Message = unknown, "it has no guard, and no event tells whether it got its variables; give it the guard"
	case !isRunning || c.OnChange == unwatched:
	case s.events == nil:
		c.Message = "only events tell whether its files have changed"
	case s.reporting != nil && !s.reporting[c.node]:
		c.Message = "changes go unreported: the node " + c.node + " has no plugin pod that is ready and has the Pod view"
	case !isConfirmed:
		c.Message = "no recent event tells whether its files have changed; if that stays so, check its node's plugin, and that the API server's --event-ttl is 10m or more"
	default:
		c.State = current
	}
	if c.State.isTrouble() {
		c.Since, c.Message = last.FirstTimestamp, strings.TrimPrefix(last.Message, "Container "+c.Name+" ")
	}
	for _, object := range []string{"Pod/" + c.Pod, c.workload} {
		// What the restarter said before the container started was about others.
		if told := s.events[topic{namespace: c.Namespace, restarterOn: object}]; last.Reason.CallsForRestart() && isRunning && told.LastTimestamp.After(run.StartedAt) {
			c.Message += fmt.Sprintf("; %s of %s: %s", told.Reason, object, told.Message)
		}
	}
}

// judgeUnstarted is judge for a container that waits, or that the runtime could not start.
func (s survey) judgeUnstarted(c *Container) {
	const help = "; see the log of its node's plugin, or run doctor there"
	now, ended := cmp.Or(c.status.State.Waiting, c.status.State.Terminated), cmp.Or(c.status.State.Terminated, c.status.LastState.Terminated)
	// Between two tries to restart a container, the Pod shows only the back-off. The kubelet's event still has the refusal.
	failed := s.events[topic{namespace: c.Namespace, failed: c.Pod + "/" + c.Name}]
	isMissing := func(secret string) bool { return now.Message == `secret "`+secret+`" not found` }
	c.State, c.Since = waiting, cmp.Or(ended.FinishedAt, c.Since)
	createError := ""
	if now.Reason == "CreateContainerError" {
		createError = now.Message
	} else if now.Reason == "CrashLoopBackOff" && !failed.LastTimestamp.Before(c.Since) {
		createError = failed.Message
	}
	switch {
	case refusal(createError) != "":
		c.State, c.Message = refused, refusal(createError)
	case now.Reason == "CreateContainerConfigError" && slices.ContainsFunc(c.Secrets, isMissing):
		c.Message = "the kubelet waits for a stand-in's Secret, since no mutating policy renamed the reference; create that Secret with placeholders"
	case strings.Contains(now.Message, `required plugin "envfile"`):
		c.Message = "NRI's validator holds it until the plugin is ready" + help
	// CRI-O mounts volumes when it creates a container, and containerd when it starts one.
	case isGuardError(createError), ended.Reason == "StartError" && isGuardError(ended.Message):
		c.Message = "the guard blocked its start, as no plugin was ready" + help
	case c.Gated && c.beforeSandbox:
		c.Message = "its pod waits for its volumes, and the gate opens only for a ready plugin" + help
	default:
		c.Message = cmp.Or(now.Reason, "its pod has not started")
	}
}
