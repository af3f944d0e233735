package policy_test

import (
	"errors"
	"fmt"
	"strings"
	"testing"

	core "k8s.io/api/core/v1"
	meta "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/nri-envfile/nri-envfile/internal/cli/explain"
	"github.com/nri-envfile/nri-envfile/internal/rules/spec"
	"github.com/nri-envfile/nri-envfile/test/internal/cases"
	"github.com/nri-envfile/nri-envfile/test/internal/require"
)

func TestValidatingPolicy(t *testing.T) {
	s := install(t, "csiDrivers={a.example,b.example}")
	require.NoError(t, s.Refuses(app("secret/a"), "or csi with the driver a.example or b.example"))
	s.parallel("refuses mistakes", testPolicyRefusals)
	s.parallel("admits what is valid", testPolicyAdmissions)
	s.parallel("refuses edits", testPolicyOnEdits)
	s.parallel("warns of the near misses that explain does", testPolicyOnNearMisses)
	s.parallel("warns of mistakes in workloads", testWorkloadWarnings)
	s.parallel("asks no workload for the guard that a policy adds", func(s space) { s.expectOfWorkloads(app("config/a"), nil, "") })
}

// fromCSI returns a pod that reads an inline volume of a driver.
func fromCSI(driver string) *core.Pod {
	pod := app("store/a")
	pod.Spec.Volumes = append(pod.Spec.Volumes, core.Volume{Name: "store", VolumeSource: core.VolumeSource{CSI: &core.CSIVolumeSource{Driver: driver}}})
	return pod
}

func testPolicyRefusals(s space) {
	volumeless := app("none/a")
	volumeless.Spec.Volumes, volumeless.Spec.InitContainers = nil, nil
	const missing = "names the volume none, which is missing"
	for pod, says := range map[*core.Pod]string{
		annotated(map[string]string{"envfile.nri/ap": "config/a"}):            "envfile.nri/ap names no container",
		annotated(map[string]string{"envfile.nri/container.app": "config/a"}): "names no container",
		annotated(map[string]string{"envfile.nri/debug.app": "config/a"}):     "names no container",
		annotated(map[string]string{"envfile.nri": "none/a"}):                 missing,
		volumeless: missing,
		withForeignAnnotations(app("none/a"), 5000):     missing,
		withAnnotatedContainers(app("none/a"), 199, 63): missing,
		app(" config/a,\n none/b\n"):                    missing,
		app(strings.Repeat("config/a,", 31) + "none/b"): missing,
		app("none/a" + strings.Repeat(",", 200000)):     missing,
		app("secret/a"):      "names the volume secret, which is missing, or is not of type emptyDir",
		fromCSI("c.example"): "names the volume store",
		app("# it's: one\n# two\nenvFrom: # c\n- fileRef:\n    volumeName: none\n    path: 'a'\n"):            missing,
		app(`{"envFrom":[{"fileRef":{"volumeName":"config","path":"a"}},{"fileRef":{"volumeName":"none"}}]}`): missing,
		app(`env: [{name: A, valueFrom: {fileKeyRef: {"volumeName": "none", path: a, key: A}}}]`):             missing,
		app("precedence: kubernetes\nenvFrom: [config/a, none/b]"):                                            missing,
		app(`{"envFrom":[{"fileRef":{"volumeName":"config","path":"a"}},"none/b"]}`):                          missing,
		app("envFrom:\n- none/a"): missing,
		app("envFrom: # c\n  - config/a\n\n  - fileRef: {volumeName: config, path: a}\n    prefix: A\n  - 'none/b' # c\nexpand: true"): missing,
	} {
		if err := s.Refuses(pod, says); err != nil {
			s.Errorf("%.200q: %v", fmt.Sprint(pod.Annotations), err)
		}
	}
}

