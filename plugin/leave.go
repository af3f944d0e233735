package plugin

import (
	"context"
	"errors"
	"slices"
	"time"

	"go.uber.org/zap"
	"k8s.io/apimachinery/pkg/util/wait"

	"github.com/nri-envfile/nri-envfile/internal/node/gate"
	"github.com/nri-envfile/nri-envfile/internal/node/podview"
)

// leaveTimeout is a little shorter than the chart's terminationGracePeriodSeconds.
const leaveTimeout = 110 * time.Second

var errLeaving = errors.New("the plugin is shutting down")

// gateReady returns why the gate keeps pods waiting, or nil if it lets them pass.
func (s *service) gateReady() error {
	if s.leaving.Load() {
		return errLeaving
	}
	return s.ready()
}

// leave closes the gate, and returns when the plugin may stop serving. A pod passes the gate only once. So a
// Job that has already passed would fail if the plugin were not running when the Job's init containers finish.
func (s *service) leave(ctx context.Context) {
	if !s.config.Gate {
		return
	}
	s.leaving.Store(true)
	logged := false
	err := wait.PollUntilContextTimeout(ctx, time.Second, leaveTimeout, true, func(ctx context.Context) (done bool, _ error) {
		serves := s.ready() == nil
		// This instance's gate is closed, so a ready gate belongs to the instance that replaces it.
		status, _ := gate.Probe(ctx, s.config.KubeletDir)
		if status.Ready || !serves {
			return true, nil
		}
		uids := s.startingPods(ctx)
		if len(uids) > 0 && !logged {
			s.log.Info("serving until the pods that have passed the gate have their containers", zap.Strings("uids", uids))
			logged = true
		}
		return len(uids) == 0, nil
	})
	if err != nil {
		s.log.Warn("shutting down, although a pod that has passed the gate may still have containers to create")
	}
}

// startingPods returns the UIDs of the pods that have passed the gate, except those that are known to need no
// further container.
func (s *service) startingPods(ctx context.Context) []string {
	passed := gate.Passed(s.config.KubeletDir)
	if len(passed) == 0 || s.apiServer == nil {
		return passed
	}
	started, err := s.apiServer.Started(ctx)
	if podview.IsDenied(err) { // The chart is being uninstalled, so waiting would not help any Job.
		return nil
	}
	return slices.DeleteFunc(passed, func(uid string) bool { return started[uid] })
}
