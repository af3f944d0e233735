package policy_test

import (
	"errors"
	"fmt"
	"slices"
	"testing"

	"github.com/google/go-cmp/cmp"
	core "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"

	"github.com/nri-envfile/nri-envfile/test/internal/cases"
	"github.com/nri-envfile/nri-envfile/test/internal/kube"
	"github.com/nri-envfile/nri-envfile/test/internal/require"
	"github.com/nri-envfile/nri-envfile/test/internal/tools"
)

const noStandIn = "status.envfile.nri/no-stand-in"

func standIn() *core.Pod { return cases.StandIn("admitted").Pod() }

// withReferences gives the app of a stand-in's pod the given number of env items, all of which name its Secret.
func withReferences(pod *core.Pod, count int) *core.Pod {
	pod.Spec.Containers[0].Env = nil
	for i := range count {
		pod.Spec.Containers[0].Env = append(pod.Spec.Containers[0].Env, cases.SecretKey(fmt.Sprint("V", i), "db", fmt.Sprint("key-", i)))
	}
	return pod
}

// withStandIns adds the given number of stand-ins, and makes the app refer to each.
func withStandIns(pod *core.Pod, count int) *core.Pod {
	for i := range count {
		pod.Annotations[fmt.Sprint("envfile.nri/secret.s", i)] = "config/a"
		pod.Spec.Containers[0].EnvFrom = append(pod.Spec.Containers[0].EnvFrom, cases.WholeSecret("", fmt.Sprint("s", i)))
	}
	return pod
}

// addReaders is a webhook that puts a container with a reference, and one without, before the pod's own.
func addReaders(pod *core.Pod) {
	if pod.Name == "add-readers" {
		reader := cases.Probe("reader")
		reader.EnvFrom = []core.EnvFromSource{cases.WholeSecret("", "db")}
		pod.Spec.Containers = slices.Insert(pod.Spec.Containers, 0, reader, cases.Probe("proxy"))
	}
}

func TestStandIns(t *testing.T) {
	s := install(t)
	s.AddWebhook(addReaders)
	s.parallel("renames the references and nothing else", testRenaming)
	s.parallel("guards the containers that name the Secret", func(s space) {
		pod, names := standIn(), []core.EnvFromSource{cases.WholeSecret("", "db")}
		sidecar, alone := cases.Probe("sidecar"), cases.Probe("alone")
		sidecar.RestartPolicy, sidecar.EnvFrom = new(core.ContainerRestartPolicyAlways), names
		alone.EnvFrom, pod.Annotations["envfile.nri/alone"] = names, "none"
		pod.Spec.InitContainers = append(pod.Spec.InitContainers, sidecar)
		pod.Spec.Containers = append(pod.Spec.Containers, alone, cases.Probe("other"))
		admitted, want := s.admitQuietly(pod), []string{"sidecar", "app"}
		if diff := cmp.Diff(want, cases.Guarded(admitted)) + cmp.Diff(want, waitingFor(s, admitted, "envfile")) +
			cmp.Diff(names, admitted.Spec.Containers[1].EnvFrom) + cmp.Diff("writer,alone,other", admitted.Annotations[noStandIn]); diff != "" || cases.UsesGate(admitted) {
			s.Errorf("want no gate: %s", diff)
		}
		if pod.Spec.RestartPolicy = core.RestartPolicyNever; !cases.UsesGate(s.admitQuietly(pod)) {
			s.Error("a Job's pod has no gate")
		}
	})
	s.parallel("serves a container that a webhook adds", func(s space) {
		admitted := s.expectAfterWebhook("add-readers", standIn(), "reader", "app")
		got := []string{
			admitted.Spec.Containers[0].EnvFrom[0].SecretRef.Name, admitted.Spec.Containers[2].Env[0].ValueFrom.SecretKeyRef.Name, admitted.Annotations[noStandIn],
		}
		if diff := cmp.Diff([]string{"db.envfile.nri", "db.envfile.nri", "writer,proxy"}, got); diff != "" {
			s.Error(diff)
		}
	})
	s.parallel("only warns if no container names the Secret", func(s space) {
		const warning = "no container takes variables from the Secret db, so nri-envfile ignores its stand-in"
		pod := withReferences(standIn(), 0)
		pod.Annotations["envfile.nri/secret.db"] = "absent/db.json" // Such a pod often has no writer either.
		admitted, warned, err := s.Admit(pod)
		require.NoError(s, errors.Join(err, tools.Contains(warned, warning)))
		if diff := cmp.Diff(pod.Annotations, admitted.Annotations) + cmp.Diff(pod.Spec.Volumes, admitted.Spec.Volumes); diff != "" {
			s.Error(diff)
		}
		s.expectOfWorkloads(pod, nil, warning)
		s.expectOfWorkloads(standIn(), nil, "")
	})
	s.parallel("admits a pod at the limits", func(s space) {
		admitted := s.admitQuietly(withStandIns(withReferences(standIn(), 2048-31), 31))
		if env := admitted.Spec.Containers[0].Env; env[len(env)-1].ValueFrom.SecretKeyRef.Name != "db.envfile.nri" || len(cases.Guarded(admitted)) != 1 {
			s.Error("it was not renamed and guarded")
		}
	})
	testStandInRefusals(s)
}

