// Package restarter rolls the workloads whose containers have outdated variables and ask for a
// restart. It learns of them from the nodes' events, and does what kubectl rollout restart does.
//
// The restarter does not trust an event, which may be forged or out of date. An event only says which container to
// check. Each check reads the Pod, its workload and the container's newest event again. The check is repeated for
// as long as the container needs a restart that is not possible yet. A patch fails if the workload has changed
// since it was read. So the restarter can be killed at any time, and several instances can run at once.
package restarter

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"sync"
	"time"

	core "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	meta "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/client-go/rest"

	"github.com/nri-envfile/nri-envfile/internal/rules/notice"
)

const (
	workers = 4
	// checkTimeout limits the total time of the API calls in one check.
	checkTimeout = 30 * time.Second
	// rewatchPause is the least time between the end of a watch and the next.
	rewatchPause = 5 * time.Second
	// recheckPause is the time between two checks of a workload whose restart is delayed.
	recheckPause = 15 * time.Second
)

// Config holds the restarter's settings.
type Config struct {
	Namespaces  []string      // empty for all
	MinInterval time.Duration // the least time between two restarts of a workload
}

type restarter struct {
	api         client
	minInterval time.Duration
	backlog     *backlog
	log         *slog.Logger
}

// Run restarts workloads until ctx ends. It returns an error only for bad settings.
func Run(ctx context.Context, server *rest.Config, config Config, log *slog.Logger) error {
	if config.MinInterval < time.Second {
		return fmt.Errorf("the minimum interval between restarts is %v; make it 1s or more", config.MinInterval)
	}
	api, err := newClient(server)
	if err != nil {
		return err
	}
	r := &restarter{api, config.MinInterval, newBacklog(log), log}
	namespaces := config.Namespaces
	if len(namespaces) == 0 {
		namespaces = []string{meta.NamespaceAll}
	}
	var running sync.WaitGroup
	for _, namespace := range namespaces {
		for _, reason := range []notice.Reason{notice.EnvOutdated, notice.EnvMissed} {
			running.Go(func() { r.follow(ctx, namespace, reason) })
		}
	}
	for range workers {
		running.Go(func() { r.backlog.work(ctx, r.check) })
	}
	<-ctx.Done()
	r.backlog.close()
	running.Wait()
	return nil
}

// follow passes the events with a reason to the backlog, until ctx ends.
//
// It uses no informer, because an informer would cache every event, and a tenant can write any number of them. A
// watch without a resource version begins with the existing events, so none is lost between two watches.
func (r *restarter) follow(ctx context.Context, namespace string, reason notice.Reason) {
	wait.JitterUntilWithContext(ctx, func(ctx context.Context) {
		if err := r.watch(ctx, namespace, reason); err != nil && ctx.Err() == nil {
			r.log.Warn("cannot watch events", "namespace", namespace, "reason", reason, "error", err)
		}
	}, rewatchPause, 1, true)
}

func (r *restarter) watch(ctx context.Context, namespace string, reason notice.Reason) error {
	stream, err := r.api.watchEvents(ctx, namespace, reason)
	if err != nil {
		return err
	}
	defer stream.Stop()
	for change := range stream.ResultChan() {
		if change.Type == watch.Error {
			return apierrors.FromObject(change.Object)
		}
		if event, ok := change.Object.(*core.Event); ok && change.Type != watch.Deleted {
			if req, ok := newRequest(event); ok {
				r.backlog.add(req)
			}
		}
	}
	return nil
}

var (
	// errObsolete means that a request needs no action: its claim is false, or its container does not need a
	// restart any more.
	errObsolete = errors.New("the request calls for no restart")
	// errWaiting means that a request must be checked again, and that no event is sent.
	errWaiting = errors.New("the request waits")
)

// check acts on a request. It returns the time after which to check it again, or 0 to drop the request.
func (r *restarter) check(ctx context.Context, req *request) time.Duration {
	ctx, cancel := context.WithTimeout(ctx, checkTimeout)
	defer cancel()
	if wait := r.backlog.sharedWait(req); wait > 0 {
		return wait
	}
	c, err := r.findContainer(ctx, req)
	if err == nil {
		req.group = groupOf(c.pod)
		if wait := r.backlog.sharedWait(req); wait > 0 {
			return wait
		}
		err = r.restart(ctx, c)
	}
	outcome, isReport := errors.AsType[*report](err)
	if isReport {
		r.sendReport(ctx, outcome)
	}
	switch {
	case isReport && outcome.waits, errors.Is(err, errWaiting):
		pause := min(recheckPause, r.minInterval)
		if !isReport || outcome.about.Kind != "Pod" { // A cause in one pod must not delay the rest of its group.
			req.waitsUntil = time.Now().Add(pause)
		}
		return pause
	case isReport, errors.Is(err, errObsolete), apierrors.IsNotFound(err):
		return 0
	case errors.Is(err, errStatusBehind) || apierrors.IsConflict(err):
		r.log.Debug("will check again", "namespace", req.namespace, "pod", req.pod, "error", err)
	default:
		r.log.Warn("will check again", "namespace", req.namespace, "pod", req.pod, "error", err)
	}
	return req.retries.Step()
}
