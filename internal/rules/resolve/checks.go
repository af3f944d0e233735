package resolve

import (
	"errors"
	"fmt"
	"path"
	"slices"
	"strings"
	"unicode"

	"github.com/nri-envfile/nri-envfile/internal/rules/compat"
	"github.com/nri-envfile/nri-envfile/internal/rules/fault"
	"github.com/nri-envfile/nri-envfile/internal/rules/podspec"
	"github.com/nri-envfile/nri-envfile/internal/rules/source"
	"github.com/nri-envfile/nri-envfile/internal/rules/spec"
)

// A Policy is what a node's operator lets pods ask for.
type Policy struct {
	Deny    DenyList
	Allowed source.Allowed
}

// NewPolicy checks the values of --deny-env, --volume-types and --csi-drivers.
func NewPolicy(denyEnv, volumeTypes []string, csiDrivers ...string) (Policy, error) {
	deny, denyErr := NewDenyList(denyEnv)
	allowed, allowedErr := source.NewAllowed(volumeTypes, csiDrivers)
	return Policy{deny, allowed}, errors.Join(denyErr, allowedErr)
}

// DefaultDenied lists the names that make a container runtime grant devices.
func DefaultDenied() []string { return []string{"NVIDIA_VISIBLE_DEVICES", "AMD_VISIBLE_DEVICES"} }

// A DenyList holds the globs of names that no file may set. They have the syntax of [path.Match], with
// "/" an ordinary character.
type DenyList []string

// NewDenyList checks the globs.
func NewDenyList(patterns []string) (list DenyList, _ error) {
	for _, pattern := range patterns {
		// In a list written "A, B", the space would keep the second glob from ever matching.
		pattern = strings.TrimSpace(pattern)
		if _, err := path.Match(pattern, ""); err != nil || pattern == "" || strings.Contains(pattern, "=") {
			return nil, fmt.Errorf("%q is not a glob of variable names", pattern)
		}
		list = append(list, pattern)
	}
	return list, nil
}