func testRenaming(s space) {
	optional := func(item core.EnvVar) core.EnvVar {
		item.ValueFrom.SecretKeyRef.Optional = new(true)
		return item
	}
	optionalWhole := func(from core.EnvFromSource) core.EnvFromSource {
		from.SecretRef.Optional = new(true)
		return from
	}
	db := core.LocalObjectReference{Name: "db"}
	otherEnv := []core.EnvVar{
		{Name: "A", Value: "$(A)"},
		{Name: "EMPTY"},
		cases.SecretKey("B", "db-2", "k"),
		optional(cases.SecretKey("B", "other", "k")),
		{Name: "C", ValueFrom: &core.EnvVarSource{ConfigMapKeyRef: &core.ConfigMapKeySelector{LocalObjectReference: db, Key: "k"}}},
		{Name: "D", ValueFrom: &core.EnvVarSource{FieldRef: &core.ObjectFieldSelector{APIVersion: "v1", FieldPath: "metadata.name"}}},
		{Name: "E", ValueFrom: &core.EnvVarSource{ResourceFieldRef: &core.ResourceFieldSelector{Resource: "limits.cpu", Divisor: resource.MustParse("1m")}}},
	}
	otherFrom := []core.EnvFromSource{{Prefix: "C_", ConfigMapRef: &core.ConfigMapEnvSource{LocalObjectReference: db}}, cases.WholeSecret("", "other")}
	pod := standIn()
	pod.Annotations["envfile.nri/secret.api.v2"] = "config/api.json"
	app := &pod.Spec.Containers[0]
	app.Env = slices.Concat([]core.EnvVar{cases.SecretKey("A", "db", "a.b")}, otherEnv, []core.EnvVar{optional(cases.SecretKey("A", "api.v2", "k"))})
	app.EnvFrom = slices.Concat([]core.EnvFromSource{cases.WholeSecret("", "db")}, otherFrom, []core.EnvFromSource{optionalWhole(cases.WholeSecret("P_", "db"))})

	wantEnv := slices.Concat([]core.EnvVar{optional(cases.SecretKey("A", "db.envfile.nri", "a.b"))}, otherEnv,
		[]core.EnvVar{optional(cases.SecretKey("A", "api.v2.optional.envfile.nri", "k"))})
	wantFrom := slices.Concat([]core.EnvFromSource{optionalWhole(cases.WholeSecret("", "db.envfile.nri"))}, otherFrom,
		[]core.EnvFromSource{optionalWhole(cases.WholeSecret("P_", "db.optional.envfile.nri"))})
	got := s.admitQuietly(pod).Spec.Containers[0]
	if diff := cmp.Diff(wantEnv, got.Env) + cmp.Diff(wantFrom, got.EnvFrom); diff != "" {
		s.Error(diff)
	}

	app.Env[0].Value = "and a value"
	if _, _, err := s.Admit(pod); tools.Contains(fmt.Sprint(err), "may not be specified when `value` is not empty") != nil {
		s.Errorf("an invalid item was made valid: %v", err)
	}
}

