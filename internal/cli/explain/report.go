package explain

import (
	"fmt"
	"io"
	"path"
	"slices"
	"strconv"
	"strings"
	"text/tabwriter"

	"github.com/nri-envfile/nri-envfile/internal/rules/fault"
	"github.com/nri-envfile/nri-envfile/internal/rules/resolve"
	"github.com/nri-envfile/nri-envfile/internal/rules/spec"
)

// A Report is the result for some manifests. Its JSON form is public.
type Report struct {
	OK        bool       `json:"ok"` // no errors, and with Options.Strict no warnings either
	Workloads []Workload `json:"workloads"`
}

// A Workload is one pod or pod template that uses the plugin.
type Workload struct {
	Kind       string      `json:"kind"`
	Namespace  string      `json:"namespace,omitempty"`
	Name       string      `json:"name"`
	Containers []Container `json:"containers"`
	Findings
}

// A Container is the result for one container that is annotated or guarded.
type Container struct {
	Name     string        `json:"name"`
	Sources  []string      `json:"sources,omitempty"`
	OnChange spec.OnChange `json:"onChange,omitempty"`
	// References lists what the container takes from its stand-ins.
	References []Reference `json:"references,omitempty"`
	// Unread lists the volumes that have no local directory. If there are any, Variables is empty.
	Unread    []string   `json:"unreadVolumes,omitempty"`
	Variables []Variable `json:"variables,omitempty"`
	Args      []string   `json:"args,omitempty"` // if they are expanded, and values were asked for
	// CannotKnow lists the facts that the manifest does not show and that could change the result.
	CannotKnow []string `json:"cannotKnow,omitempty"`
	Findings
}

// A Reference is an item of a container's env or envFrom that names a stand-in's Secret.
type Reference struct {
	Secret   string `json:"secret"`
	Key      string `json:"key,omitempty"`      // empty for envFrom, which takes all keys
	Variable string `json:"variable,omitempty"` // the variable that gets the key's value
	Prefix   string `json:"prefix,omitempty"`   // of envFrom
	Optional bool   `json:"optional,omitempty"`
}

func (r Reference) String() string {
	text := fmt.Sprintf("%s is the key %s of the Secret %s", r.Variable, r.Key, r.Secret)
	if r.Key == "" {
		text = fmt.Sprintf("%s<key> is each key of the Secret %s", r.Prefix, r.Secret)
	}
	if r.Optional {
		text += " (optional)"
	}
	return text
}

// A Variable is a variable that the container would get.
type Variable struct {
	Name      string         `json:"name"`
	Source    string         `json:"source"`
	Secret    string         `json:"secret,omitempty"` // if a stand-in gives it
	Key       string         `json:"key,omitempty"`    // of that Secret
	Effect    resolve.Effect `json:"effect"`
	Overrides []string       `json:"overrides,omitempty"`
	Value     *string        `json:"value,omitempty"`
}

// Findings are what is wrong with a workload or container.
type Findings struct {
	Errors   []Finding `json:"errors,omitempty"`
	Warnings []Finding `json:"warnings,omitempty"`
}

// A Finding is an error, with one of the plugin's reasons, or a warning.
type Finding struct {
	Reason  string `json:"reason"`
	Message string `json:"message"`
}

// fail adds an error. If err joins several errors, it adds each of them.
func (f *Findings) fail(err error) {
	if joined, ok := err.(interface{ Unwrap() []error }); ok {
		for _, part := range joined.Unwrap() {
			f.fail(part)
		}
		return
	}
	failure := fault.From(err)
	f.Errors = append(f.Errors, Finding{string(failure.Reason), failure.Detail})
}

func (f *Findings) warn(reason, format string, args ...any) {
	f.Warnings = append(f.Warnings, Finding{reason, fmt.Sprintf(format, args...)})
}

func (w Workload) failed(strict bool) bool {
	fails := func(f Findings) bool { return len(f.Errors) > 0 || strict && len(f.Warnings) > 0 }
	return fails(w.Findings) || slices.ContainsFunc(w.Containers, func(c Container) bool { return fails(c.Findings) })
}

// WriteTable prints the report for people.
func (r Report) WriteTable(to io.Writer) error {
	out := tabwriter.NewWriter(to, 0, 0, 2, ' ', 0)
	if len(r.Workloads) == 0 {
		fmt.Fprintln(out, "No container has an envfile.nri annotation.")
	}
	for _, w := range r.Workloads {
		fmt.Fprintln(out, w.Kind, path.Join(w.Namespace, w.Name))
		w.write(out, "  ")
		for _, c := range w.Containers {
			c.writeTable(out)
		}
	}
	return out.Flush()
}

func (f Findings) write(out io.Writer, indent string) {
	for _, finding := range f.Errors {
		fmt.Fprintf(out, "%serror: %s: %s\n", indent, finding.Reason, finding.Message)
	}
	for _, finding := range f.Warnings {
		fmt.Fprintf(out, "%swarning: %s: %s\n", indent, finding.Reason, finding.Message)
	}
}

func (c Container) writeTable(out io.Writer) {
	const indent = "    "
	fmt.Fprintln(out, strings.TrimSuffix("  container "+c.Name+": "+strings.Join(c.Sources, ", "), ": "))
	if c.OnChange != spec.OnChangeIgnore {
		fmt.Fprintf(out, "%sonChange: %s\n", indent, c.OnChange)
	}
	c.write(out, indent)
	if len(c.Variables) == 0 { // Otherwise the table of variables shows the Secrets' keys.
		for _, ref := range c.References {
			fmt.Fprintln(out, indent+ref.String())
		}
	}
	for _, volume := range c.Unread {
		fmt.Fprintf(out, "%sfiles not read: add --volume %s=DIR to see the variables\n", indent, volume)
	}
	for i, v := range c.Variables {
		header := "NAME\tSOURCE\tOVERRIDES"
		row := v.Name + "\t" + v.source() + "\t" + v.overrides()
		if v.Value != nil {
			header += "\tVALUE"
			row += "\t" + strconv.Quote(*v.Value)
		}
		if i == 0 {
			fmt.Fprintln(out, indent+header)
		}
		fmt.Fprintln(out, indent+row)
	}
	if c.Args != nil {
		fmt.Fprintf(out, "%sarguments: %q\n", indent, c.Args)
	}
	for _, unknown := range c.CannotKnow {
		fmt.Fprintf(out, "%snot known offline: %s\n", indent, unknown)
	}
}

func (v Variable) source() string {
	if v.Secret == "" {
		return v.Source
	}
	return fmt.Sprintf("%s (the key %s of the Secret %s)", v.Source, v.Key, v.Secret)
}

func (v Variable) overrides() string {
	switch {
	case v.Effect == resolve.Kept:
		return "- (not set: the pod's env is kept)"
	case v.Effect == resolve.Expanded:
		return "- (expanded)"
	case len(v.Overrides) == 0:
		return "-"
	}
	return strings.Join(v.Overrides, ", ")
}
