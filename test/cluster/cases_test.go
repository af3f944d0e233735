package cluster_test

import (
	"errors"

	core "k8s.io/api/core/v1"
	"sigs.k8s.io/yaml"

	"github.com/nri-envfile/nri-envfile/test/internal/cases"
	"github.com/nri-envfile/nri-envfile/test/internal/images"
	"github.com/nri-envfile/nri-envfile/test/internal/tools"
)

// The chart's policy adds the guard to these pods.
func testCases(s space) {
	for _, c := range cases.Shared() {
		if !c.KubeletMatters {
			continue
		}
		s.parallel(c.Name, func(s space) {
			if s.Create(c.Pod()); c.Refusal != "" {
				s.expectRefusal(c.Name, c)
			} else {
				s.expect(c.Name, "app", c)
			}
		})
	}
	s.parallel("every kind of consumer", everyKindOfConsumer)
	s.parallel("a static pod", staticPod)
	s.parallel("hooks, probes and exec", hooksProbesAndExec)
	s.parallel("a restart", restart)
	s.parallel("a late file", lateFile)
	s.parallel("other volume types", otherVolumeTypes)
	s.parallel("a volume that nothing mounts", unmountedVolume)
	s.parallel("expanded arguments", expandedArguments)
}

func value(v string) cases.Case { return cases.Case{Want: map[string]string{"A": v}} }

func everyKindOfConsumer(s space) {
	consumers := []string{"init", "sidecar", "app", "second", "debugger"}
	c := cases.Case{Name: "consumers", Files: map[string]string{}}
	for _, name := range consumers {
		c.Files[name] = "A=" + name
	}
	pod := c.Pod()
	for _, name := range consumers {
		pod.Annotations["envfile.nri/"+name] = "config/" + name
	}
	sidecar := cases.Probe("sidecar", "wait")
	sidecar.RestartPolicy = new(core.ContainerRestartPolicyAlways)
	pod.Spec.InitContainers = append(pod.Spec.InitContainers, cases.Probe("init", "report"), sidecar)
	pod.Spec.Containers = append(pod.Spec.Containers, cases.Probe("second", "wait"), cases.Probe("plain", "wait"))
	s.Create(pod)
	s.expect(c.Name, "plain", cases.Case{Absent: []string{"A"}})
	s.Kubectl("debug", c.Name, "--container=debugger", "--image="+images.Probe, "--profile=restricted")
	for _, name := range consumers {
		s.expect(c.Name, name, value(name))
	}
}

// Admission never sees a static pod, so the plugin asks for the guard.
func staticPod(s space) {
	c, n := cases.Basic("static"), lastNode()
	name := c.Name + "-" + n.Name()
	s.runStatic(c.Pod())
	s.expectWaiting(name, "app", "add {name: config, mountPath: "+cases.GuardPath+"} to the container's volumeMounts")
	s.runStatic(cases.Guard(c.Pod()))
	s.expect(name, "app", c)
}

// runStatic runs a static pod in the namespace on the last node, until the test ends.
func (s space) runStatic(pod *core.Pod) {
	s.Helper()
	pod.Namespace = s.Namespace
	manifest, err := yaml.Marshal(pod)
	must(s, errors.Join(err, lastNode().SetStaticPod(pod.Name, string(manifest))))
	s.Cleanup(func() { must(s, lastNode().SetStaticPod(pod.Name, "")) })
}

func hooksProbesAndExec(s space) {
	c := cases.Basic("hooks")
	record := func(name string) *core.ExecAction {
		return &core.ExecAction{Command: []string{"sh", "-c", `echo "` + name + `:$A" >/config/` + name}}
	}
	app := cases.Shell("app", "trap exit TERM; sleep inf & wait")
	app.Lifecycle = &core.Lifecycle{PostStart: &core.LifecycleHandler{Exec: record("postStart")}, PreStop: &core.LifecycleHandler{Exec: record("preStop")}}
	app.ReadinessProbe = &core.Probe{ProbeHandler: core.ProbeHandler{Exec: record("probe")}, TimeoutSeconds: 30, PeriodSeconds: 2}
	// This probe makes the kubelet stop the app. That runs preStop, and the pod remains for the test to inspect.
	app.LivenessProbe = &core.Probe{
		ProbeHandler:   core.ProbeHandler{Exec: &core.ExecAction{Command: []string{"sh", "-c", "test -e /config/preStop || ! test -e /config/stop"}}},
		TimeoutSeconds: 30, PeriodSeconds: 2, FailureThreshold: 1,
	}
	pod := c.Pod()
	pod.Spec.Containers = []core.Container{app, cases.Shell("bystander", app.Command[2])}
	s.Create(pod)
	s.await(c.Name, "app", func(status core.ContainerStatus) bool { return status.Ready })
	must(s, tools.Contains(s.Kubectl("exec", c.Name, "--container=app", "--", "sh", "-c", "env; touch /config/stop"), "\nA="+cases.Canary+"\n"))
	s.await(c.Name, "app", func(status core.ContainerStatus) bool { return status.LastTerminationState.Terminated != nil })
	s.Until(func() error {
		out, _ := tools.Run("kubectl", "--namespace", s.Namespace, "exec", c.Name, "--container=bystander", "--", "sh", "-c", "cat /config/p*")
		return tools.Contains(out, "postStart:"+cases.Canary, "preStop:"+cases.Canary, "probe:"+cases.Canary)
	})
}

