package cluster_test

import (
	"strconv"

	core "k8s.io/api/core/v1"
	meta "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/nri-envfile/nri-envfile/internal/rules/resolve/resolvetest"
	"github.com/nri-envfile/nri-envfile/test/internal/cases"
	"github.com/nri-envfile/nri-envfile/test/internal/images"
)

// twinPod returns a pod without containers. The pod's name will not show in a container's environment.
func twinPod(name string, links bool) *core.Pod {
	pod := pinTo(lastNode(), cases.Case{Name: name}.Pod())
	pod.Spec.InitContainers, pod.Spec.Containers = nil, nil
	pod.Spec.Hostname, pod.Spec.EnableServiceLinks, pod.Spec.RestartPolicy = "twin", &links, core.RestartPolicyNever
	return pod
}

// twinContainer returns the container of a case, and creates its ConfigMaps. The names of its Secrets start with the stem.
func (s space) twinContainer(name string, c resolvetest.Case, stem string) core.Container {
	container := cases.Probe(name, c.Args...)
	container.Image, container.Command = images.ProbeWithEnv, c.Command
	for _, source := range c.EnvFrom {
		if source.Secret != "" {
			from := cases.WholeSecret(source.Prefix, stem+source.Secret)
			from.SecretRef.Optional = &source.Optional
			container.EnvFrom = append(container.EnvFrom, from)
			continue
		}
		container.EnvFrom = append(container.EnvFrom, core.EnvFromSource{
			Prefix: source.Prefix, ConfigMapRef: &core.ConfigMapEnvSource{LocalObjectReference: s.twinConfigMap(source.Data)},
		})
	}
	fetched := s.twinConfigMap(resolvetest.Fetched(c.Env))
	for i, item := range c.Env {
		v := core.EnvVar{Name: item.Name, Value: item.Value}
		if item.Secret != "" {
			v = cases.SecretKey(item.Name, stem+item.Secret, item.Key)
			v.ValueFrom.SecretKeyRef.Optional = &item.Optional
		} else if item.Fetched {
			v.Value, v.ValueFrom = "", &core.EnvVarSource{
				ConfigMapKeyRef: &core.ConfigMapKeySelector{LocalObjectReference: fetched, Key: strconv.Itoa(i), Optional: &item.Optional},
			}
		}
		container.Env = append(container.Env, v)
	}
	return container
}

func (s space) twinConfigMap(data map[string]string) core.LocalObjectReference {
	created, err := s.CoreV1().ConfigMaps(s.Namespace).Create(s.Context(),
		&core.ConfigMap{ObjectMeta: meta.ObjectMeta{GenerateName: "twin-"}, Data: data, Immutable: new(true)}, meta.CreateOptions{})
	must(s, err)
	return core.LocalObjectReference{Name: created.Name}
}
