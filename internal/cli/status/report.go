package status

import (
	"cmp"
	"fmt"
	"io"
	"slices"
	"strings"
	"text/tabwriter"
	"time"
	"unicode"

	"k8s.io/apimachinery/pkg/util/duration"

	"github.com/nri-envfile/nri-envfile/internal/rules/fault"
	"github.com/nri-envfile/nri-envfile/internal/rules/notice"
	"github.com/nri-envfile/nri-envfile/internal/rules/spec"
)

// A Report lists the containers, with those in trouble first. Its JSON form is public. It contains no variable's
// value and no control character.
type Report struct {
	Containers []*Container `json:"containers"`
	Notes      []string     `json:"-"` // what the report cannot show, for standard error
	query      Query
}

// A Container is the newest container of its name in a pod.
type Container struct {
	Namespace string        `json:"namespace"`
	Pod       string        `json:"pod"`
	Name      string        `json:"container"`
	Sources   []string      `json:"sources"`
	Secrets   []string      `json:"secrets,omitempty"` // the Secrets that its files stand in for
	Guarded   bool          `json:"guarded"`
	Gated     bool          `json:"gated"`
	OnChange  spec.OnChange `json:"onChange"`
	State     State         `json:"state"`
	Since     time.Time     `json:"since"`
	Message   string        `json:"message"`
	// Variables is nil if no event lists them.
	*notice.Variables

	status                  containerStatus
	node, workload          string
	beforeSandbox, podEnded bool
}

// unwatched is how a report spells [spec.OnChangeIgnore], which is empty.
const unwatched spec.OnChange = "ignore"

// InTrouble reports whether any container is outdated, unreadable, missed or refused.
func (r Report) InTrouble() bool { return len(r.Containers) > 0 && r.Containers[0].State.isTrouble() }

func (r *Report) note(format string, args ...any) {
	r.Notes = append(r.Notes, printable(fmt.Sprintf(format, args...)))
}

// finish puts the containers in order, and makes their texts safe to print. The names of namespaces, pods
// and containers are safe already, since the API server has validated them.
func (r *Report) finish() {
	var trouble, others []*Container
	for _, c := range r.Containers {
		if c.podEnded {
			c.Message = strings.TrimSuffix("its pod has ended; "+c.Message, "; ")
		}
		c.Message = printable(c.Message)
		lists := [][]string{c.Sources}
		if c.Variables != nil {
			lists = append(lists, c.Names, c.Overridden, c.Kept)
		}
		for _, list := range lists {
			for i := range list {
				list[i] = printable(list[i])
			}
		}
		if c.State.isTrouble() {
			trouble = append(trouble, c)
		} else {
			others = append(others, c)
		}
	}
	r.Containers = append(r.Containers[:0], trouble...)
	r.Containers = append(r.Containers, others...)
}

// printable replaces each character that could move the cursor, end a line or a column, or reorder text.
func printable(text string) string {
	return strings.Map(func(r rune) rune {
		if unicode.IsPrint(r) {
			return r
		}
		return '?'
	}, text)
}

// WriteTable prints the report for people, with the variables if the query names a pod.
func (r Report) WriteTable(to io.Writer) error {
	out := tabwriter.NewWriter(to, 0, 0, 3, ' ', 0)
	row := func(cells ...string) {
		if !r.query.AllNamespaces {
			cells = cells[1:]
		}
		fmt.Fprintln(out, strings.Join(cells, "\t"))
	}
	for i, c := range r.Containers {
		if i == 0 {
			row("NAMESPACE", "POD", "CONTAINER", "STATE", "FOR", "GUARD", "SOURCES", "MESSAGE")
		}
		age := duration.HumanDuration(max(time.Since(c.Since), 0))
		sources := fault.Clip(joined(c.Sources, ","))
		row(c.Namespace, c.Pod, c.Name, string(c.State), age, c.guard(), sources, cmp.Or(c.Message, "-"))
	}
	if r.query.Pod != "" {
		for _, c := range r.Containers {
			c.writeVariables(out)
		}
	}
	return out.Flush()
}

func (c *Container) guard() string {
	switch {
	case c.Gated:
		return "gate"
	case c.Guarded:
		return "guard"
	}
	return "none"
}

func (c *Container) writeVariables(out io.Writer) {
	fmt.Fprintf(out, "\nContainer %s:\n", c.Name)
	if len(c.Secrets) > 0 {
		fmt.Fprintf(out, "  In place of the Secrets:\t%s\n", joined(c.Secrets, ", "))
	}
	switch {
	case slices.Contains([]State{refused, waiting, missed}, c.State):
		fmt.Fprintln(out, "  It is not running with its variables.")
	case c.Variables == nil:
		fmt.Fprintln(out, "  Its variables are not known: no EnvInjected event lists them. Events last an hour by default.")
	default:
		fmt.Fprintf(out, "  Variables:\t%s\n", joined(c.Names, ", "))
		fmt.Fprintf(out, "  Overridden:\t%s\n", joined(c.Overridden, ", "))
		fmt.Fprintf(out, "  Kept as they were:\t%s\n", joined(c.Kept, ", "))
		if !c.Changed.IsZero() {
			fmt.Fprintf(out, "  Source changed at:\t%s\n", c.Changed.Format(time.RFC3339))
		}
		if c.Partial {
			fmt.Fprintln(out, "  Some names are left out: the event has no room for them, or they are not safe to show.")
		}
	}
}

func joined(items []string, separator string) string {
	return cmp.Or(strings.Join(items, separator), "-")
}
