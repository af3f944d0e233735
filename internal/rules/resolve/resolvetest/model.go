// Package resolvetest holds the cases that tests run both offline and on a node. They are sample files, and random
// containers with a model that predicts the process that the kubelet and containerd would start.
package resolvetest

import (
	"maps"
	"regexp"
	"slices"
	"strings"
)

// A Case is a container, and the files that its annotation names.
type Case struct {
	EnvFrom       []Source
	Env           []Item
	Command, Args []string

	Files []Source // the annotation's envFrom
	Keys  []Item   // the annotation's env, all fetched

	Secrets map[string]map[string]string // by name, the keys of the Secrets that files stand in for
	Cluster Cluster
}

// A Source is a ConfigMap, a file, or one of the case's Secrets.
type Source struct {
	Prefix   string
	Data     map[string]string
	Secret   string
	Optional bool
}

// An Item is an item of env. It has a text, or fetches its value by a key. The key can be missing only if the item
// is optional.
type Item struct {
	Name, Value                string
	Fetched, Optional, Missing bool
	Secret, Key                string // if it fetches from one of the case's Secrets
}

// Native returns the container that defines the right answer: it has ConfigMaps in place of files, and its Secrets exist.
func (c Case) Native() Case {
	keys := slices.DeleteFunc(slices.Clone(c.Keys), func(key Item) bool { return key.Missing })
	rest := slices.DeleteFunc(slices.Clone(c.Env), func(item Item) bool {
		return slices.ContainsFunc(keys, func(key Item) bool { return key.Name == item.Name })
	})
	return Case{EnvFrom: slices.Concat(c.EnvFrom, c.Files), Env: slices.Concat(keys, rest), Command: c.Command, Args: c.Args}
}

// A Node has the inputs to a container's process that its spec does not show.
type Node struct {
	Defaults   map[string]string // containerd's own variables, which it replaces in place
	Image      map[string]string
	Entrypoint []string
	Links      map[string]string // the variables that the kubelet adds for Services
}

// Model returns a node whose image and Services have the names that [Random] uses.
func Model() Node {
	return Node{
		Defaults:   map[string]string{"PATH": "/usr/bin", "HOSTNAME": "pod"},
		Image:      map[string]string{"PATH": "/bin", "IMAGE_A": "image-a", "IMAGE_EMPTY": "", "IMAGE_REF": "$(IMAGE_A)"},
		Entrypoint: []string{"/bin/probe"},
		Links:      map[string]string{"LINK_SERVICE_HOST": "10.96.0.7", "LINK_PORT": "tcp://10.96.0.7:80", "KUBERNETES_SERVICE_PORT": "443"},
	}
}

// A Process is what the runtime starts.
type Process struct{ Env, Args []string }

// Vars returns what the process sees: the last value of each name.
func (p Process) Vars() map[string]string {
	vars := map[string]string{}
	for _, entry := range p.Env {
		name, value, _ := strings.Cut(entry, "=")
		vars[name] = value
	}
	return vars
}

// Run returns the process of a container, without its files. It shares no code with the plugin.
func (n Node) Run(c Case) (p Process) {
	known := map[string]string{}
	maps.Copy(known, n.Links)
	for _, source := range c.EnvFrom {
		for key, value := range source.Data {
			known[source.Prefix+key] = value
		}
	}
	for _, item := range c.Env {
		switch {
		case !item.Fetched:
			known[item.Name] = expand(item.Value, known)
		case !item.Missing:
			known[item.Name] = item.Value
		}
	}
	if len(c.Command) == 0 {
		p.Args = slices.Clone(n.Entrypoint)
	}
	for _, text := range slices.Concat(c.Command, c.Args) {
		p.Args = append(p.Args, expand(text, known))
	}
	p.Env = n.list(known)
	return p
}

// list returns the environment as containerd lists it. A name that both the image and the kubelet set occurs
// twice, unless it is one of containerd's defaults.
func (n Node) list(fromKubelet map[string]string) (env []string) {
	for _, vars := range []map[string]string{n.Defaults, n.Image, fromKubelet} {
		for _, name := range slices.Sorted(maps.Keys(vars)) {
			if _, isDefault := n.Defaults[name]; isDefault {
				env = slices.DeleteFunc(env, func(entry string) bool { return strings.HasPrefix(entry, name+"=") })
			}
			env = append(env, name+"="+vars[name])
		}
	}
	return env
}

var escapeOrReference = regexp.MustCompile(`\$\$|\$\([^)]*\)`)

func expand(text string, known map[string]string) string {
	return escapeOrReference.ReplaceAllStringFunc(text, func(match string) string {
		if match == "$$" {
			return "$"
		}
		if value, found := known[match[len("$("):len(match)-len(")")]]; found {
			return value
		}
		return match
	})
}
