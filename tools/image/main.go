// Command image puts the static binaries into a container image, without Docker. The same binaries
// always give the same bytes. DIR holds nri-envfile-linux-ARCH and nri-envfile-restarter-linux-ARCH.
//
//	image save NAME DIR ARCH FILE   write an archive that ctr, kind and docker load
//	image push NAME DIR ARCH...     publish an index with the credentials of docker login, and print NAME@DIGEST
package main

import (
	"archive/tar"
	"bytes"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"

	"github.com/google/go-containerregistry/pkg/authn"
	"github.com/google/go-containerregistry/pkg/name"
	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/empty"
	"github.com/google/go-containerregistry/pkg/v1/mutate"
	"github.com/google/go-containerregistry/pkg/v1/remote"
	"github.com/google/go-containerregistry/pkg/v1/tarball"
	"github.com/google/go-containerregistry/pkg/v1/types"
)

func main() {
	if err := run(os.Args[1:]); err != nil {
		fmt.Fprintln(os.Stderr, "image:", err)
		os.Exit(1)
	}
}

func run(args []string) error {
	usage := errors.New("usage: image save NAME DIR ARCH FILE, or image push NAME DIR ARCH [ARCH]")
	if len(args) < 4 {
		return usage
	}
	// Strict, so that a name without a registry is not sent to a default one.
	tag, err := name.NewTag(args[1], name.StrictValidation)
	if args[0] == "save" {
		tag, err = name.NewTag(args[1])
	}
	if err != nil {
		return fmt.Errorf("%q is not REGISTRY/REPOSITORY:TAG: %w", args[1], err)
	}
	switch {
	case args[0] == "push":
		return push(tag, args[2], args[3:])
	case args[0] != "save" || len(args) != 5:
		return usage
	}
	image, _, err := build(args[2], args[3])
	if err != nil {
		return err
	}
	return tarball.WriteToFile(args[4], tag, image)
}

func push(tag name.Tag, dir string, arches []string) error {
	var index v1.ImageIndex = empty.Index
	for _, arch := range arches {
		image, platform, err := build(dir, arch)
		if err != nil {
			return err
		}
		index = mutate.AppendManifests(index, mutate.IndexAddendum{Add: image, Descriptor: v1.Descriptor{Platform: platform}})
	}
	if err := remote.WriteIndex(tag, index, remote.WithAuthFromKeychain(authn.DefaultKeychain)); err != nil {
		return err
	}
	digest, err := index.Digest()
	fmt.Printf("%s@%s\n", tag, digest)
	return err
}

func build(dir, arch string) (v1.Image, *v1.Platform, error) {
	layer, err := layerOf(dir, arch)
	if err != nil {
		return nil, nil, err
	}
	config := &v1.ConfigFile{OS: "linux", Architecture: arch, RootFS: v1.RootFS{Type: "layers"}, Config: v1.Config{
		Entrypoint: []string{"/usr/bin/nri-envfile"},
		Cmd:        []string{"run"},
		Env:        []string{"PATH=/usr/bin"},
		Labels:     map[string]string{"org.opencontainers.image.title": "nri-envfile", "org.opencontainers.image.licenses": "Apache-2.0"},
	}}
	base := mutate.MediaType(empty.Image, types.OCIManifestSchema1)
	base = mutate.ConfigMediaType(base, types.OCIConfigJSON)
	image, err := mutate.ConfigFile(base, config)
	if err == nil {
		image, err = mutate.AppendLayers(image, layer)
	}
	return image, config.Platform(), err
}

// layerOf returns the image's layer, which records no timestamp or file owner from the machine that builds it.
func layerOf(dir, arch string) (v1.Layer, error) {
	var archive bytes.Buffer
	writer := tar.NewWriter(&archive)
	err := errors.Join(
		writer.WriteHeader(&tar.Header{Name: "usr/", Typeflag: tar.TypeDir, Mode: 0o755}),
		writer.WriteHeader(&tar.Header{Name: "usr/bin/", Typeflag: tar.TypeDir, Mode: 0o755}))
	if err != nil {
		return nil, err
	}
	for _, program := range []string{"nri-envfile", "nri-envfile-restarter"} {
		data, err := os.ReadFile(filepath.Join(dir, program+"-linux-"+arch))
		if err != nil {
			return nil, err
		}
		if err := writer.WriteHeader(&tar.Header{Name: "usr/bin/" + program, Mode: 0o755, Size: int64(len(data))}); err != nil {
			return nil, err
		}
		if _, err := writer.Write(data); err != nil {
			return nil, err
		}
	}
	if err := writer.Close(); err != nil {
		return nil, err
	}
	return tarball.LayerFromOpener(func() (io.ReadCloser, error) { return io.NopCloser(bytes.NewReader(archive.Bytes())), nil },
		tarball.WithMediaType(types.OCILayer), tarball.WithCompressedCaching)
}
