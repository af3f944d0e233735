package explain

import (
	"slices"
	"strings"

	"github.com/nri-envfile/nri-envfile/internal/rules/fault"
	"github.com/nri-envfile/nri-envfile/internal/rules/podspec"
)

// The texts that are shown for values that a manifest does not show.
const (
	fetched    = "<set-by-the-cluster>"
	entrypoint = "<entrypoint>"
)

// maxExpandedBytes limits the text that $(NAME) references insert in a whole run. Without a limit, each
// variable could be twice as long as the previous one.
const maxExpandedBytes = 64 << 20

// A kubelet expands $(NAME) in a container as the real kubelet does before the plugin is called.
type kubelet struct{ expandedBytes int }

// process returns the NAME=value entries and the arguments that the runtime would show to the plugin,
// as far as the manifest determines them.
func (k *kubelet) process(c *podspec.Container) (env, args []string, err error) {
	var names []string
	known := map[string]string{}
	for _, v := range c.Env {
		if ref, _ := v.Secret(); ref.Renamed {
			continue
		}
		value, err := k.expand(v.Value, known)
		if err != nil {
			return nil, nil, err
		}
		if v.IsFetched() {
			value = fetched
		}
		if _, repeated := known[v.Name]; !repeated {
			names = append(names, v.Name)
		}
		known[v.Name] = value
	}
	for _, name := range names {
		env = append(env, name+"="+known[name])
	}
	if len(c.Command) == 0 {
		args = []string{entrypoint}
	}
	for _, text := range slices.Concat(c.Command, c.Args) {
		arg, err := k.expand(text, known)
		if err != nil {
			return nil, nil, err
		}
		args = append(args, arg)
	}
	return env, args, nil
}

func (k *kubelet) expand(text string, known map[string]string) (string, error) {
	var out strings.Builder
	for piece := range podspec.Pieces(text) {
		switch value, found := known[piece.Text]; {
		case !piece.IsRef:
			out.WriteString(piece.Text)
		case !found:
			out.WriteString(podspec.Reference(piece.Text))
		case k.expandedBytes+len(value) > maxExpandedBytes:
			return "", fault.New(fault.TooLarge, "$(%s): the references in env, command and args grow past explain's limit of %d MiB; "+
				"look for variables that repeat one another", fault.Clip(piece.Text), maxExpandedBytes>>20)
		default:
			k.expandedBytes += len(value)
			out.WriteString(value)
		}
	}
	return out.String(), nil
}

// isFetched reports whether the kubelet gives the item a value that the manifest does not show.
func isFetched(item podspec.EnvVar) bool {
	ref, _ := item.Secret()
	return item.IsFetched() && !ref.Renamed
}

// isOpaque reports whether the kubelet gives the item variables that the manifest does not show.
func isOpaque(from podspec.EnvFrom) bool {
	ref, _ := from.Secret()
	return !ref.Renamed
}
