// Package notice defines the reasons of all events, and the messages of the events that the plugin sends from a
// node.
package notice

import (
	"fmt"
	"strings"
	"time"

	"github.com/nri-envfile/nri-envfile/internal/rules/fault"
	"github.com/nri-envfile/nri-envfile/internal/rules/resolve"
)

// A Reason is the kind of an event. Reasons are public.
type Reason string

// The components that events name as their source.
const (
	Source          = "nri-envfile"
	RestarterSource = "nri-envfile-restarter"
)

// The reasons of a node's events, which docs/troubleshooting.md explains.
const (
	EnvInjected       Reason = "EnvInjected"
	EnvMissed         Reason = "EnvMissed"
	EnvStaleReference Reason = "EnvStaleReference"
	EnvOutdated       Reason = "EnvOutdated"
	EnvUnreadable     Reason = "EnvUnreadable"
	EnvCurrent        Reason = "EnvCurrent"
)

// The reasons of the restarter's events, which docs/rotation.md explains.
const (
	EnvRestarted      Reason = "EnvRestarted"
	EnvRestartDelayed Reason = "EnvRestartDelayed"
	EnvRestartLoop    Reason = "EnvRestartLoop"
	EnvRestartBlocked Reason = "EnvRestartBlocked"
	EnvNotRestarted   Reason = "EnvNotRestarted"
)

// RepeatAfter is how often a node repeats the event that gives a container's state. The API server drops an event
// after its --event-ttl. If that is ten minutes or more, one such event always exists.
const RepeatAfter = 8 * time.Minute

// Type returns the type of the events that have the reason.
func (r Reason) Type() string {
	if r == EnvInjected || r == EnvCurrent || r == EnvRestarted {
		return "Normal"
	}
	return "Warning"
}

// CallsForRestart reports whether a container in this state needs a restart to get its variables.
func (r Reason) CallsForRestart() bool { return r == EnvOutdated || r == EnvMissed }

// Overrules reports whether an event with this reason supersedes another event. The later event wins. Their times
// are whole seconds, so they can tie, and then a state that does not call for a restart wins.
func (r Reason) Overrules(sent, otherSent time.Time) bool {
	return sent.After(otherSent) || sent.Equal(otherSent) && !r.CallsForRestart()
}

const (
	maxMessage = 1024
	// maxSideList limits each of a message's other lists, to leave most of the room to the list of variables.
	maxSideList = 200
)

// A Notice is what an event says about one container. It holds names but never a value, and its message is at most
// 1 KiB.
type Notice struct {
	Container   string
	Reason      Reason
	Message     string
	ContainerID string     // the runtime's ID, which changes each time that the container restarts
	Since       time.Time  // when the container entered this state; zero means the present time
	Variables   *Variables // only for EnvInjected
}

// Injected lists a container's sources and the names that they define, and says when the newest
// source was changed.
func Injected(container, id string, sources []string, result resolve.Result) Notice {
	var set, overridden, kept names
	for i := range result.Vars {
		switch v := &result.Vars[i]; v.Effect {
		case resolve.Overrides:
			overridden.add(v)
			set.add(v)
		case resolve.Added, resolve.Same:
			set.add(v)
		case resolve.Kept:
			kept.add(v)
		case resolve.Expanded:
		}
	}
	noun := "variables"
	if set.count == 1 {
		noun = "variable"
	}
	head := fmt.Sprintf("Container %s got %d %s from %s", container, set.count, noun, list(sources, len(sources), maxSideList))
	v := &Variables{}
	tail := overridden.list("; overridden: ", maxSideList, &v.Overridden)
	tail += kept.list("; kept as they were: ", maxSideList, &v.Kept)
	if result.Files != nil && !result.Files.Changed.IsZero() {
		v.Changed = result.Files.Changed.UTC().Truncate(time.Millisecond)
		tail += "; last changed at " + v.Changed.Format("2006-01-02T15:04:05.000Z")
	}
	message := head + set.list(": ", maxMessage-len(head+": "+tail), &v.Names) + tail
	v.Partial = len(v.Names)+len(v.Overridden)+len(v.Kept) < set.count+overridden.count+kept.count
	return Notice{Container: container, ContainerID: id, Reason: EnvInjected, Message: message, Variables: v}
}

// Variables is what EnvInjected says of a container's variables. Its JSON form is public.
type Variables struct {
	Names      []string  `json:"variables,omitempty"`
	Overridden []string  `json:"overridden,omitempty"`
	Kept       []string  `json:"kept,omitempty"`
	Partial    bool      `json:"partial,omitempty"` // the event leaves out some names
	Changed    time.Time `json:"changed,omitzero"`  // when the newest source was changed
}

