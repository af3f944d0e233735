package policy_test

import (
	"slices"
	"strings"
	"testing"

	"github.com/containerd/nri/pkg/api"
	nriplugin "github.com/containerd/nri/pkg/plugin"
	"github.com/google/go-cmp/cmp"
	"go.yaml.in/yaml/v3"
	core "k8s.io/api/core/v1"

	"github.com/nri-envfile/nri-envfile/test/internal/cases"
	"github.com/nri-envfile/nri-envfile/test/internal/require"
)

const requiredPlugins = nriplugin.RequiredPluginsAnnotation

// pluginsRequiredBy reads a container's list as NRI's validator does.
func pluginsRequiredBy(t testing.TB, pod *core.Pod, container string) (plugins []string) {
	t.Helper()
	list, _ := nriplugin.GetEffectiveAnnotation(&api.PodSandbox{Annotations: pod.Annotations}, requiredPlugins, container)
	require.NoError(t, yaml.Unmarshal([]byte(list), &plugins))
	return plugins
}

// waitingFor names the containers of a pod that require a plugin.
func waitingFor(t testing.TB, pod *core.Pod, plugin string) (names []string) {
	t.Helper()
	for _, c := range slices.Concat(pod.Spec.InitContainers, pod.Spec.Containers) {
		if slices.Contains(pluginsRequiredBy(t, pod, c.Name), plugin) {
			names = append(names, c.Name)
		}
	}
	return names
}

func testRequiredPlugins(s space) {
	type lists = map[string]string // by what follows NRI's annotation key
	for name, c := range map[string]struct {
		has         lists
		app, writer string // the plugins that each container then requires
	}{
		"nothing":                         {nil, "envfile", ""},
		"the bare key":                    {lists{"": `["a"]`}, "envfile a", "a"},
		"the pod's key":                   {lists{"": `["a"]`, "/pod": `[b, 'c']`}, "envfile b c", "b c"},
		"the container's key":             {lists{"/pod": `["a"]`, "/container.app": `["b"]`}, "envfile b", "a"},
		"another container's key":         {lists{"/container.writer": `["a"]`}, "envfile", "a"},
		"an exemption":                    {lists{"": `["a"]`, "/container.app": `["envfile"]`}, "envfile", "a"},
		"an empty list":                   {lists{"": `["a"]`, "/container.app": `[]`}, "envfile", "a"},
		"an empty text":                   {lists{"": `["a"]`, "/container.app": ""}, "envfile", "a"},
		"a null":                          {lists{"": "null"}, "envfile", ""},
		"a block":                         {lists{"": "- a\n- b\n"}, "envfile a b", "a b"},
		"an indented block":               {lists{"": "# [é]\n\n  - a # envfile\n  - b"}, "envfile a b", "a b"},
		"a document's start":              {lists{"": "---\n- a"}, "envfile a", "a"},
		"similar names":                   {lists{"": `[envfile2, my-envfile]`}, "envfile envfile2 my-envfile", "envfile2 my-envfile"},
		"a list that has it":              {lists{"": "- a\n- envfile"}, "a envfile", "a envfile"},
		"a pod-wide list with the plugin": {lists{"": `["envfile"]`}, "envfile", "envfile"},
	} {
		s.parallel("requires the plugin beside "+name, func(s space) {
			pod := app("config/a")
			for suffix, list := range c.has {
				pod.Annotations[requiredPlugins+suffix] = list
			}
			admitted := s.admitQuietly(pod)
			for container, want := range map[string]string{"app": c.app, "writer": c.writer} {
				if got := strings.Join(pluginsRequiredBy(s, admitted, container), " "); got != want {
					s.Errorf("%s requires %q, not %q: %q", container, got, want, admitted.Annotations)
				}
			}
		})
	}
	s.parallel("requires the plugin for an annotated ephemeral container", func(s space) {
		admitted := s.admitQuietly(annotated(map[string]string{"envfile.nri/debug": "config/a", "envfile.nri/debug-2": "none"}))
		if !slices.Equal(pluginsRequiredBy(s, admitted, "debug"), []string{"envfile"}) || len(admitted.Annotations) != 3 || cases.Guarded(admitted) != nil {
			s.Errorf("got %q and the guards %q", admitted.Annotations, cases.Guarded(admitted))
		}
	})
	s.parallel("requires the plugin pod-wide for a name too long for a key", func(s space) {
		long := strings.Repeat("n", 54)
		pod := annotated(map[string]string{"envfile.nri": "config/a", requiredPlugins + "/pod": `["a"]`})
		pod.Spec.Containers = append(pod.Spec.Containers, cases.Probe(long))
		admitted, all := s.admitQuietly(pod), []string{"writer", "app", long}
		if diff := cmp.Diff(all, waitingFor(s, admitted, "envfile")) + cmp.Diff(all, waitingFor(s, admitted, "a")); diff != "" {
			s.Error(diff)
		}
	})
}