func restart(s space) {
	pod := cases.Case{Name: "restart", Annotation: "config/app.env", Files: map[string]string{"app.env": "A=first"}}.Pod()
	pod.Spec.Containers[0] = cases.Shell("app", `if [ "$A" = first ]; then echo A=second >/config/app.env; exit 1; fi; echo "A is $A"; trap exit TERM; sleep inf & wait`)
	s.Create(pod)
	s.await(pod.Name, "app", func(status core.ContainerStatus) bool { return status.RestartCount == 1 })
	s.output(pod.Name, "app", func(log string) error { return tools.Contains(log, "A is second") })
}

func lateFile(s space) {
	c := cases.Case{Name: "late", Annotation: "config/app.env", Refusal: "envfile: FileNotFound: "}
	pod := c.Pod()
	pod.Spec.RestartPolicy = core.RestartPolicyNever
	pod.Spec.Containers = append(pod.Spec.Containers, cases.Shell("slow", "trap exit TERM; sleep inf & wait"))
	s.Create(pod)
	s.expectRefusal(c.Name, c)
	s.await(c.Name, "slow", started)
	s.Kubectl("exec", c.Name, "--container=slow", "--", "sh", "-c", "echo A=late >/config/new; mv /config/new /config/app.env")
	s.expect(c.Name, "app", value("late"))
}

func otherVolumeTypes(s space) {
	s.Kubectl("create", "secret", "generic", "db", "--from-literal=PASSWORD="+cases.Canary+" #$x", "--from-literal=USER=otter")
	s.Kubectl("create", "configmap", "settings", "--from-literal=app.env=MODE=fast")
	c := cases.Case{
		Name: "types", Annotation: "secret/., map/app.env, projected/sub/deep.env, downward/.",
		Want: map[string]string{"PASSWORD": cases.Canary + " #$x", "USER": "otter", "MODE": "fast", "POD": "types"},
	}
	pod := c.Pod()
	var volumes []core.Volume
	must(s, yaml.UnmarshalStrict([]byte(`
- {name: secret, secret: {secretName: db, defaultMode: 0400}}
- {name: map, configMap: {name: settings}}
- {name: projected, projected: {sources: [{configMap: {name: settings, items: [{key: app.env, path: sub/deep.env}]}}]}}
- {name: downward, downwardAPI: {items: [{path: POD, fieldRef: {fieldPath: metadata.name}}]}}`), &volumes))
	for _, volume := range volumes {
		writer := &pod.Spec.InitContainers[0]
		pod.Spec.Volumes = append(pod.Spec.Volumes, volume)
		writer.VolumeMounts = append(writer.VolumeMounts, core.VolumeMount{Name: volume.Name, MountPath: "/mnt/" + volume.Name})
	}
	s.Create(pod)
	s.expect(c.Name, "app", c)
}

func unmountedVolume(s space) {
	c := cases.Case{Name: "unmounted", Annotation: "config/app.env", Refusal: "envfile: VolumeNotFound: config: "}
	pod := c.Pod()
	pod.Spec.InitContainers = nil
	s.Create(pod)
	s.expectRefusal(c.Name, c)
}

// The kubelet expands first: it replaces the names that it knows, and turns $$ into $.
func expandedArguments(s space) {
	c := cases.Basic("arguments")
	c.Annotation, c.Env = cases.WholeFile("expand: true"), []core.EnvVar{{Name: "A", Value: "pod"}}
	c.Args, c.WantArgs = []string{"$(A)", "$$(A)"}, []string{"pod", cases.Canary}
	s.Create(c.Pod())
	s.expect(c.Name, "app", c)
}
