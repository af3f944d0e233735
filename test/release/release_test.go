package release_test

import (
	"crypto/sha256"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"runtime"
	"slices"
	"strings"
	"testing"

	"github.com/nri-envfile/nri-envfile/internal/version"
	"github.com/nri-envfile/nri-envfile/test/internal/require"
	"github.com/nri-envfile/nri-envfile/test/internal/tools"
)

const (
	chartFile = "nri-envfile-" + version.Version + ".tgz"
	bundle    = "SHA256SUMS.sigstore.json"
)

func binaries() []string {
	return []string{
		"nri-envfile-darwin-amd64", "nri-envfile-darwin-arm64", "nri-envfile-linux-amd64", "nri-envfile-linux-arm64",
		"nri-envfile-restarter-linux-amd64", "nri-envfile-restarter-linux-arm64",
	}
}

func wantText(t *testing.T, text string, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if !strings.Contains(text, part) {
			t.Errorf("no %q in %s", part, tools.Tail(text))
		}
	}
}

// expectFiles checks that the working directory has exactly these files, each with its checksum.
func expectFiles(t *testing.T, want ...string) {
	t.Helper()
	slices.Sort(want)
	got, err := filepath.Glob("*")
	require.NoError(t, err)
	got = slices.DeleteFunc(got, func(name string) bool { return name == "SHA256SUMS" || name == bundle })
	checked := strings.Fields(strings.ReplaceAll(require.Run(t, "sha256sum", "--check", "SHA256SUMS"), ": OK", ""))
	slices.Sort(checked)
	if !slices.Equal(got, want) || !slices.Equal(checked, want) {
		t.Errorf("files %q, with checksums %q; want %q", got, checked, want)
	}
}

func TestDist(t *testing.T) {
	isolate(t)
	dist := t.TempDir()
	require.Run(t, "make", "-C", tools.Repo(), "dist", "DIST="+dist)
	t.Chdir(dist)
	expectFiles(t, append(binaries(), chartFile)...)

	binary := "./nri-envfile-linux-" + runtime.GOARCH
	wantText(t, require.Run(t, binary, "--version"), "nri-envfile version "+version.Version+"\n")
	manifests := require.Run(t, "helm", "template", "nri-envfile", chartFile) + "---\n" + require.Read(t, tools.Repo("examples/job.yaml"))
	out, err := tools.Pipe(manifests, binary, "explain", "-f", "-")
	if err != nil || !strings.HasPrefix(out, "Job migrate\n") {
		t.Errorf("explain, on helm's output: %v\n%s", err, out)
	}
}

// newKey returns the path of a key pair, without .key or .pub.
func newKey(t *testing.T) string {
	t.Helper()
	prefix := filepath.Join(t.TempDir(), "cosign")
	require.Run(t, "cosign", "generate-key-pair", "--output-key-prefix", prefix)
	return prefix
}

func TestRelease(t *testing.T) {
	host, dist, key := newRegistry(t).host, t.TempDir(), newKey(t)
	require.Run(t, "make", "-C", tools.Repo(), "release", "TAG=v"+version.Version, "IMAGE="+host+"/team/nri-envfile", "CHARTS="+host+"/team/charts",
		"KEY="+key+".key", "DIST="+dist)
	t.Chdir(dist)

	files := append(binaries(), chartFile, "image.ref", "chart.ref")
	for _, binary := range binaries() {
		files = append(files, binary+".spdx.json")
		module := "github.com/containerd/nri"
		if strings.Contains(binary, "restarter") {
			module = "k8s.io/api"
		}
		wantText(t, require.Read(t, binary+".spdx.json"), "pkg:golang/"+module+"@v", fmt.Sprintf("%x", sha256.Sum256([]byte(require.Read(t, binary)))))
	}
	expectFiles(t, files...)

	image, chart := host+"/team/nri-envfile:"+version.Version, host+"/team/charts/nri-envfile"
	_, digest, _ := strings.Cut(strings.TrimSpace(require.Read(t, "image.ref")), "@")
	wantText(t, require.Run(t, "helm", "template", "nri-envfile", "oci://"+chart, "--version", version.Version), host+"/team/nri-envfile", "@"+digest)
	wantText(t, require.Read(t, "image.ref")+require.Read(t, "chart.ref"), image+"@sha256:", chart+":"+version.Version+"@sha256:")
	expectSigned(t, key+".pub", newKey(t)+".pub")
}

// expectSigned runs each command with which docs/releasing.md verifies a release.
func expectSigned(t *testing.T, key, otherKey string) {
	t.Helper()
	block := regexp.MustCompile("(?s)```sh\n(cosign verify.*?)```").FindStringSubmatch(require.Read(t, tools.Repo("docs/releasing.md")))[1]
	for command := range strings.Lines(block) {
		script := `signer=(--key="$0" --insecure-ignore-tlog); ` + command
		require.Run(t, "bash", "-c", script, key)
		_, err := tools.Run("bash", "-c", script, otherKey)
		if err == nil && strings.HasPrefix(command, "cosign") {
			t.Errorf("passes with another key: %s", command)
		}
	}
}

func TestBadSettingsPublishNothing(t *testing.T) {
	r, dist := newRegistry(t), filepath.Join(t.TempDir(), "dist")
	good := []string{"-C", tools.Repo(), "release", "DIST=" + dist, "KEY=unused", "TAG=v" + version.Version, "IMAGE=" + r.host + "/a/nri-envfile", "CHARTS=" + r.host + "/charts"}
	for settings, says := range map[string]string{
		"TAG=v0.0.1":               "set TAG=v" + version.Version,
		"TAG=v0.0.1 VERSION=0.0.1": "in deploy/chart/Chart.yaml",
		"IMAGE=":                   "set IMAGE=",
		"CHARTS=":                  "set CHARTS=",
		"IMAGE=" + r.host + "/a:1": "without a tag",
		"CHARTS=" + r.host + "/a":  "the chart would replace the image",
	} {
		_, err := tools.Run("make", slices.Concat(good, strings.Fields(settings))...)
		_, stderr, _ := strings.Cut(fmt.Sprint(err), "exit status")
		wantText(t, stderr, says)
	}
	if _, err := os.Stat(dist); err == nil || r.requests.Load() > 0 {
		t.Error("something was built or sent")
	}
}
