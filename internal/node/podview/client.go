// Package podview reads the Pods of one node from the API server, to get the fields that NRI does not show. It
// also writes the Pods' events.
//
// It uses no watch, so an idle node reads nothing. Tenants choose what is in a Pod, so every response is read
// in pieces of limited size, and no error quotes a response.
package podview

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"path"
	"strconv"
	"sync"
	"sync/atomic"
	"time"

	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"

	"github.com/nri-envfile/nri-envfile/internal/version"
)

const (
	requestTimeout = 10 * time.Second
	// A Retry-After header is clamped to this range, so that no response can delay the plugin for long.
	minRetryAfter = time.Second
	maxRetryAfter = 30 * time.Second
)

// A Client does not repeat a request that has failed. Its callers decide when to try again.
type Client struct {
	node, kubeconfig string
	asNode           atomic.Bool               // the last read that succeeded impersonated the node
	hungAt           atomic.Pointer[time.Time] // when the latest request ended, if it hung and got no answer

	mu     sync.Mutex // guards the fields below
	http   *http.Client
	server *url.URL
}

// NewClient returns a client for the named node. It uses the pod's service account if kubeconfig is empty.
//
// Each request tries to load the credentials until that succeeds, since at boot a kubeconfig may be written
// after the plugin has started.
func NewClient(node, kubeconfig string) *Client { return &Client{node: node, kubeconfig: kubeconfig} }

// WriteEvent creates an Event, given in JSON, or replaces the existing Event with that name.
func (c *Client) WriteEvent(ctx context.Context, namespace, name string, event []byte) error {
	events := path.Join("namespaces", namespace, "events")
	response, err := c.send(ctx, http.MethodPost, url.URL{Path: events}, event, false)
	if refusal, _ := errors.AsType[statusError](err); refusal.code == http.StatusConflict {
		response, err = c.send(ctx, http.MethodPut, url.URL{Path: path.Join(events, name)}, event, false)
	}
	if err != nil {
		return err
	}
	return response.Body.Close()
}

func (c *Client) configure() (*http.Client, *url.URL, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.http != nil {
		return c.http, c.server, nil
	}
	config, err := rest.InClusterConfig()
	if c.kubeconfig != "" {
		config, err = clientcmd.BuildConfigFromFlags("", c.kubeconfig)
	}
	if err != nil {
		return nil, nil, err
	}
	config.UserAgent = "nri-envfile/" + version.Version
	config.Timeout = requestTimeout
	config.DisableCompression = true
	c.server, _, err = rest.DefaultServerUrlFor(config)
	if err != nil {
		return nil, nil, err
	}
	c.http, err = rest.HTTPClientFor(config)
	return c.http, c.server, err
}

// read gets or lists Pods. The chart grants one of two roles: to read all Pods, or only to impersonate the
// plugin's own node. If a request is forbidden, read tries the other way, so the role can change while the
// plugin runs.
func (c *Client) read(ctx context.Context, resource url.URL) (*http.Response, error) {
	asNode := c.asNode.Load()
	response, err := c.send(ctx, http.MethodGet, resource, nil, asNode)
	if refusal, _ := errors.AsType[statusError](err); refusal.code != http.StatusForbidden {
		return response, err
	}
	response, err = c.send(ctx, http.MethodGet, resource, nil, !asNode)
	if err == nil {
		c.asNode.Store(!asNode)
	}
	return response, err
}

// send requests a resource beneath /api/v1, and returns the response if its status is a success. It does not
// use client-go's rest.Request, whose Stream hides the Date header and whose errors quote the server's
// response.
func (c *Client) send(ctx context.Context, method string, resource url.URL, body []byte, asNode bool) (*http.Response, error) {
	client, server, err := c.configure()
	if err != nil {
		return nil, fmt.Errorf("no credentials for the API server (%w); give the plugin a service account token or --kubeconfig", err)
	}
	target := server.JoinPath("api/v1", resource.Path)
	target.RawQuery = resource.RawQuery
	call, err := http.NewRequestWithContext(ctx, method, target.String(), bytes.NewReader(body))
	if err != nil {
		return nil, err
	}
	call.Header.Set("Accept", "application/json")
	call.Header.Set("Content-Type", "application/json")
	if asNode {
		call.Header.Set("Impersonate-User", "system:node:"+c.node)
	}
	sent := time.Now()
	response, err := client.Do(call)
	if err != nil && time.Since(sent) > maxWait {
		c.hungAt.Store(new(time.Now()))
	} else {
		c.hungAt.Store(nil)
	}
	if failed, ok := errors.AsType[*url.Error](err); ok {
		err = failed.Err // without the URL
	}
	if err != nil {
		return nil, fmt.Errorf("the API server does not answer (%w); check it, and the plugin's route to it", err)
	}
	if response.StatusCode >= http.StatusMultipleChoices {
		response.Body.Close()
		seconds, _ := strconv.ParseInt(response.Header.Get("Retry-After"), 10, 32) // 0 if there is none
		return nil, statusError{response.StatusCode, time.Duration(seconds) * time.Second}
	}
	return response, nil
}

// isHanging reports whether the latest request hung without an answer, so recently that the next
// one probably will too.
func (c *Client) isHanging() bool {
	at := c.hungAt.Load()
	return at != nil && time.Since(*at) < requestTimeout
}

// RetryAfter returns how long to wait if the API server asked the client to retry later, and otherwise 0. A
// server asks for that while it is overloaded. It also does for list requests while it fills its cache after a
// restart.
func RetryAfter(err error) time.Duration {
	refusal, _ := errors.AsType[statusError](err)
	if refusal.code != http.StatusTooManyRequests && refusal.retryAfter <= 0 {
		return 0
	}
	return min(max(refusal.retryAfter, minRetryAfter), maxRetryAfter)
}

// IsDenied reports whether err says that the plugin's token or role is gone.
func IsDenied(err error) bool {
	refusal, _ := errors.AsType[statusError](err)
	return refusal.code == http.StatusUnauthorized || refusal.code == http.StatusForbidden
}

// A statusError is an error status from the API server.
type statusError struct {
	code       int
	retryAfter time.Duration
}

func (e statusError) Error() string {
	advice := "check its health"
	switch e.code {
	case http.StatusUnauthorized:
		advice = "check the plugin's service account token or --kubeconfig"
	case http.StatusForbidden:
		advice = "give the plugin the chart's role; " +
			"podAPI.scope=node needs the Node authorizer, which also gives this answer for a Pod that is new or gone"
	case http.StatusNotFound:
		advice = "the Pod is gone, or a static pod has no mirror yet"
	case http.StatusTooManyRequests:
		advice = "it is busy or has just started, so wait"
	}
	return fmt.Sprintf("the API server answers %d %s; %s", e.code, http.StatusText(e.code), advice)
}
