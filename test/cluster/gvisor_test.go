//go:build gvisor

package cluster_test

import (
	"fmt"
	"maps"
	"strings"
	"testing"

	core "k8s.io/api/core/v1"

	"github.com/nri-envfile/nri-envfile/test/internal/cases"
	"github.com/nri-envfile/nri-envfile/test/internal/images"
	"github.com/nri-envfile/nri-envfile/test/internal/tools"
)

// Both RuntimeClasses run gVisor.
const usualClass, otherClass = "gvisor", "sandboxed"

func createGVisorClasses(t *testing.T) {
	t.Helper()
	for _, class := range []string{usualClass, otherClass} {
		_, err := tools.Pipe(`{"apiVersion": "node.k8s.io/v1", "kind": "RuntimeClass", "metadata": {"name": "`+class+`"}, "handler": "runsc"}`,
			"kubectl", "apply", "--filename=-")
		must(t, err)
	}
}

func inClass(class string, pod *core.Pod) *core.Pod {
	pod.Spec.RuntimeClassName = &class
	return pod
}

func TestUnderGVisorGuard(t *testing.T) {
	createGVisorClasses(t)
	s := installNowhere(t)
	guarded := []*core.Pod{
		inClass(otherClass, cases.Basic("by-policy").Pod()),
		inClass(usualClass, cases.GuardAt(cases.ShortGuardPath, cases.Basic("by-policy-beside-short-path").Pod())),
		inClass(otherClass, cases.GuardAt(cases.GuardPath, cases.Basic("by-hand").Pod())),
	}
	shortPath := inClass(otherClass, cases.GuardAt(cases.ShortGuardPath, cases.Basic("short-path").Pod()))
	app := &shortPath.Spec.Containers[0]
	app.Image, app.Args = images.Busybox, []string{"sh", "-c", `mounted=no; if [ -d ` + cases.ShortGuardPath + ` ]; then mounted=yes; fi
		echo "A: ${A:-unset}, guard: $mounted"; dmesg; trap exit TERM; sleep inf & wait`}
	for _, pod := range guarded {
		s.Create(pod)
	}
	// Only without the policies can a pod have the short path alone.
	helmInstall(t, nowhere, "mutatingPolicy.enabled=false", "validatingPolicy.enabled=false")
	s.AwaitGuardPolicy(false)
	s.AwaitValidatingPolicies()
	s.Create(shortPath)

	for _, pod := range guarded {
		status := s.await(pod.Name, "app", func(status core.ContainerStatus) bool { return started(status) || startError(status) != "" })
		if err := tools.Contains(startError(status), "nri-envfile-required", "not a directory"); err != nil {
			t.Errorf("%s was not blocked: %v", pod.Name, err)
		}
	}
	s.prints(shortPath.Name, "app", "A: unset, guard: yes", "gVisor")

	install(t)
	s.signal(lastNode(), shortPath.Name, "app", "TERM")
	s.prints(shortPath.Name, "app", "A: "+cases.Canary+", guard: no")
	for _, pod := range guarded {
		s.expect(pod.Name, "app", cases.Basic(""))
	}
}

// startError returns why a container's last run could not start, or "".
func startError(status core.ContainerStatus) string {
	for _, state := range []*core.ContainerStateTerminated{status.State.Terminated, status.LastTerminationState.Terminated} {
		if state != nil && state.Reason == "StartError" {
			return state.Message
		}
	}
	return ""
}

// Each case also looks at the volume on the node, so that it shows what gVisor really hides.
func TestUnderGVisorVolumes(t *testing.T) {
	const (
		share, mountType = "dev.gvisor.spec.mount.config.share", "dev.gvisor.spec.mount.config.type"
		overlay          = "dev.gvisor.flag.overlay2"
	)
	createGVisorClasses(t)
	s := install(t)
	for name, volume := range map[string]struct {
		annotations    map[string]string
		memory, hidden bool
		refusedAnyway  bool
	}{
		"plain":           {},
		"memory":          {memory: true},
		"shared":          {annotations: map[string]string{share: "shared", mountType: "bind"}},
		"bind-alone":      {annotations: map[string]string{mountType: "bind"}},
		"root-overlay":    {annotations: map[string]string{overlay: "root:memory"}},
		"another-volume":  {annotations: map[string]string{"dev.gvisor.spec.mount.other.share": "pod", "dev.gvisor.spec.mount.other.type": "tmpfs"}},
		"share-alone":     {annotations: map[string]string{share: "pod"}, refusedAnyway: true}, // runsc ignores it without a type.
		"share-pod":       {annotations: map[string]string{share: "pod", mountType: "bind"}, hidden: true},
		"share-container": {annotations: map[string]string{share: "container", mountType: "bind"}, hidden: true},
		"tmpfs":           {annotations: map[string]string{share: "shared", mountType: "tmpfs"}, memory: true, hidden: true},
		"tmpfs-alone":     {annotations: map[string]string{mountType: "tmpfs"}, hidden: true},
		"overlay":         {annotations: map[string]string{overlay: "all:memory"}, hidden: true},
	} {
		s.parallel(name, func(s space) {
			c := cases.Basic(name)
			c.Annotation = "envFrom: [{fileRef: {volumeName: config, path: app.env, optional: true}}]"
			c.Memory, c.Refusal = volume.memory, "envfile: Unsupported: config: gVisor "
			pod := inClass(usualClass, c.Pod())
			pod.Spec.Volumes = append(pod.Spec.Volumes, core.Volume{Name: "other"})
			pod.Spec.InitContainers[0].VolumeMounts = append(pod.Spec.InitContainers[0].VolumeMounts, core.VolumeMount{Name: "other", MountPath: "/other"})
			maps.Copy(pod.Annotations, volume.annotations)
			uid := s.Create(pod).UID
			s.await(name, "writer", func(status core.ContainerStatus) bool { return status.Ready })

			files, err := lastNode().Exec("ls", fmt.Sprintf("/var/lib/kubelet/pods/%s/volumes/kubernetes.io~empty-dir/config", uid))
			must(s, err)
			if strings.Contains(files, "app.env") == volume.hidden {
				s.Fatalf("want the file hidden: %t, but the node sees %q", volume.hidden, files)
			}
			if volume.hidden || volume.refusedAnyway {
				s.expectRefusal(name, c)
			} else {
				s.expect(name, "app", c)
			}
		})
	}
}

// The gofer keeps the file open on the node for as long as the sidecar runs, which is no fault of the writer's.
func TestUnderGVisorASidecarsClosedFileIsRead(t *testing.T) {
	createGVisorClasses(t)
	s := install(t)
	c := cases.Case{Name: "closed", Annotation: "config/app.env", Want: map[string]string{"A": "1", "B": "2"}}
	pod := inClass(usualClass, slowSidecar(c))
	pod.Spec.InitContainers[0].Command[2] = "{ echo A=1; echo B=2; } >/config/.new; mv /config/.new /config/app.env; touch /config/.half; trap exit TERM; sleep inf & wait"
	s.Create(pod)
	s.expect(c.Name, "app", c)
	open, err := lastNode().Exec("sh", "-c", "ls -l /proc/[0-9]*/fd 2>/dev/null | grep '^l.w.*app.env$'")
	if err != nil {
		t.Errorf("gVisor no longer holds the file open, so sandboxes may need no exception: %q, %v", open, err)
	}
}
