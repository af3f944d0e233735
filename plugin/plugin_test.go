package plugin

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/containerd/nri/pkg/api"
	"go.uber.org/zap"
	"google.golang.org/protobuf/proto"

	"github.com/nri-envfile/nri-envfile/internal/compat"
	"github.com/nri-envfile/nri-envfile/internal/fault"
	"github.com/nri-envfile/nri-envfile/internal/resolve"
	"github.com/nri-envfile/nri-envfile/internal/spec"
	"github.com/nri-envfile/nri-envfile/internal/volume"
)

// These tests cover what test/runtime cannot bring about on the runtimes that it has.

func TestRefusalsThatDependOnTheRuntime(t *testing.T) {
	kubelet := t.TempDir()
	dir := filepath.Join(kubelet, "pods/uid/volumes/kubernetes.io~empty-dir/v")
	if os.MkdirAll(dir, 0o700) != nil || os.WriteFile(dir+"/a", []byte("A=1"), 0o600) != nil {
		t.Fatal("cannot make the volume")
	}
	s := &session{
		service: &service{config: Config{KubeletDir: kubelet}, log: zap.NewNop(), policy: resolve.Policy{Types: []volume.Type{volume.EmptyDir}}},
		runtime: compat.Runtime{Name: "containerd", Version: "v1.7.25"},
	}
	pod := &api.PodSandbox{Uid: "uid", RuntimeHandler: "runsc"}
	for says, r := range map[string]request{
		"Unsupported: " + spec.GuardPath + ": containerd v1.7.25": {pod, nil, "v/a", []string{spec.GuardPath}},
		"runtime handler is runsc":                                {pod, nil, "v/none", nil},
		`Unsupported: expand: NRI cannot set "-X"`: {
			pod, &api.Container{Env: []string{"-X=$(A)"}}, "{expand: true, envFrom: [{fileRef: {volumeName: v, path: a}}]}", nil,
		},
	} {
		if _, err := s.inject(t.Context(), r); err == nil || !strings.Contains(err.Error(), says) {
			t.Errorf("got %v, want %q", err, says)
		}
	}
	if _, err := s.inject(t.Context(), request{pod, nil, "v/a", nil}); err != nil {
		t.Errorf("without the guard: %v", err)
	}
}

func TestAbandonedWorkersAreCapped(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var w workers
		release, started := make(chan struct{}), 0
		hang := func(context.Context) (injection, error) { started++; <-release; return injection{count: 1}, nil }
		for i := range maxWorkers + 5 {
			ctx, cancel := context.WithTimeout(t.Context(), 400*time.Millisecond)
			began := time.Now()
			_, err := w.run(ctx, fmt.Sprint(i), zap.NewNop(), hang)
			cancel()
			if !fault.Is(err, fault.Timeout) || i < maxWorkers && time.Since(began) != 200*time.Millisecond {
				t.Errorf("%v after %v of simulated time; want a timeout at half the deadline", err, time.Since(began))
			}
			synctest.Wait()
		}
		if started != maxWorkers {
			t.Errorf("%d workers started", started)
		}
		close(release)
		synctest.Wait()
		if done, err := w.run(t.Context(), "0", zap.NewNop(), hang); err != nil || done.count != 1 {
			t.Errorf("after the release: %v", err)
		}
	})
}

func TestSlimKeepsOnlyWhatSynchronizeUses(t *testing.T) {
	large := strings.Repeat("x", 1<<20)
	chunk := &api.SynchronizeRequest{
		Pods: []*api.PodSandbox{{Id: "p", Annotations: map[string]string{spec.Key("a"): large, spec.Key("b"): large, "other": large}}},
		Containers: []*api.Container{
			{Id: "1", PodSandboxId: "p", Name: "a", Env: []string{large}, Args: []string{large}, Annotations: map[string]string{spec.Mark: "1", "other": large}},
			{Id: "2", PodSandboxId: "p", Name: "b", Annotations: map[string]string{spec.Mark: "1"}},
		},
	}
	slim(chunk)
	missed := new(missed).replace(map[string]*api.PodSandbox{"p": chunk.Pods[0]}, chunk.Containers)
	if size := proto.Size(chunk); size > 1000 || len(missed) != 1 || missed[0].Id != "2" {
		t.Errorf("%d bytes; missed: %v", size, missed)
	}
}