// check refuses a change to a denied name. A value that the container has without the files is allowed.
func (d DenyList) check(vars []Var) error {
	for _, glob := range d {
		// path.Match treats "/" as a separator, so it is swapped for "=", which no name holds.
		pattern := strings.ReplaceAll(glob, "/", "=")
		literalPrefix := glob[:strings.IndexAny(glob+"*", `*?[\`)]
		for i := range vars {
			v := &vars[i]
			if !v.Effect.Changes() || !strings.HasPrefix(v.Name, literalPrefix) {
				continue
			}
			if denied, _ := path.Match(pattern, strings.ReplaceAll(v.Name, "/", "=")); !denied {
				continue
			}
			advice := "leave it out, or give it the same value in the pod's env"
			if v.Effect == Expanded {
				advice = "write its value without the files' $(NAME)"
			}
			return fault.New(fault.Denied, "%s: %s matches %s in the node's --deny-env; %s", v.Origin, fault.Clip(v.Name), glob, advice)
		}
	}
	return nil
}

// checkRuntime refuses a result that the runtime would apply only in part.
//
// One such case is a name that the runtime lists twice, as containerd does when both the image and the
// pod set it. NRI replaces the first entry, and the second then overwrites the replacement. No
// adjustment gets around that: see AdjustEnv in https://github.com/containerd/nri/blob/v0.12.5/pkg/runtime-tools/generate/generate.go
func (c *change) checkRuntime() error {
	runtime := c.container.Runtime
	field := "expand"
	if c.Files.standIns != nil && !c.spec.Expand {
		field = "stand-in"
	} else if c.spec.Precedence == spec.KubernetesPrecedence {
		field = "precedence"
	}
	for i := range c.Vars {
		switch v := &c.Vars[i]; {
		case !v.Effect.Changes():
		case c.own.repeated[v.Name] && runtime.RepeatsItsDefaults():
			return fault.New(fault.Unsupported,
				"%s: %s lists its own default for %s beside the image's or the pod's, and would ignore a change to it; "+
					"set its whole value in the pod's env, and not from a file",
				v.Origin, runtime, fault.Clip(v.Name))
		case c.own.repeated[v.Name]:
			return fault.New(fault.Unsupported, "%s: both the image and the pod set %s, and the runtime would ignore a change to it; %s",
				v.Origin, fault.Clip(v.Name), c.adviceForRepeated(v))
		case !compat.CanSetName(v.Name):
			return fault.New(fault.Unsupported, `%s: NRI cannot set %q, as it starts with "-" or is empty; rename it`, field, fault.Clip(v.Name))
		}
	}
	if c.Args != nil && !runtime.SetsArgs() {
		return fault.New(fault.Unsupported,
			"%s: %s would ignore a change to the arguments; upgrade to %s, or have the app read the variable",
			field, runtime, compat.NeedsForArgs)
	}
	return nil
}

// adviceForRepeated says how to have only one of the image and the pod set a name.
func (c *change) adviceForRepeated(v *Var) string {
	switch {
	case v.Effect == Expanded && c.Files.standIns != nil:
		return "remove it from the image's ENV, or have the stand-in give its whole value through a secretKeyRef in place of the $(NAME)"
	case c.Files.standInSets(v.Name):
		return "remove it from the image's ENV, or have only the reference to the Secret set it, on a cluster that has the mutating policy"
	case v.Effect == Expanded && c.spec.OnConflict != spec.Override:
		return "remove it from the image's ENV, or move it from the pod's env to a file, with its whole value, and set onConflict: override"
	case v.Effect == Expanded:
		return "remove it from the image's ENV, or move it from the pod's env to a file, with its whole value"
	case spec.IsPlaceholder(c.own.values[v.Name]):
		return "remove it from the pod's env and envFrom"
	case c.spec.Precedence == spec.FilePrecedence:
		return "remove it from the pod's env or envFrom, or set onConflict: keep"
	case podspec.IsLikeServiceLink(v.Name):
		return "remove it from the pod's env and envFrom, and set enableServiceLinks: false if a Service sets it"
	case c.Files.own.Find(v.Name).Selected:
		return "remove it from the pod's env and envFrom"
	}
	return "remove it from the pod's envFrom"
}

// Linux's limits for a path and for a name in it.
const (
	maxPathBytes     = 4095
	maxFileNameBytes = 255
)

// checkProgram refuses an expanded argument 0 that is unlikely to name a program. If runc or crun cannot run a
// program, its error quotes that argument. The kubelet copies the error into the pod's events and status, which
// would reveal a file's value.
//
// The image is not mounted yet, so this can only judge by how the text looks.
func (c *change) checkProgram() error {
	if c.Args == nil || c.Args[0] == c.container.Args[0] {
		return nil
	}
	program := c.Args[0]
	switch {
	case strings.HasPrefix(program, "-"):
		return programFault("is an option", "name the program in command, since the image has no entrypoint")
	case c.looksLikeCommandLine(program):
		return programFault("looks like a whole command line",
			`give each argument an item of its own, as in ["app", "--password=$(A)"], or start a relative path with "./"`)
	case !isPath(program):
		return programFault("cannot be a program's path", "put the program first, and variables and arguments in env and args")
	}
	return nil
}

// looksLikeCommandLine reports whether the expanded argument 0 seems to be a program followed by arguments.
func (c *change) looksLikeCommandLine(program string) bool {
	words := strings.Fields(program)
	if len(words) <= 1 {
		return false
	}
	return !isPathWithSpaces(words) || endsInValue(c.container.Args[0]) || endsInValue(c.program)
}

func programFault(cause, advice string) error {
	return fault.New(fault.Unsupported, "argument 0: once expanded it %s, and the runtime's error would show the value; %s", cause, advice)
}

// isPathWithSpaces reports whether the words look like one path, such as "/opt/my app/run", and not like a command
// line, such as "app serve" or "/bin/app --password=x".
func isPathWithSpaces(words []string) bool {
	isArgument := func(word string) bool {
		isOption := word != "-" && word[0] == '-'
		startsPath := word[0] == '/' || strings.HasPrefix(word, "./")
		return isOption || startsPath || strings.ContainsAny(word, `=:;|<>"`)
	}
	return strings.Contains(words[0], "/") && !slices.ContainsFunc(words[1:], isArgument)
}

// endsInValue reports whether a word after the last "/" starts with a reference, as in "/bin/app $(A)".
func endsInValue(text string) bool {
	return strings.Contains(text[strings.LastIndex(text, "/")+1:], " $(")
}

// isPath reports whether program can be the path of a file.
func isPath(program string) bool {
	names := strings.Split(program, "/")
	switch {
	case strings.Contains(names[0], "="), strings.Contains(program, "://"): // NAME=value, or a URL
		return false
	case len(program) > maxPathBytes, strings.ContainsFunc(program, unicode.IsControl):
		return false
	}
	return !slices.ContainsFunc(names, func(name string) bool { return len(name) > maxFileNameBytes })
}
