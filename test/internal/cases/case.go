// Package cases holds the cases that run at both levels: through CRI alone, and on a cluster.
package cases

import (
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"

	core "k8s.io/api/core/v1"
	meta "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/nri-envfile/nri-envfile/test/internal/images"
)

// Canary is a part of secret values. It must show in no error, event, metric or log.
const Canary = "c4nary"

// A Case is a pod whose init container "writer" puts files into the emptyDir "config", for the
// shell-less container "app".
type Case struct {
	Name       string
	Annotation string // of app; none if empty
	StandIn    string // the annotation that names a file to replace the Secret db; none if empty
	Files      map[string]string
	Memory     bool // the emptyDir's medium
	Env        []core.EnvVar
	Args       []string

	Want     map[string]string
	Absent   []string
	WantArgs []string
	Refusal  string // a part of the error, if app must not start

	// KubeletMatters marks a shared case whose result depends on how the kubelet makes a volume, builds
	// an environment or reports a refusal. The cluster suite runs only those cases, and the runtime
	// suite runs all.
	KubeletMatters bool
}

// Pod returns the case's pod, which Pod Security's restricted level admits. It has no guard.
func (c Case) Pod() *core.Pod {
	pod := &core.Pod{
		TypeMeta:   meta.TypeMeta{APIVersion: "v1", Kind: "Pod"},
		ObjectMeta: meta.ObjectMeta{Name: c.Name, Annotations: map[string]string{}},
		Spec: core.PodSpec{
			InitContainers: []core.Container{Writer("writer", c.Files)},
			Containers:     []core.Container{Probe("app", append([]string{"wait"}, c.Args...)...)},
			Volumes:        []core.Volume{{Name: "config", VolumeSource: core.VolumeSource{EmptyDir: &core.EmptyDirVolumeSource{}}}},
			SecurityContext: &core.PodSecurityContext{
				RunAsUser: new(int64(1000)), RunAsNonRoot: new(true),
				SeccompProfile: &core.SeccompProfile{Type: core.SeccompProfileTypeRuntimeDefault},
			},
			AutomountServiceAccountToken:  new(false),
			TerminationGracePeriodSeconds: new(int64(10)),
		},
	}
	pod.Spec.Containers[0].Env = c.Env
	if c.Annotation != "" {
		pod.Annotations["envfile.nri/app"] = c.Annotation
	}
	if c.StandIn != "" {
		pod.Annotations["envfile.nri/secret.db"] = c.StandIn
	}
	if c.Memory {
		pod.Spec.Volumes[0].EmptyDir.Medium = core.StorageMediumMemory
	}
	return pod
}

// Probe returns a container that runs the probe.
func Probe(name string, args ...string) core.Container {
	return core.Container{Name: name, Image: images.Probe, Args: args, SecurityContext: &core.SecurityContext{
		AllowPrivilegeEscalation: new(false), Capabilities: &core.Capabilities{Drop: []core.Capability{"ALL"}},
	}}
}

// Writer returns a container that writes files into the volume "config". Only its own user can read them.
func Writer(name string, files map[string]string) core.Container {
	object, _ := json.Marshal(files) // A map of strings can always be encoded.
	// A dollar sign is written as a JSON escape, so that the kubelet does not expand it.
	c := Probe(name, "write", "/config", strings.ReplaceAll(string(object), "$", `\u0024`))
	c.VolumeMounts = []core.VolumeMount{{Name: "config", MountPath: "/config"}}
	return c
}

// Shell returns a container that runs a script, with the volume "config" at /config.
func Shell(name, script string) core.Container {
	c := Writer(name, nil)
	c.Image = images.Busybox
	c.Command = []string{"sh", "-ec", script}
	c.Args = nil
	return c
}

// Check compares what app saw with what it should have.
func (c Case) Check(report images.Report) (err error) {
	for name, want := range c.Want {
		if got, found := report.Env[name]; !found || got != want {
			err = errors.Join(err, fmt.Errorf("%s: got %.80q (set: %t), want %.80q", name, got, found, want))
		}
	}
	for _, name := range c.Absent {
		if _, found := report.Env[name]; found {
			err = errors.Join(err, fmt.Errorf("%s is set", name))
		}
	}
	if c.WantArgs != nil && !slices.Equal(report.Args, c.WantArgs) {
		err = errors.Join(err, fmt.Errorf("arguments: got %q, want %q", report.Args, c.WantArgs))
	}
	return err
}

// CheckRefusal compares the message of app's failure with what it should say.
func (c Case) CheckRefusal(message string) error {
	if !strings.Contains(message, c.Refusal) || strings.Contains(message, Canary) {
		return fmt.Errorf("got %q; want %q in it, and no value", message, c.Refusal)
	}
	return nil
}