// Missed says that a container was created without the plugin.
func Missed(container string) Notice {
	return Notice{Container: container, Reason: EnvMissed, Message: fmt.Sprintf(
		"Container %s runs without its variables, as it was created while the plugin was down; restart it, and give it the guard",
		container)}
}

// KeptPlaceholder says that a container runs with a placeholder in a variable, so the plugin will refuse its next
// start.
func KeptPlaceholder(container, variable string) Notice {
	return Notice{Container: container, Reason: EnvMissed, Message: fmt.Sprintf(
		"Container %s runs with the placeholder in %s, and its next start will be refused; %s",
		container, fault.Clip(variable), resolve.PlaceholderAdvice(container))}
}

// Current says that a running container has the variables of its files, whatever earlier events said.
func Current(container string) Notice {
	return Notice{Container: container, Reason: EnvCurrent, Message: fmt.Sprintf("Container %s runs with the variables that its files give", container)}
}

// A Next says what happens to a container whose variables are outdated.
type Next string

// The choices of Next.
const (
	NoRestart  Next = "replace the pod to give it the new ones, or set onChange: restart"
	Restart    Next = "the restarter will roll its workload, or say why it cannot"
	MayRestart Next = "the restarter will roll its workload, or say why it cannot; " +
		"if it says nothing, set the chart's restarter.enabled and restarter.namespaces"
	NoRestarter Next = "nothing is restarted, as no restarter serves this namespace; " +
		"replace the pod, and set the chart's restarter.enabled and restarter.namespaces"
)

// Outdated says that a running container's files give different variables than it started with.
func Outdated(container string, sources []string, next Next) Notice {
	return Notice{Container: container, Reason: EnvOutdated, Message: fmt.Sprintf(
		"Container %s runs with old variables, because its files have changed: %s; %s",
		container, list(sources, len(sources), maxMessage/2), next)}
}

// Unreadable says that a running container's next start would be refused.
func Unreadable(container, refusal string) Notice {
	message := fmt.Sprintf("Container %s keeps running, but its next start would be refused: %s", container, refusal)
	return Notice{Container: container, Reason: EnvUnreadable, Message: strings.ToValidUTF8(message[:min(len(message), maxMessage)], "")}
}

// Stale lists the references that the kubelet expanded before a file replaced their values.
func Stale(container string, references []resolve.StaleReference) Notice {
	var places []string
	for _, r := range references[:min(len(references), maxListed)] {
		places = append(places, "$("+fault.Clip(r.Name)+") in "+fault.Clip(r.In))
	}
	return Notice{Container: container, Reason: EnvStaleReference, Message: fmt.Sprintf(
		"Container %s has an old value for %s, because the kubelet expanded it before a file replaced the variable; "+
			"remove the name from the pod's env, and set precedence: kubernetes in place of any onConflict and expand",
		container, list(places, len(references), maxMessage/2))}
}

// maxListed is more items than a message can hold.
const maxListed = maxMessage / len(", ")

// names counts variables, and keeps the names that may be shown.
type names struct {
	count int
	shown []string
}

// add counts a variable. It hides the name if the value is empty or has only "=" characters. A secret token alone
// on a line parses that way, with the token as the name.
func (n *names) add(v *resolve.Var) {
	n.count++
	if len(n.shown) < maxListed && strings.Trim(v.Value, "=") != "" {
		n.shown = append(n.shown, fault.Clip(v.Name))
	}
}

// list returns the label and as many names as fit the room, and stores those names in listed.
func (n *names) list(label string, room int, listed *[]string) string {
	if n.count == 0 {
		return ""
	}
	*listed = fitting(n.shown, room)
	return label + list(n.shown, n.count, room)
}

// list joins as many items as fit the room, and says how many of the total are left out.
func list(items []string, total, room int) string {
	items = fitting(items, room)
	switch len(items) {
	case total:
		return strings.Join(items, ", ")
	case 0:
		return fmt.Sprintf("%d not shown", total)
	}
	return fmt.Sprintf("%s and %d not shown", strings.Join(items, ", "), total-len(items))
}

// fitting returns the first items, as many as a list of the room's size can hold.
func fitting(items []string, room int) []string {
	size := len(" and 1000000 not shown")
	for i, item := range items {
		if size += len(item) + len(", "); size > room {
			return items[:i]
		}
	}
	return items
}
