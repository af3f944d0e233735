// Package images builds the test images, with no registry and no Docker.
package images

import (
	"archive/tar"
	"bytes"
	"encoding/json"
	"fmt"
	"io"
	"os"
	"runtime"
	"strings"

	"github.com/google/go-containerregistry/pkg/name"
	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/empty"
	"github.com/google/go-containerregistry/pkg/v1/mutate"
	"github.com/google/go-containerregistry/pkg/v1/tarball"

	"github.com/nri-envfile/nri-envfile/test/internal/tools"
)

const (
	// Probe holds only the program in ../probe, and sets FROM_IMAGE=image. It is also the pause image.
	Probe = "envfile.test/probe:1"
	// Busybox is made from this machine's busybox, under the name that the examples use.
	Busybox = "busybox:1.37"
	// Whoami is Probe again, standing in for the shell-less image that the examples use.
	Whoami = "traefik/whoami:v1.11"
)

// Archive returns the path of the archive that [Build] writes.
func Archive() string { return tools.Built("images.tar") }

// Build writes all the images into one archive. busybox must be installed.
func Build() error {
	if err := tools.Build("test/internal/probe"); err != nil {
		return err
	}
	applets, err := tools.Run("busybox", "--list")
	if err != nil {
		return err
	}
	probe, err := image(tools.Built("probe"), "probe", nil, v1.Config{
		Entrypoint: []string{"/bin/probe"}, Cmd: []string{"wait"}, Env: []string{"PATH=/bin", "FROM_IMAGE=image"},
	})
	if err != nil {
		return err
	}
	busybox, err := image(tools.Cached("bin/busybox"), "busybox", strings.Fields(applets), v1.Config{Cmd: []string{"sh"}, Env: []string{"PATH=/bin"}})
	if err != nil {
		return err
	}
	return tarball.MultiRefWriteToFile(Archive(), map[name.Reference]v1.Image{
		name.MustParseReference(Probe): probe, name.MustParseReference(Whoami): probe, name.MustParseReference(Busybox): busybox,
	})
}

// image has one program in /bin, and links to it.
func image(source, program string, links []string, config v1.Config) (v1.Image, error) {
	data, err := os.ReadFile(source)
	if err != nil {
		return nil, err
	}
	headers := []tar.Header{
		{Name: "bin/", Typeflag: tar.TypeDir, Mode: 0o755},
		{Name: "tmp/", Typeflag: tar.TypeDir, Mode: 0o1777},
		{Name: "bin/" + program, Mode: 0o755, Size: int64(len(data))},
	}
	for _, link := range links {
		if link != program {
			headers = append(headers, tar.Header{Name: "bin/" + link, Typeflag: tar.TypeSymlink, Linkname: program})
		}
	}
	var archive bytes.Buffer
	writer := tar.NewWriter(&archive)
	for _, header := range headers {
		if err := writer.WriteHeader(&header); err != nil {
			return nil, err
		}
		if _, err := writer.Write(data[:header.Size]); err != nil {
			return nil, err
		}
	}
	if err := writer.Close(); err != nil {
		return nil, err
	}
	layer, err := tarball.LayerFromOpener(func() (io.ReadCloser, error) { return io.NopCloser(bytes.NewReader(archive.Bytes())), nil })
	if err != nil {
		return nil, err
	}
	base, err := mutate.ConfigFile(empty.Image, &v1.ConfigFile{OS: "linux", Architecture: runtime.GOARCH, Config: config, RootFS: v1.RootFS{Type: "layers"}})
	if err != nil {
		return nil, err
	}
	return mutate.AppendLayers(base, layer)
}

// A Report is what the probe saw.
type Report struct {
	Env  map[string]string
	Args []string
}

// ParseReport reads the output of `probe report` or `probe wait`.
func ParseReport(output string) (Report, error) {
	var raw struct{ Env, Args []string }
	if err := json.Unmarshal([]byte(output), &raw); err != nil {
		return Report{}, fmt.Errorf("%q is not the probe's report: %w", tools.Tail(output), err)
	}
	report := Report{map[string]string{}, raw.Args}
	for _, entry := range raw.Env {
		variable, value, _ := strings.Cut(entry, "=")
		report.Env[variable] = value
	}
	return report, nil
}
