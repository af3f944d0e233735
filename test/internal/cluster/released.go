package cluster

import "github.com/nri-envfile/nri-envfile/test/internal/tools"

// A Release is the path of a chart, and of an archive of the image that it names by default.
type Release struct{ Chart, Image string }

// BuildRelease builds the last release from git's history, unless the cache has it.
func BuildRelease() (Release, error) {
	const tool = "released"
	if err := tools.Install(tool); err != nil {
		return Release{}, err
	}
	return Release{tools.Cached(tool, "chart"), tools.Cached(tool, "image.tar")}, nil
}
