package cluster_test

import (
	"context"
	"slices"

	core "k8s.io/api/core/v1"
	nodeapi "k8s.io/api/node/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	meta "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/nri-envfile/nri-envfile/test/internal/cases"
)

// declareRuntimeClass lets pods of a class be admitted until the test ends. No node can run them.
func (s space) declareRuntimeClass(name string) {
	s.Helper()
	classes := s.NodeV1().RuntimeClasses()
	_, err := classes.Create(s.Context(), &nodeapi.RuntimeClass{ObjectMeta: meta.ObjectMeta{Name: name}, Handler: "absent"}, meta.CreateOptions{})
	if apierrors.IsAlreadyExists(err) {
		return
	}
	must(s, err)
	s.Cleanup(func() { must(s, classes.Delete(context.Background(), name, meta.DeleteOptions{})) })
}

// appInClass returns an annotated pod of a RuntimeClass, whose app has a mount at each path.
func appInClass(class string, paths ...string) *core.Pod {
	pod := app("config/a")
	pod.Spec.RuntimeClassName = &class
	for _, path := range paths {
		pod.Spec.Containers[0].VolumeMounts = append(pod.Spec.Containers[0].VolumeMounts, core.VolumeMount{Name: "config", MountPath: path})
	}
	return pod
}

func testGuardPath(s space) {
	s.declareRuntimeClass("any")
	const respelt = "/proc//version/nri-envfile-required/"
	for name, c := range map[string]struct {
		pod  *core.Pod
		want []string
	}{
		"the same in any class":             {appInClass("any"), []string{cases.GuardPath}},
		"it beside the short one":           {appInClass("any", cases.ShortGuardPath), []string{cases.ShortGuardPath, cases.GuardPath}},
		"it without a class too":            {cases.GuardAt(cases.ShortGuardPath, app("config/a")), []string{cases.ShortGuardPath, cases.GuardPath}},
		"none beside another spelling":      {appInClass("any", respelt), []string{respelt}},
		"one beside Argo's copy of a guard": {appInClass("any", "/mainctrfs"+cases.GuardPath), []string{"/mainctrfs" + cases.GuardPath, cases.GuardPath}},
	} {
		s.parallel("of the guard's paths, adds "+name, func(s space) {
			var paths []string
			for _, mount := range s.admitQuietly(c.pod).Spec.Containers[0].VolumeMounts {
				paths = append(paths, mount.MountPath)
			}
			if !slices.Equal(paths, c.want) {
				s.Errorf("got %q", paths)
			}
		})
	}
}
