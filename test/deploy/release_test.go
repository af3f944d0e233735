package deploy_test

import (
	"archive/tar"
	"bytes"
	"debug/elf"
	"errors"
	"io"
	"log"
	"net/http/httptest"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-containerregistry/pkg/name"
	"github.com/google/go-containerregistry/pkg/registry"
	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/mutate"
	"github.com/google/go-containerregistry/pkg/v1/remote"

	"github.com/nri-envfile/nri-envfile/internal/version"
	"github.com/nri-envfile/nri-envfile/test/internal/tools"
)

// clone commits the working tree elsewhere, and clones that by its URL.
func clone(t *testing.T) string {
	t.Helper()
	origin, dir := t.TempDir(), t.TempDir()
	git := []string{"--git-dir", origin, "--work-tree", tools.Repo(), "-c", "user.name=test", "-c", "user.email=test@example.test", "-c", "commit.gpgSign=false"}
	run(t, "git", "init", "--bare", origin)
	run(t, "git", append(git, "add", "--all", ":/")...)
	run(t, "git", append(git, "commit", "--no-verify", "--message=test")...)
	run(t, "git", "clone", "file://"+origin, dir)
	return dir
}

func TestRelease(t *testing.T) {
	checkout, here, elsewhere := clone(t), t.TempDir(), filepath.Join(t.TempDir(), "dist")
	run(t, "make", "-C", tools.Repo(), "image", "DIST="+here)
	run(t, "make", "-C", checkout, "image", "dist")
	must(t, errors.Join(os.Rename(checkout+"/dist", elsewhere), os.RemoveAll(checkout)))
	t.Chdir(elsewhere)

	if !bytes.Equal(read(t, here+"/image.tar"), read(t, "image.tar")) {
		t.Error("the image of a clone differs from the checkout's")
	}
	if sums := run(t, "sha256sum", "--check", "SHA256SUMS"); strings.Count(sums, ": OK") != 5 {
		t.Errorf("want four binaries and the chart:\n%s", sums)
	}
	binary := "./nri-envfile-linux-" + strings.TrimSpace(run(t, "go", "env", "GOARCH"))
	if got := run(t, binary, "--version"); got != "nri-envfile version "+version.Version+"\n" {
		t.Errorf("--version: %q", got)
	}
	manifests := run(t, "helm", "template", "nri-envfile", "nri-envfile-"+version.Version+".tgz") + "---\n" + string(read(t, tools.Repo("examples/job.yaml")))
	if out, err := tools.Pipe(manifests, binary, "explain", "-f", "-"); err != nil || !strings.HasPrefix(out, "Job migrate\n") {
		t.Errorf("explain, on helm's output: %v\n%s", err, out)
	}
}

func TestPush(t *testing.T) {
	server := httptest.NewServer(registry.New(registry.Logger(log.New(io.Discard, "", 0))))
	defer server.Close()
	t.Setenv("DOCKER_CONFIG", t.TempDir())
	repository := server.Listener.Addr().String() + "/team/nri-envfile"
	run(t, "make", "-C", tools.Repo(), "push", "IMAGE="+repository, "DIST="+t.TempDir())

	tag, err := name.NewTag(repository + ":" + version.Version)
	must(t, err)
	for arch, machine := range map[string]elf.Machine{"amd64": elf.EM_X86_64, "arm64": elf.EM_AARCH64} {
		image, err := remote.Image(tag, remote.WithPlatform(v1.Platform{OS: "linux", Architecture: arch}))
		must(t, err)
		program, err := elf.NewFile(bytes.NewReader(onlyFile(t, image)))
		must(t, err)
		if dynamic := slices.ContainsFunc(program.Progs, func(p *elf.Prog) bool { return p.Type == elf.PT_INTERP }); dynamic || program.Machine != machine {
			t.Errorf("%s: a program for %v; dynamic: %t", arch, program.Machine, dynamic)
		}
	}
}

// onlyFile returns the entrypoint, and fails if the image has any other file.
func onlyFile(t *testing.T, image v1.Image) (data []byte) {
	t.Helper()
	config, err := image.ConfigFile()
	must(t, err)
	for files := tar.NewReader(mutate.Extract(image)); ; {
		header, err := files.Next()
		if errors.Is(err, io.EOF) {
			return data
		}
		must(t, err)
		if header.Typeflag == tar.TypeDir {
			continue
		}
		if "/"+header.Name != config.Config.Entrypoint[0] {
			t.Errorf("the image holds %s", header.Name)
		}
		data, err = io.ReadAll(files)
		must(t, err)
	}
}
