package cluster_test

import (
	"fmt"
	"maps"
	"math/rand/v2"
	"strings"

	core "k8s.io/api/core/v1"
	meta "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/nri-envfile/nri-envfile/test/internal/cases"
)

func testFilesOfKubernetes(s space) {
	s.parallel("labels and annotations", downwardAPIFiles)
	s.parallel("a Secret from kubectl", secretAsJSON)
}

// The format downwardAPI reads the files that the kubelet writes, whatever an annotation holds.
func downwardAPIFiles(s space) {
	c := cases.Case{Name: "downward", Annotation: `envFrom:
- {uppercase: true, fileRef: {volumeName: pod, path: labels, format: downwardAPI}}
- {trimPrefix: test.example/, fileRef: {volumeName: pod, path: annotations, format: downwardAPI}}
`, Want: map[string]string{"APP_KUBERNETES_IO_NAME": "shop", "EMPTY": ""}}
	pod := c.Pod()
	pod.Labels = map[string]string{"app.kubernetes.io/name": "shop", "empty": ""}
	values := awkwardTexts()
	maps.Copy(c.Want, values)
	for name, value := range values {
		pod.Annotations["test.example/"+name] = value
	}
	files := &core.DownwardAPIVolumeSource{}
	for _, field := range []string{"labels", "annotations"} {
		files.Items = append(files.Items, core.DownwardAPIVolumeFile{Path: field, FieldRef: &core.ObjectFieldSelector{FieldPath: "metadata." + field}})
	}
	pod.Spec.Volumes = append(pod.Spec.Volumes, core.Volume{Name: "pod", VolumeSource: core.VolumeSource{DownwardAPI: files}})
	pod.Spec.Containers[0].VolumeMounts = []core.VolumeMount{{Name: "pod", MountPath: "/pod"}}
	s.Create(pod)
	s.expect(c.Name, "app", c)
}

func secretAsJSON(s space) {
	c := cases.Case{
		Name: "secret", Want: awkwardTexts(),
		Annotation: "envFrom: [{fileRef: {volumeName: config, path: secret.json, select: /data, decode: base64}}]",
	}
	_, err := s.CoreV1().Secrets(s.Namespace).Create(s.Context(), &core.Secret{ObjectMeta: meta.ObjectMeta{Name: "app"}, StringData: c.Want}, meta.CreateOptions{})
	must(s, err)
	c.Files = map[string]string{"secret.json": s.Kubectl("get", "secret", "app", "-o", "json")}
	s.Create(c.Pod())
	s.expect(c.Name, "app", c)
}

func awkwardTexts() map[string]string {
	pieces := []string{"'", `"`, `\`, `\n`, "$", "$(A)", "`", " #", "\n", "\r\n", "\t", "\x01", "\x7f", " ", "=", "a", "é", "🙂", "\u00a0", "\u2028", "\ufeff"}
	r, values := rand.New(rand.NewPCG(1, 2)), map[string]string{}
	for i := range 200 {
		var value strings.Builder
		for range r.IntN(9) {
			value.WriteString(pieces[r.IntN(len(pieces))])
		}
		values[fmt.Sprint("V", i)] = value.String()
	}
	return values
}
