package cluster_test

import (
	"context"
	"strings"
	"sync"
	"testing"
	"time"

	core "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/nri-envfile/nri-envfile/test/internal/cases"
)

// An API server that has just started cannot apply a mutating policy yet, and answers 503 to each request
// that one matches, whatever its failurePolicy is.
func TestAStartingAPIServerTurnsAwayOnlyAnnotatedPods(t *testing.T) {
	s := install(t)
	back, isBack := context.WithCancel(t.Context())
	defer isBack()
	countUnavailable := func(pod *core.Pod) (count int) {
		for {
			_, _, err := s.Admit(pod)
			if apierrors.IsServiceUnavailable(err) && strings.Contains(err.Error(), "Resource kind") {
				count++
			}
			if err == nil && back.Err() != nil || t.Context().Err() != nil {
				return count
			}
			time.Sleep(20 * time.Millisecond)
		}
	}
	var (
		plain, annotated int
		clients          sync.WaitGroup
	)
	must(t, theNodes[0].WithoutAPIServer(func() {
		clients.Go(func() { plain = countUnavailable(cases.Case{Name: "plain"}.Pod()) })
		clients.Go(func() { annotated = countUnavailable(cases.Basic("annotated").Pod()) })
	}))
	isBack()
	clients.Wait()
	if t.Logf("%d requests for an annotated pod got 503", annotated); plain > 0 {
		t.Errorf("so did %d for a pod without the plugin's keys", plain)
	}
}
