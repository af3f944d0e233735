// Package restarter rolls the workloads whose containers have outdated variables and ask for a
// restart. It learns of them from the nodes' events, and does what kubectl rollout restart does.
//
// An event is no command. It only says which container to check, and may be forged or out of date.
// Each check reads the Pod, its workload and the container's newest event anew, and is repeated for as
// long as the container needs a restart that it cannot have yet. A patch fails if the workload has
// changed since it was read. So the restarter can be killed at any time, and several can run at once.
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
	// checkTimeout limits the calls to the API server for one request together.
	checkTimeout = 30 * time.Second
	// rewatchPause is the least time between the end of a watch and the next.
	rewatchPause = 5 * time.Second
	// recheckPause is the time between two checks of a workload whose restart waits.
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
		return fmt.Errorf("the least interval between restarts is %v; make it 1s or more", config.MinInterval)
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
// It uses no informer, whose cache would hold every event that a tenant cares to write. A watch that
// names no resource version begins with the events that exist, so none is lost between two watches.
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
	// errObsolete means that a request calls for nothing: it is false, or its container needs no restart any more.
	errObsolete = errors.New("the request calls for no restart")
	// errWaiting means that a request is to be checked again, and that there is nothing to tell.
	errWaiting = errors.New("the request waits")
)

// check acts on a request. It returns the time after which to check it again, or 0 if it is done with.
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
	told, isReport := errors.AsType[*report](err)
	if isReport {
		r.tell(ctx, told)
	}
	switch {
	case isReport && told.waits, errors.Is(err, errWaiting):
		pause := min(recheckPause, r.minInterval)
		if !isReport || told.about.Kind != "Pod" {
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
