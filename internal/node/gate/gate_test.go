package gate

import (
	"context"
	"errors"
	"fmt"
	"net"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/container-storage-interface/spec/lib/go/csi"
	"go.uber.org/zap"
	"go.uber.org/zap/zaptest/observer"
	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/credentials/insecure"
	"google.golang.org/grpc/status"
	registration "k8s.io/kubelet/pkg/apis/pluginregistration/v1"
)

type instance struct {
	ready, registered atomic.Bool
	logs              *observer.ObservedLogs
	stop              func()
}

func start(t *testing.T, dir string, ready bool) *instance {
	core, logs := observer.New(zap.InfoLevel)
	i := &instance{logs: logs}
	i.ready.Store(ready)
	ctx, cancel := context.WithCancel(t.Context())
	var serving sync.WaitGroup
	serving.Go(func() {
		Serve(ctx, Options{
			KubeletDir: filepath.Dir(dir), Ready: i.check, Registered: &i.registered, Log: zap.New(core),
			APIServerIsUp: func(context.Context) bool { return true },
		})
	})
	i.stop = func() {
		cancel()
		serving.Wait()
	}
	t.Cleanup(i.stop)
	return i
}

func (i *instance) check() error {
	if !i.ready.Load() {
		return errors.New("not synchronized")
	}
	return nil
}

func (i *instance) takes() int { return i.logs.FilterMessage("serving the gate").Len() }

// registry is shorter than t.TempDir, as a socket's path may have only about a hundred bytes.
func registry(t *testing.T) string {
	t.Parallel()
	dir, err := os.MkdirTemp("", "gate") //nolint:usetesting // See above.
	must(t, err)
	t.Cleanup(func() { os.RemoveAll(dir) })
	must(t, os.Mkdir(Dir(dir), 0o700))
	return Dir(dir)
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func until(t *testing.T, what string, holds func() bool) {
	t.Helper()
	for deadline := time.Now().Add(time.Minute); !holds(); time.Sleep(10 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatalf("not so: %s", what)
		}
	}
}

func awaitOpen(t *testing.T, dir string) {
	t.Helper()
	until(t, "the gate is open", func() bool {
		status, _ := Probe(t.Context(), filepath.Dir(dir))
		return status.Ready
	})
}

func awaitShut(t *testing.T, dir string) {
	t.Helper()
	until(t, "the gate answers, and is shut", func() bool {
		status, err := Probe(t.Context(), filepath.Dir(dir))
		return err == nil && !status.Ready
	})
}

func dial(t *testing.T, dir string) *grpc.ClientConn {
	conn, err := grpc.NewClient("unix:"+filepath.Join(dir, socketName), grpc.WithTransportCredentials(insecure.NewCredentials()))
	must(t, err)
	t.Cleanup(func() { conn.Close() })
	return conn
}

func TestRegistration(t *testing.T) {
	dir := registry(t)
	start(t, dir, false)
	awaitShut(t, dir)
	conn := dial(t, dir)
	kubelet := registration.NewRegistrationClient(conn)
	info, err := kubelet.GetInfo(t.Context(), &registration.InfoRequest{})
	if err != nil || info.GetType() != "CSIPlugin" || info.GetName() != "envfile.nri" || info.GetEndpoint() != "" {
		t.Errorf("got %v, %v", info, err)
	}
	node, err := csi.NewNodeClient(conn).NodeGetInfo(t.Context(), &csi.NodeGetInfoRequest{})
	if err != nil || node.GetNodeId() == "" {
		t.Errorf("got %v, %v", node, err)
	}
	file, err := os.Stat(filepath.Join(dir, socketName))
	if err != nil || file.Mode().Perm() != 0o600 {
		t.Errorf("the socket is %v, %v", file, err)
	}
}

func TestAFailedRegistrationIsRepeated(t *testing.T) {
	dir := registry(t)
	i := start(t, dir, true)
	notify := func(status *registration.RegistrationStatus) {
		awaitOpen(t, dir)
		_, err := registration.NewRegistrationClient(dial(t, dir)).NotifyRegistrationStatus(t.Context(), status)
		must(t, err)
	}
	expect := func(registered, answers bool) {
		t.Helper()
		until(t, fmt.Sprintf("registered: %t, and the socket answers: %t", registered, answers), func() bool {
			status, err := Probe(t.Context(), filepath.Dir(dir))
			return status.Registered == registered && (err == nil) == answers && i.registered.Load() == registered
		})
	}
	expect(false, true)
	notify(&registration.RegistrationStatus{PluginRegistered: true})
	expect(true, true)
	notify(&registration.RegistrationStatus{Error: "no API server"})
	expect(false, false)
	if i.logs.FilterField(zap.String("error", "no API server")).Len() != 1 {
		t.Errorf("the log does not give the kubelet's error once: %v", i.logs.All())
	}
	expect(false, true)
	notify(&registration.RegistrationStatus{PluginRegistered: true})
	expect(true, true)
}

