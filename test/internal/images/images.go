// Package images builds the test images, with no registry and no Docker.
package images

import (
	"archive/tar"
	"bytes"
	"errors"
	"io"
	"os"
	"path/filepath"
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
	// ProbeWithEnv is Probe with more: IMAGE_A=image-a, IMAGE_B=image-b, an empty IMAGE_EMPTY, and
	// IMAGE_REF=$(IMAGE_A), which nothing expands.
	ProbeWithEnv = "envfile.test/probe:env"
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
	config := v1.Config{Entrypoint: []string{"/bin/probe"}, Cmd: []string{"wait"}, Env: []string{"PATH=/bin", "FROM_IMAGE=image"}}
	probe, err := image(tools.Built("probe"), "probe", nil, config)
	if err != nil {
		return err
	}
	config.Env = append(config.Env, "IMAGE_A=image-a", "IMAGE_B=image-b", "IMAGE_EMPTY=", "IMAGE_REF=$(IMAGE_A)")
	withEnv, err := mutate.Config(probe, config)
	if err != nil {
		return err
	}
	busybox, err := image(tools.Cached("bin/busybox"), "busybox", strings.Fields(applets), v1.Config{Cmd: []string{"sh"}, Env: []string{"PATH=/bin"}})
	if err != nil {
		return err
	}
	return tarball.MultiRefWriteToFile(Archive(), map[name.Reference]v1.Image{
		name.MustParseReference(Probe): probe, name.MustParseReference(Whoami): probe, name.MustParseReference(Busybox): busybox,
		name.MustParseReference(ProbeWithEnv): withEnv,
	})
}

// FromProgram writes an image whose entrypoint is a static program, and returns its archive's path.
// The program is in /bin, and env holds NAME=VALUE entries.
func FromProgram(tag, program string, env ...string) (string, error) {
	reference, err := name.ParseReference(tag)
	if err != nil {
		return "", err
	}
	base := filepath.Base(program)
	built, err := image(program, base, nil, v1.Config{Entrypoint: []string{"/bin/" + base}, Env: append([]string{"PATH=/bin"}, env...)})
	if err != nil {
		return "", err
	}
	archive, err := os.CreateTemp("", "image*.tar")
	if err != nil {
		return "", err
	}
	writeErr := tarball.Write(reference, built, archive)
	closeErr := archive.Close()
	return archive.Name(), errors.Join(writeErr, closeErr)
}

// image returns an image that has one program in /bin, and the given symbolic links to that program.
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
	layer, err := tarball.LayerFromOpener(func() (io.ReadCloser, error) { return io.NopCloser(bytes.NewReader(archive.Bytes())), nil },
		tarball.WithCompressedCaching)
	if err != nil {
		return nil, err
	}
	base, err := mutate.ConfigFile(empty.Image, &v1.ConfigFile{OS: "linux", Architecture: runtime.GOARCH, Config: config, RootFS: v1.RootFS{Type: "layers"}})
	if err != nil {
		return nil, err
	}
	return mutate.AppendLayers(base, layer)
}