func testStandInRefusals(s space) {
	db := core.LocalObjectReference{Name: "db"}
	mounting := func(source core.VolumeSource) func(*core.Pod) {
		return func(pod *core.Pod) {
			pod.Spec.Volumes = append(pod.Spec.Volumes, core.Volume{Name: "creds", VolumeSource: source})
		}
	}
	const mounted, tooMuch = "the volume creds names a Secret that has a stand-in", "at most 32 stand-ins, 512 annotations, and 2048 items"
	for name, c := range map[string]struct {
		edit    func(*core.Pod)
		says    string
		podOnly bool // A webhook may still fix a workload's pods.
	}{
		"a volume": {edit: mounting(core.VolumeSource{Secret: &core.SecretVolumeSource{SecretName: "db"}}), says: mounted},
		"a projected volume": {says: mounted, edit: mounting(core.VolumeSource{
			Projected: &core.ProjectedVolumeSource{Sources: []core.VolumeProjection{{Secret: &core.SecretProjection{LocalObjectReference: db}}}},
		})},
		"a CSI volume":     {edit: mounting(core.VolumeSource{CSI: &core.CSIVolumeSource{Driver: "store.example", NodePublishSecretRef: &db}}), says: mounted},
		"imagePullSecrets": {edit: func(pod *core.Pod) { pod.Spec.ImagePullSecrets = []core.LocalObjectReference{db} }, says: "imagePullSecrets names a Secret"},
		"2,049 items":      {edit: func(pod *core.Pod) { withReferences(pod, 2049) }, says: tooMuch},
		"33 stand-ins":     {edit: func(pod *core.Pod) { withStandIns(pod, 32) }, says: tooMuch},
		"513 annotations":  {edit: func(pod *core.Pod) { withForeignAnnotations(pod, 512) }, says: tooMuch},
		"a missing volume": {edit: func(pod *core.Pod) { pod.Annotations["envfile.nri/secret.db"] = "absent/a" }, says: "names the volume absent", podOnly: true},
		"an ambiguous name": {
			edit: func(pod *core.Pod) { pod.Annotations["envfile.nri/secret.db.optional"] = "config/a" }, says: "cannot stand in for a Secret", podOnly: true,
		},
		"a key in the plural": {
			edit: func(pod *core.Pod) { pod.Annotations["envfile.nri/secrets.db"] = "config/a" }, says: "write envfile.nri/secret.<Secret name>", podOnly: true,
		},
		"a renamed reference that lost its stand-in": {says: "a reference of the container app was renamed", podOnly: true, edit: func(pod *core.Pod) {
			pod.Annotations = map[string]string{"envfile.nri/app": "config/a"}
			pod.Spec.Containers[0].Env[0].ValueFrom.SecretKeyRef.Name = "db.envfile.nri"
		}},
	} {
		s.parallel("refuses "+name, func(s space) {
			pod := standIn()
			c.edit(pod)
			require.NoError(s, s.Refuses(pod, c.says))
			if !c.podOnly {
				s.expectOfWorkloads(pod, nil, c.says)
			}
		})
	}
}

func TestStandInsWithoutTheMutatingPolicy(t *testing.T) {
	s := install(t, "mutatingPolicy.enabled=false")
	const advice = "the Secret of its stand-in must exist too, filled with placeholders"
	require.NoError(t, errors.Join(s.Refuses(standIn(), kube.NoGuard), s.Refuses(standIn(), advice)))
	s.expectOfWorkloads(standIn(), nil, advice)
	pod := cases.GuardAt(cases.GuardPath, standIn())
	if diff := cmp.Diff(pod.Spec.Containers[0].Env, s.admitQuietly(pod).Spec.Containers[0].Env); diff != "" {
		t.Error(diff)
	}
}