func TestAWithdrawalLastsUntilTheAPIServerIsUp(t *testing.T) {
	for outage, want := range map[time.Duration]time.Duration{0: 10 * time.Second, 95 * time.Second: 100 * time.Second, time.Hour: 10 * time.Minute} {
		synctest.Test(t, func(t *testing.T) {
			began := time.Now()
			withdraw(t.Context(), &socket{}, Options{APIServerIsUp: func(context.Context) bool { return time.Since(began) >= outage }})
			if got := time.Since(began); got != want {
				t.Errorf("in an outage of %v it lasted %v, want %v", outage, got, want)
			}
		})
	}
}

func TestTheKubeletKeepsItsRecordOfAVolumeThatItPublishedBefore(t *testing.T) {
	dir := registry(t)
	start(t, dir, false)
	awaitShut(t, dir)
	for age, want := range map[time.Duration]codes.Code{0: codes.FailedPrecondition, time.Minute: codes.Unavailable} {
		volume, now := t.TempDir(), time.Now()
		record := filepath.Join(volume, recordName)
		must(t, errors.Join(os.WriteFile(record, nil, 0o600), os.Chtimes(record, now, now), os.Chtimes(volume, now, now.Add(-age))))
		_, err := csi.NewNodeClient(dial(t, dir)).NodePublishVolume(t.Context(), &csi.NodePublishVolumeRequest{TargetPath: volume + "/mount"})
		if status.Code(err) != want {
			t.Errorf("first published %v ago: got %v", age, err)
		}
	}
}

func TestPublishesOnlyWhenReady(t *testing.T) {
	dir := registry(t)
	i := start(t, dir, false)
	awaitShut(t, dir)
	kubelet := csi.NewNodeClient(dial(t, dir))
	for _, ready := range []bool{false, true, false} {
		i.ready.Store(ready)
		_, err := kubelet.NodePublishVolume(t.Context(), &csi.NodePublishVolumeRequest{})
		waits := status.Code(err) == codes.FailedPrecondition && strings.HasSuffix(err.Error(), "waiting for nri-envfile on this node: not synchronized")
		if ready && err != nil || !ready && !waits {
			t.Errorf("ready is %t: got %v", ready, err)
		}
		_, err = kubelet.NodeUnpublishVolume(t.Context(), &csi.NodeUnpublishVolumeRequest{})
		must(t, err)
	}
}

func TestSurge(t *testing.T) {
	dir := registry(t)
	old := start(t, dir, true)
	awaitOpen(t, dir)
	next := start(t, dir, false)
	time.Sleep(checkPeriod + checkPeriod/2)
	awaitOpen(t, dir)

	old.stop()
	awaitShut(t, dir) // The new instance is not ready, but it can already unpublish volumes.
	next.ready.Store(true)
	awaitOpen(t, dir)
	next.stop()
	if left, err := os.ReadDir(dir); err != nil || len(left) > 0 {
		t.Errorf("left behind: %v, %v", left, err)
	}
}

func TestWhoTakesTheSocket(t *testing.T) {
	for name, c := range map[string]struct{ holderReady, ready, takes bool }{
		"neither is ready":         {false, false, false},
		"only the holder is ready": {true, false, false},
		"only the other is ready":  {false, true, true},
		"both are ready":           {true, true, false},
	} {
		t.Run(name, func(t *testing.T) {
			dir := registry(t)
			holder := start(t, dir, c.holderReady)
			until(t, "the holder serves", func() bool { return holder.takes() == 1 })
			other := start(t, dir, c.ready)
			if time.Sleep(2 * checkPeriod); c.takes {
				until(t, "the other serves", func() bool { return other.takes() == 1 })
			} else if other.takes() > 0 {
				t.Error("the other took the socket")
			}
		})
	}
}

func TestReplacedInstanceLeavesTheSocket(t *testing.T) {
	dir := registry(t)
	unready := start(t, dir, false)
	awaitShut(t, dir)
	start(t, dir, true)
	awaitOpen(t, dir)
	unready.stop()
	_, err := os.Stat(filepath.Join(dir, socketName))
	must(t, err)
}

func TestReplacesWhatDoesNotAnswer(t *testing.T) {
	for name, killed := range map[string]bool{"killed": true, "frozen": false} {
		t.Run(name, func(t *testing.T) {
			dir := registry(t)
			stale, err := net.ListenUnix("unix", &net.UnixAddr{Name: filepath.Join(dir, socketName)})
			must(t, err)
			stale.SetUnlinkOnClose(false)
			defer stale.Close()
			if killed {
				stale.Close()
			}
			start(t, dir, false)
			awaitShut(t, dir)
		})
	}
}

func TestWaitsForItsDirectory(t *testing.T) {
	dir := registry(t)
	must(t, os.Remove(dir))
	i := start(t, dir, true)
	until(t, "a failure is logged", func() bool { return i.logs.Len() > 0 })
	time.Sleep(checkPeriod + checkPeriod/2)
	if logs := i.logs.All(); len(logs) != 1 || logs[0].ContextMap()["error"] != filepath.Join(dir, socketName)+": bind: no such file or directory" {
		t.Errorf("want one line with the cause, got %v", logs)
	}
	must(t, os.Mkdir(dir, 0o700))
	awaitOpen(t, dir)
	must(t, os.Remove(filepath.Join(dir, socketName)))
	awaitOpen(t, dir)
}
