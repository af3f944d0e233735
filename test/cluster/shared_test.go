package cluster_test

import (
	"errors"
	"strings"
	"testing"

	"github.com/nri-envfile/nri-envfile/test/internal/tools"
)

// These tests leave the plugin as it is, so they run side by side, each in its own namespace.
func TestSharedInstallation(t *testing.T) {
	s := installRestarter(t, "logLevel=debug", allTypes)
	t.Cleanup(func() {
		logs, err := theNodes.Logs()
		plugin := s.pluginLogs()
		must(t, errors.Join(err, tools.Contains(plugin, `"msg":"injected"`), tools.Contains(logs, "envfile: ")))
		s.expectNoLeak(plugin)
		for line := range strings.Lines(logs) {
			// When a container fails, the kubelet logs its spec, and a writer's spec contains the text of its files.
			if !strings.Contains(line, "&Container{") {
				s.expectNoLeak(line)
			}
		}
	})
	for name, test := range map[string]func(space){
		"Rotation":            testRotation,
		"Events":              testEvents,
		"Cases":               testCases,
		"LikeASecret":         testLikeASecret,
		"Moving":              testMovingFromASecret,
		"Differential":        func(s space) { testDifferential(s, ownKeys(), 4) },
		"StandInDifferential": func(s space) { testDifferential(s, standIns(), 4) },
		"StandIns":            testStandIns,
		"Examples":            testExamples,
		"Formats":             testFilesOfKubernetes,
		"PodKey":              testPodKey,
		"Webhooks":            testWebhooks,
		"Mirror":              testChangedMirror,
		"UserNS":              testUserNamespace,
		"Doctor":              testDoctor,
	} {
		s.Parallel(name, func(t *testing.T) {
			s := newSpace(t)
			t.Cleanup(func() { s.expectNoLeak(s.Kubectl("get", "events")) })
			test(s)
		})
	}
}
