package cluster_test

import (
	"maps"

	core "k8s.io/api/core/v1"

	"github.com/nri-envfile/nri-envfile/test/internal/cases"
	"github.com/nri-envfile/nri-envfile/test/internal/images"
)

func testPodKey(s space) {
	s.parallel("who gets which file", podKeyCoverage)
	s.parallel("none on a guarded container", podKeyNoneWithGuard)
}

func podKeyCoverage(s space) {
	pod := cases.Case{Name: "covered", Files: map[string]string{"pod.env": "A=pod\nB=pod", "own.env": "A=own"}}.Pod()
	pod.Annotations = map[string]string{
		"envfile.nri": "config/pod.env", "envfile.nri/proxy": "none", "envfile.nri/own": "envFrom: [config/own.env]",
	}
	sidecar := cases.Probe("sidecar", "wait")
	sidecar.RestartPolicy = new(core.ContainerRestartPolicyAlways)
	pod.Spec.InitContainers = append(pod.Spec.InitContainers, sidecar)
	pod.Spec.Containers = append(pod.Spec.Containers, cases.Probe("second", "wait"), cases.Probe("own", "wait"), cases.Probe("proxy", "wait"))
	s.Create(pod)
	s.expect(pod.Name, "app", value("pod"))
	s.expect(pod.Name, "second", value("pod"))
	s.expect(pod.Name, "own", cases.Case{Want: map[string]string{"A": "own"}, Absent: []string{"B"}})
	s.Kubectl("debug", pod.Name, "--container=debugger", "--image="+images.Probe, "--profile=restricted")
	for _, name := range []string{"sidecar", "proxy", "debugger"} {
		s.expect(pod.Name, name, cases.Case{Absent: []string{"A", "B"}})
	}
}

func podKeyNoneWithGuard(s space) {
	c := cases.Case{Name: "guarded", Annotation: "none", Refusal: "envfile: InvalidAnnotation: envfile.nri/app: the value is none, but the container has the guard"}
	s.Create(cases.Guard(c.Pod()))
	s.expectRefusal(c.Name, c)
}

// meshed returns a pod with the pod-wide annotation and two guarded containers. changeAsNamed adds a proxy to it.
func meshed(name string) *core.Pod {
	pod := cases.Case{Name: name, Files: map[string]string{"app.env": "A=" + cases.Canary, "proxy.env": "A=proxy"}}.Pod()
	pod.Annotations["envfile.nri"] = "config/app.env"
	worker := cases.Probe("worker", "wait")
	worker.Env = []core.EnvVar{{Name: "TWICE", Value: "1"}, {Name: "TWICE", Value: "2"}} // A duplicate name must not lose the pod's managedFields.
	pod.Spec.Containers = append(pod.Spec.Containers, worker)
	for i := range pod.Spec.Containers {
		pod.Spec.Containers[i].VolumeMounts = []core.VolumeMount{{Name: "config", MountPath: cases.GuardPath}}
	}
	return pod
}

func testPodKeyAndAWebhooksProxy(s space) {
	s.parallel("a proxy gets nothing", proxyGetsNothing)
	s.parallel("a proxy gets the file of its own key", func(s space) {
		pod := meshed("add-with-a-key")
		pod.Annotations["envfile.nri/proxy"] = "config/proxy.env"
		s.Create(pod)
		s.expect(pod.Name, "proxy", value("proxy"))
	})
	s.parallel("a proxy is refused where nothing tells who added it", func(s space) {
		pod := meshed("add-and-strip")
		must(s, s.Refuses(pod, "add the annotation envfile.nri/proxy, with its files or the value none"))
		maps.Copy(pod.Annotations, map[string]string{"envfile.nri/proxy": "none", "envfile.nri/app": "config/app.env", "envfile.nri/worker": "config/app.env"})
		s.Create(pod)
		s.expect(pod.Name, "worker", cases.Basic(""))
		s.expect(pod.Name, "proxy", cases.Case{Absent: []string{"A"}})
	})
}

func proxyGetsNothing(s space) {
	pod := meshed("add-a-container")
	pod.Spec.SchedulingGates = []core.PodSchedulingGate{{Name: "test/held"}} // It starts only after the edit below.
	s.Create(pod)
	// After this edit, managedFields has a manager for the proxy's image, but still none for its name.
	s.Kubectl("set", "image", "pod/"+pod.Name, "proxy="+images.ProbeWithEnv)
	s.Kubectl("patch", "pod/"+pod.Name, "--type=json", `--patch=[{"op": "remove", "path": "/spec/schedulingGates"}]`)
	s.expect(pod.Name, "app", cases.Basic(""))
	s.expect(pod.Name, "worker", cases.Basic(""))
	s.expect(pod.Name, "proxy", cases.Case{Absent: []string{"A"}})
}