func testPolicyAdmissions(s space) {
	for _, pod := range []*core.Pod{
		fromCSI("b.example"),
		app("none"),
		annotated(map[string]string{"envfile.nri": "config/a"}),
		annotated(map[string]string{"envfile.nri": "unread/a", "envfile.nri/app": "config/a"}),
	} {
		if _, _, err := s.Admit(pod); err != nil {
			s.Errorf("%v: %v", pod.Annotations, err)
		}
	}
	// Each of these is valid, but could mislead a reader that is not a YAML parser.
	block := "envFrom:\n- fileRef:\n    volumeName: config\n    path: "
	for _, annotation := range []string{
		"config/volumeName:none",
		"# volumeName: none\n" + block + "a # volumeName: none",
		"# a/b, none/c\n" + block + "a",
		block + `"a volumeName: none"`,
		block + `'it''s, volumeName: none'`,
		block + "a volumeName:none",
		block + `a,"volumeName":"none"`,
		block + "|-\n      volumeName: none",
		block + "\"a\n      volumeName: none\"",
		"{envFrom: [{prefix: a#b, fileRef: {volumeName: config, path: \"x\n  volumeName: none\"}}]} #\"",
		`{"envFrom": [{"fileRef": {"volumeName": "\u0063onfig", "path": "a"}}]}`,
		`{"envFrom": [{"fileRef": {"volumeName": "con\u0066ig", "path": "a"}}]}`,
		"envFrom:\n- fileRef:\n    volumeName:\n      config\n    path: a",
		block + "a\n" + strings.Repeat("#\n", 30000),
		block + "none/a",
		block + "a,none/b [none/c]",
		block + "envFrom:[none/a]",
		block + "a\n      - none/b",
		"envFrom:\n- fileRef: {volumeName: config, path: a\n- none/b}",
		"envFrom:\n      - config/a\nenv:\n- name: A\n  valueFrom:\n    fileKeyRef:\n     volumeName: config\n     key: A\n     path: a\n      - none/b",
		"envFrom: [config/a, # none/b, none/c\n {fileRef: {volumeName: config, path: none/a}}]",
		"envFrom:\n- config/a\n# - none/b\n- config/none/c",
	} {
		_, err := spec.Parse(spec.Key("app"), annotation)
		if _, _, admitErr := s.Admit(app(annotation)); errors.Join(err, admitErr) != nil {
			s.Errorf("%.100q: %v", annotation, errors.Join(err, admitErr))
		}
	}
}

func testPolicyOnEdits(s space) {
	for _, others := range []int{0, 5000} {
		live := withForeignAnnotations(app("config/a"), others)
		live.Name, live.Spec.SchedulingGates = fmt.Sprint("live-", others), []core.PodSchedulingGate{{Name: "test"}}
		s.Create(live)
		for patch, refused := range map[string]bool{
			`{"envfile.nri/app": "config/b"}`: true, `{"envfile.nri/app": null}`: true, `null`: true, `{"envfile.nri": "none"}`: true,
			`{"envfile.nri/debug": "config/a"}`: others == 0, // Among so many annotations, only those of the pod's containers are checked.
			`{"other": "x"}`:                    false,
		} {
			_, err := s.CoreV1().Pods(s.Namespace).Patch(s.Context(), live.Name, types.MergePatchType,
				[]byte(`{"metadata": {"annotations": `+patch+`}}`), meta.PatchOptions{DryRun: []string{meta.DryRunAll}})
			if strings.Contains(fmt.Sprint(err), "create a new pod") != refused || !refused && err != nil {
				s.Errorf("%s among %d: %v", patch, others, err)
			}
		}
	}
}

func testPolicyOnNearMisses(s space) {
	for key, nearMiss := range map[string]bool{
		"envfile.nri.io/app": true, "nri.envfile/app": true, "env-file.nri/app": true, "nri-envfile/app": true,
		"envfile.nri.app": true, "EnvFile.NRI": true, "env_files_nri": true, "nrienvfile": true,
		"envfile.nri": false, "envfile.nri/app": false, "status.envfile.nri/app": false, "envfile.nrik/app": false,
		"envfile": false, "example.com/nri-envfile": false,
	} {
		_, ours := spec.Container(key)
		if explain.IsNearMiss(key) != nearMiss {
			s.Errorf("%s: want explain to see a near miss: %t", key, nearMiss)
		}
		admitted, warned, err := s.Admit(annotated(map[string]string{key: "config/a"}))
		require.NoError(s, err)
		if strings.Contains(warned, "ignores the annotation "+key+"; write envfile.nri/<container name>") != nearMiss {
			s.Errorf("%s: want the policy to see a near miss: %t; got %q", key, nearMiss, warned)
		}
		if guarded := cases.Guarded(admitted); (guarded != nil) != ours {
			s.Errorf("%s gave a guard to %q", key, guarded)
		}
	}
}
