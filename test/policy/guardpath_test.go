package policy_test

import (
	"slices"

	"github.com/nri-envfile/nri-envfile/test/internal/cases"
)

func testGuardPath(s space) {
	const respelt, argos = "/proc//version/nri-envfile-required/", "/mainctrfs" + cases.GuardPath
	for name, c := range map[string]struct {
		own  string
		want []string
	}{
		"one beside the short one":          {cases.ShortGuardPath, []string{cases.ShortGuardPath, cases.GuardPath}},
		"none beside another spelling":      {respelt, []string{respelt}},
		"one beside Argo's copy of a guard": {argos, []string{argos, cases.GuardPath}},
	} {
		s.parallel("of the guard's paths, adds "+name, func(s space) {
			var paths []string
			for _, mount := range s.admitQuietly(cases.GuardAt(c.own, app("config/a"))).Spec.Containers[0].VolumeMounts {
				paths = append(paths, mount.MountPath)
			}
			if !slices.Equal(paths, c.want) {
				s.Errorf("got %q", paths)
			}
		})
	}
}
