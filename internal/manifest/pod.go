package manifest

import (
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"
)

// Unknown stands for a value that only the cluster knows.
const Unknown = "<set by the cluster>"

// A Pod has the fields of the Pod API that bear on injection.
type Pod struct {
	Metadata Meta
	Spec     struct {
		InitContainers      []Container `yaml:"initContainers"`
		Containers          []Container
		EphemeralContainers []Container `yaml:"ephemeralContainers"`
		Volumes             []map[string]yaml.Node
	}
}

// A Container is an app, init or ephemeral container.
type Container struct {
	Name          string
	Command, Args []string
	Env           []struct {
		Name, Value string
		ValueFrom   *struct{} `yaml:"valueFrom"`
	}
	VolumeMounts  []Mount   `yaml:"volumeMounts"`
	RestartPolicy string    `yaml:"restartPolicy"`
	StartupProbe  *struct{} `yaml:"startupProbe"`
}

// A Mount is an item of volumeMounts.
type Mount struct {
	Name      string
	MountPath string `yaml:"mountPath"`
	ReadOnly  bool   `yaml:"readOnly"`
}

// AllContainers lists the containers in the order in which they start.
func (p Pod) AllContainers() []Container {
	return slices.Concat(p.Spec.InitContainers, p.Spec.Containers, p.Spec.EphemeralContainers)
}

// VolumeType returns the field that gives the named volume's source, such as "emptyDir".
func (p Pod) VolumeType(name string) (string, bool) {
	for _, volume := range p.Spec.Volumes {
		if volume["name"].Value != name {
			continue
		}
		for field, node := range volume {
			if field != "name" && node.Tag != "!!null" {
				return field, true
			}
		}
		return "emptyDir", true // the API server's default
	}
	return "", false
}

// Process returns the NAME=value entries and arguments that the kubelet would hand to the runtime,
// as far as the manifest shows them.
func (c Container) Process() (env, args []string) {
	known := map[string]string{}
	for _, v := range c.Env {
		value := Unknown
		if v.ValueFrom == nil {
			value = expand(v.Value, known)
		}
		known[v.Name] = value
		env = append(env, v.Name+"="+value)
	}
	for _, arg := range slices.Concat(c.Command, c.Args) {
		args = append(args, expand(arg, known))
	}
	return env, args
}

// expand is the kubelet's pass: $$ becomes $, and $(NAME) its value if NAME is known.
func expand(text string, known map[string]string) string {
	var out strings.Builder
	for {
		before, after, found := strings.Cut(text, "$")
		out.WriteString(before)
		if !found {
			return out.String()
		}
		value, rest := "$", strings.TrimPrefix(after, "$")
		if reference, tail, closed := strings.Cut(after, ")"); closed && strings.HasPrefix(reference, "(") {
			if value, found = known[reference[1:]]; !found {
				value = "$" + reference + ")"
			}
			rest = tail
		}
		out.WriteString(value)
		text = rest
	}
}
