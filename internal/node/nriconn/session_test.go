package nriconn

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"testing"

	"github.com/containerd/nri/pkg/api"
	"go.uber.org/zap"
	"go.uber.org/zap/zaptest/observer"
)

func TestASynchronizationThatEndsTooLateIsAFailure(t *testing.T) {
	s := &session{client: &Client{Log: zap.NewNop(), KubeletDir: t.TempDir()}, synchronized: make(chan syncResult, 1)}
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	if _, err := s.Synchronize(ctx, nil, nil); err == nil || !errors.Is(s.wait(ctx), errSyncFailed) {
		t.Errorf("got %v", err)
	}
}

func panicIn[T any](s *session, request *T) error {
	_, err := s.intercept(context.Background(), func(any) error { return nil }, nil, func(_ context.Context, unmarshal func(any) error) (any, error) {
		_ = unmarshal(request)
		panic("secret")
	})
	return err
}

func TestPanics(t *testing.T) {
	core, logs := observer.New(zap.DebugLevel)
	s := &session{client: &Client{Log: zap.New(core)}}
	for hook, err := range map[string]error{
		"StopContainer": panicIn(s, &api.StopContainerRequest{}), "RemoveContainer": panicIn(s, &api.RemoveContainerRequest{}),
		"RunPodSandbox": panicIn(s, &api.RunPodSandboxRequest{}), "an older runtime's event": panicIn(s, &api.StateChangeEvent{}),
	} {
		if err != nil {
			t.Errorf("%s failed: %v", hook, err)
		}
	}
	logs.TakeAll()
	if err := panicIn(s, &api.ConfigureRequest{}); err == nil || !strings.Contains(fmt.Sprint(logs.All()), "nriconn.TestPanics") {
		t.Errorf("before Configure: %v, and the log %v", err, logs.All())
	}
	if got := fmt.Sprint(panicIn(&session{}, &api.ConfigureRequest{})); !strings.Contains(got, "nriconn.TestPanics") || strings.Contains(got, "secret") {
		t.Errorf("with nowhere to log: %s", got)
	}
}

func TestAPanicWhileARequestIsDecodedRefusesTheContainer(t *testing.T) {
	s := &session{client: &Client{Log: zap.NewNop()}}
	response, err := s.intercept(t.Context(), func(any) error { panic("secret") }, nil, func(_ context.Context, unmarshal func(any) error) (any, error) {
		return &api.CreateContainerResponse{}, unmarshal(&api.CreateContainerRequest{})
	})
	if response != nil || !strings.Contains(fmt.Sprint(err), "envfile: Internal: ") {
		t.Errorf("got %v, %v", response, err)
	}
}
