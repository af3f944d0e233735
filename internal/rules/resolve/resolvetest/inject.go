package resolvetest

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strconv"
	"strings"

	"github.com/nri-envfile/nri-envfile/internal/node/volume"
	"github.com/nri-envfile/nri-envfile/internal/rules/podspec"
	"github.com/nri-envfile/nri-envfile/internal/rules/resolve"
	"github.com/nri-envfile/nri-envfile/internal/rules/spec"
)

// WriteFiles writes files under dir. texts maps each relative path to its content.
func WriteFiles(dir string, texts map[string]string) (err error) {
	for name, text := range texts {
		path := filepath.Join(dir, name)
		err = errors.Join(err, os.MkdirAll(filepath.Dir(path), 0o755))
		err = errors.Join(err, os.WriteFile(path, []byte(text), 0o644))
	}
	return err
}

// Fetched returns the data of the ConfigMap or file from which the items fetch their values. Each item's key is
// its index.
func Fetched(items []Item) map[string]string {
	data := map[string]string{}
	for i, item := range items {
		if item.Fetched && !item.Missing && item.Secret == "" {
			data[strconv.Itoa(i)] = item.Value
		}
	}
	return data
}

// Annotations returns the pod's annotations for the case, and their files in the volume config. The names
// of its Secrets start with the stem.
func (c Case) Annotations(container, stem string) (annotations, files map[string]string) {
	annotations = map[string]string{}
	files = map[string]string{}
	if len(c.Files)+len(c.Keys) > 0 {
		annotations[spec.Key(container)], files = c.ownAnnotation(container)
	}
	for name, keys := range c.Secrets {
		text, _ := json.Marshal(keys) // Encoding a map of strings cannot fail.
		files[stem+name] = string(text)
		annotations["envfile.nri/secret."+stem+name] = "config/" + stem + name
	}
	return annotations, files
}

// ownAnnotation returns the container's own annotation and its files, whose names start with the stem.
// It sets no precedence, and has the short form unless the case selects keys.
func (c Case) ownAnnotation(stem string) (annotation string, files map[string]string) {
	files = map[string]string{}
	write := func(suffix string, data map[string]string) string {
		text, _ := json.Marshal(data) // Encoding a map of strings cannot fail.
		files[stem+suffix] = string(text)
		return stem + suffix
	}
	var envFrom, env []string
	for i, source := range c.Files {
		prefixed := map[string]string{}
		for name, value := range source.Data {
			prefixed[source.Prefix+name] = value
		}
		envFrom = append(envFrom, "config/"+write("-"+strconv.Itoa(i), prefixed))
	}
	if len(c.Keys) == 0 {
		return strings.Join(envFrom, ", "), files
	}
	for i, key := range c.Keys {
		env = append(env, fmt.Sprintf("{name: %s, valueFrom: {fileKeyRef: {volumeName: config, path: %s, key: '%d', optional: %t}}}",
			key.Name, write("-keys", Fetched(c.Keys)), i, key.Optional))
	}
	return fmt.Sprintf("envFrom: [%s]\nenv: [%s]", strings.Join(envFrom, ", "), strings.Join(env, ", ")), files
}

// Container returns what the plugin is told of the case's container.
func (n Node) Container(c Case) resolve.Container {
	inPod := podspec.Container{Name: "app", Command: c.Command, Args: c.Args}
	for _, source := range c.EnvFrom {
		from := podspec.EnvFrom{Prefix: source.Prefix}
		if source.Secret != "" {
			from.SecretRef = c.Cluster.reference(source.Secret, "", source.Optional)
		}
		inPod.EnvFrom = append(inPod.EnvFrom, from)
	}
	for _, item := range c.Env {
		v := podspec.EnvVar{Name: item.Name, Value: item.Value}
		if item.Fetched {
			v.Value = ""
			v.ValueFrom = &podspec.ValueFrom{SecretKeyRef: &podspec.KeyRef{Optional: item.Optional}}
		}
		if item.Secret != "" {
			v.ValueFrom.SecretKeyRef = c.Cluster.reference(item.Secret, item.Key, item.Optional)
		}
		inPod.Env = append(inPod.Env, v)
	}
	process := n.Run(c.asTheKubeletFindsIt())
	return resolve.Container{Name: inPod.Name, Env: process.Env, Args: process.Args, View: func() (*podspec.Pod, error) {
		return &podspec.Pod{Containers: []podspec.Container{inPod}}, nil
	}}
}

// Inject returns the process of a container once the plugin's rules have changed it. It writes the
// files into dir.
func (n Node) Inject(ctx context.Context, c Case, dir string) (Process, error) {
	return Inject(ctx, c, n.Container(c), dir)
}

// Inject is [Node.Inject] for a container that the caller has changed.
func Inject(ctx context.Context, c Case, container resolve.Container, dir string) (Process, error) {
	s, err := Prepare(c, container, dir)
	if err != nil {
		return Process{}, err
	}
	result, err := resolve.Policy{}.Resolve(ctx, s, volume.Dirs{"config": dir}, container)
	return Apply(container, result), err
}

// Prepare writes the case's files into dir, and returns what its annotations ask for the container.
func Prepare(c Case, container resolve.Container, dir string) (*spec.Spec, error) {
	annotations, files := c.Annotations(container.Name, "")
	decision, err := spec.Decide(annotations, container.Name, spec.NoGuard, container.View)
	if err := errors.Join(err, WriteFiles(dir, files)); err != nil {
		return nil, err
	}
	return decision.Parse()
}

// Apply returns a container's process after a result has been applied to it.
func Apply(container resolve.Container, result resolve.Result) Process {
	process := Process{container.Env, container.Args}
	for _, v := range result.Vars {
		if v.Effect.Changes() {
			process.Env = append(process.Env, v.Name+"="+v.Value)
		}
	}
	if result.Args != nil {
		process.Args = result.Args
	}
	return process
}
