package podview

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"net/url"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/nri-envfile/nri-envfile/internal/node/podview/apitest"
	"github.com/nri-envfile/nri-envfile/internal/rules/fault"
	"github.com/nri-envfile/nri-envfile/internal/rules/podspec"
)

func podJSON(uid, containers string) string {
	return fmt.Sprintf(`{"metadata": {"uid": %q}, "spec": {"containers": [%s]}}`, uid, containers)
}

func ref(name string) Ref { return Ref{Sandbox: name, Namespace: "default", Name: name, UID: name} }

func newCache(t *testing.T) (*Cache, *apitest.Server) {
	t.Helper()
	t.Parallel()
	api := apitest.New(t)
	return NewCache(t.Context(), NewClient(apitest.Node, api.Kubeconfig)), api
}

// await asks as the kubelet does, until the answer has the text. "<nil>" is success.
func await(t *testing.T, c *Cache, pod, container, text string) {
	t.Helper()
	for deadline := time.Now().Add(time.Minute); ; time.Sleep(10 * time.Millisecond) {
		_, err := c.Get(t.Context(), ref(pod), container)
		if err != nil && !fault.Is(err, fault.PodUnavailable) || time.Now().After(deadline) {
			t.Fatalf("%s: got %v, want %q", pod, err, text)
		}
		if strings.Contains(fmt.Sprint(err), text) {
			return
		}
	}
}

func TestAPodCostsOneRequestAndAnEphemeralContainerAnother(t *testing.T) {
	c, api := newCache(t)
	api.Put("a", podJSON("a", `{"name": "app"}, {"name": "second"}`))
	c.Prefetch(ref("a"))
	for _, container := range []string{"app", "second", "app"} {
		await(t, c, "a", container, "<nil>")
	}
	api.Put("a", `{"metadata": {"uid": "a"}, "spec": {"ephemeralContainers": [{"name": "debug"}]}}`)
	await(t, c, "a", "debug", "<nil>")
	c.Forget("a")
	if api.Requests("get") != 2 || len(c.entries) != 0 {
		t.Errorf("%d requests, and %d entries", api.Requests("get"), len(c.entries))
	}
}

func TestOnlyThePodThatRunsWillDo(t *testing.T) {
	c, api := newCache(t)
	api.Put("replaced", podJSON("newer", `{"name": "app"}`))
	api.Put("static", `{"metadata": {"uid": "m", "annotations": {"kubernetes.io/config.mirror": "static"}}, "spec": {"containers": [{"name": "app"}]}}`)
	api.Put("huge", podJSON("huge", `{"name": "app", "args": ["`+strings.Repeat("x", maxPodBytes)+`"]}`))
	api.Put("crowded", podJSON("crowded", `{"name": "app", "args": [""`+strings.Repeat(`,""`, maxPodValues)+`]}`))
	api.Put("commas", podJSON("commas", `{"name": "app", "args": ["`+strings.Repeat(",", maxPodValues)+`"]}`))
	api.Put("miscased", `{"metadata": {"uid": "miscased", "annotations": {"kubernetes.io/Config.Mirror": "other"}}, "spec": {"containers": [{"name": "app"}]}}`)
	api.Put("malformed", podJSON("malformed", `{"name": "app", "args": "secret"}`))
	for pod, says := range map[string]string{
		"replaced": "another Pod of this name", "static": "<nil>", "absent": "404 Not Found", "huge": "over the limit of 2 MiB", "malformed": "is not a Pod",
		"crowded": "or 100000 values", "commas": "<nil>", "miscased": "<nil>",
	} {
		await(t, c, pod, "app", says)
	}
}

func TestOutages(t *testing.T) {
	for says, outage := range map[string]func(api *apitest.Server, on bool){
		"has not sent it within 100ms": (*apitest.Server).Stall,
		"403 Forbidden; give the plugin the chart's role": func(api *apitest.Server, on bool) {
			api.Refuse(map[bool]int{true: http.StatusForbidden}[on])
		},
	} {
		t.Run(says, func(t *testing.T) {
			c, api := newCache(t)
			api.Put("a", podJSON("a", `{"name": "app"}`))
			outage(api, true)
			began := time.Now()
			for range 100 {
				await(t, c, "a", "app", says)
			}
			if most := 3 + int(time.Since(began)/minPause); api.Requests("get") > most {
				t.Errorf("%d requests, want at most %d", api.Requests("get"), most)
			}
			outage(api, false)
			await(t, c, "a", "app", "<nil>")
		})
	}
	t.Run("down", func(t *testing.T) {
		c, api := newCache(t)
		api.Close()
		await(t, c, "a", "app", "the API server does not answer (dial tcp")
	})
	t.Run("no kubeconfig", func(t *testing.T) {
		await(t, NewCache(t.Context(), NewClient(apitest.Node, t.TempDir()+"/none")), "a", "app", "no credentials for the API server")
	})
}

func TestFillIsOneRequestAndKeepsOnlyWhatItWasToldOf(t *testing.T) {
	c, api := newCache(t)
	if err := c.Fill(t.Context()); err != nil || api.Requests("list") != 0 {
		t.Errorf("with no pod: %d requests, %v", api.Requests("list"), err)
	}
	var refs []Ref
	for i := range 20 {
		name := fmt.Sprint("pod-", i)
		refs = append(refs, ref(name))
		api.Put(name, podJSON(name, `{"name": "app"}`))
		api.Put("large-"+name, podJSON("large-"+name, `{"name": "app", "args": ["`+strings.Repeat("x", maxCacheBytes/8)+`"]}`))
		refs = append(refs, ref("large-"+name))
	}
	api.Put("plain", podJSON("plain", `{"name": "app"}`))
	c.Reset(refs)
	fills := 1
	for err := c.Fill(t.Context()); err != nil; err = c.Fill(t.Context()) { // A starved machine can run into the time limit.
		fills++
		if fills > 5 {
			t.Fatal(err)
		}
	}
	large := 0
	for _, r := range refs {
		switch kept := c.Peek(r.Sandbox) != nil; {
		case strings.HasPrefix(r.Name, "large") && kept:
			large++
		case !strings.HasPrefix(r.Name, "large") && !kept:
			t.Errorf("%s was pushed out", r.Name)
		}
	}
	if large > 8 || c.Peek("plain") != nil || api.Requests("list") != fills || api.Requests("get") != 0 {
		t.Errorf("%d large pods kept, after %d lists and %d gets", large, api.Requests("list"), api.Requests("get"))
	}
	for _, r := range refs {
		await(t, c, r.Name, "app", "<nil>")
	}
}

// settle waits until no fetch of the pod is under way, and returns how long the next must wait.
func settle(c *Cache, pod string) time.Duration {
	c.mu.Lock()
	fetched := c.entries[pod].fetched
	c.mu.Unlock()
	if fetched != nil {
		<-fetched
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	return max(time.Until(c.entries[pod].next), 0)
}

func TestFillTakesNoOtherPodForThisOne(t *testing.T) {
	for name, metadata := range map[string]string{
		"a miscased annotation":         `"name": "a", "uid": "x", "annotations": {"kubernetes.io/Config.Mirror": "a"}`,
		"a mirror in another namespace": `"namespace": "other", "name": "a", "uid": "x", "annotations": {"kubernetes.io/config.mirror": "a"}`,
		"a mirror of another name":      `"name": "b", "uid": "x", "annotations": {"kubernetes.io/config.mirror": "a"}`,
		"a successor":                   `"name": "a", "uid": "x"`,
	} {
		t.Run(name, func(t *testing.T) {
			c, api := newCache(t)
			api.Put("decoy", `{"metadata": {`+metadata+`}, "spec": {"initContainers": [{"name": "app"}]}}`)
			api.Put("wanted", podJSON("wanted", `{"name": "app"}`))
			c.Reset([]Ref{ref("a"), ref("wanted")})
			if err := c.Fill(t.Context()); err != nil || c.Peek("a") != nil || c.Peek("wanted") == nil {
				t.Errorf("got %v and %v, %v", c.Peek("a"), c.Peek("wanted"), err)
			}
		})
	}
}

func TestAListNeverOverwritesANewerPod(t *testing.T) {
	c, api := newCache(t)
	const metadata = `"metadata": {"namespace": "default", "name": "a", "uid": "a"}`
	// The list has been taken, but arrives only after a get has brought the ephemeral container.
	slow := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.URL.Path != "/api/v1/pods" {
			api.Config.Handler.ServeHTTP(w, r)
			return
		}
		c.Prefetch(ref("a"))
		settle(c, "a")
		fmt.Fprint(w, `{"items": [{`+metadata+`, "spec": {"containers": [{"name": "app"}]}}]}`)
	}))
	defer slow.Close()
	c.client.http, c.client.server = slow.Client(), &url.URL{Scheme: "http", Host: slow.Listener.Addr().String()}
	api.Put("a", `{`+metadata+`, "spec": {"containers": [{"name": "app"}], "ephemeralContainers": [{"name": "debug"}]}}`)
	c.Reset([]Ref{ref("a")})
	if err := c.Fill(t.Context()); err != nil || !hasContainer(c.Peek("a"), "debug") {
		t.Errorf("got %v, %v", c.Peek("a"), err)
	}
}

func TestOneFailureIsNotHeldAgainstTheNextPod(t *testing.T) {
	// The next pod waits for its own fetch. It is served if the answer comes in time, and does not get the
	// earlier error.
	expectWait := func(t *testing.T, c *Cache, api *apitest.Server, want bool) {
		t.Helper()
		api.Stall(true)
		_, err := c.Get(t.Context(), ref("next"), "app")
		c.mu.Lock()
		defer c.mu.Unlock()
		if waited := c.entries["next"].awaited; waited != want || !strings.Contains(fmt.Sprint(err), "has not sent it") {
			t.Errorf("waited: %t; %v", waited, err)
		}
	}
	hang := func(t *testing.T, c *Cache, api *apitest.Server) {
		t.Helper()
		api.Stall(true)
		defer api.Stall(false)
		for !c.client.isHanging() {
			ctx, cancel := context.WithTimeout(t.Context(), 2*maxWait)
			err := c.client.Check(ctx)
			cancel()
			if err == nil || api.Requests("list") > 50 {
				t.Fatalf("the client has not noticed that requests hang: %v", err)
			}
		}
	}
	t.Run("a refusal", func(t *testing.T) {
		c, api := newCache(t)
		api.Refuse(http.StatusInternalServerError)
		await(t, c, "a", "app", "500")
		expectWait(t, c, api, true)
	})
	t.Run("a hang and then a list", func(t *testing.T) {
		c, api := newCache(t)
		hang(t, c, api)
		if err := c.client.Check(t.Context()); err != nil {
			t.Fatal(err)
		}
		expectWait(t, c, api, true)
	})
	t.Run("a hang long ago", func(t *testing.T) {
		c, api := newCache(t)
		hang(t, c, api)
		c.client.hungAt.Store(new(time.Now().Add(-requestTimeout)))
		expectWait(t, c, api, true)
	})
	t.Run("but nobody waits during a hang", func(t *testing.T) {
		c, api := newCache(t)
		hang(t, c, api)
		expectWait(t, c, api, false)
	})
}

func TestOnlyAFetchThatDidNotHelpIsFollowedByAPause(t *testing.T) {
	c, api := newCache(t)
	nextPause := func(container string) time.Duration {
		c.mu.Lock()
		c.entries["a"].next = time.Time{}
		c.mu.Unlock()
		_, _ = c.Get(t.Context(), ref("a"), container)
		settle(c, "a")
		return c.entries["a"].pauses.Duration
	}
	api.Put("a", podJSON("a", `{"name": "app"}`))
	await(t, c, "a", "app", "<nil>")
	for _, want := range []time.Duration{2, 4, 8, 16, 30, 30} {
		if got := nextPause("absent"); got != want*time.Second {
			t.Fatalf("the next pause is %v, want %d s", got, want)
		}
	}
	for i := range 5 {
		name := fmt.Sprint("debug-", i)
		api.Put("a", podJSON("a", `{"name": "`+name+`"}`))
		if next, now := nextPause(name), settle(c, "a"); next != minPause || now != 0 {
			t.Fatalf("after success %d: a pause of %v, and then of %v", i, now, next)
		}
	}
}

func TestRetryAfter(t *testing.T) {
	c, api := newCache(t)
	for header, want := range map[string]time.Duration{
		"7": 7 * time.Second, "": minRetryAfter, "-1": minRetryAfter, "soon": minRetryAfter, "86400": maxRetryAfter, "99999999999999999999": maxRetryAfter,
	} {
		api.Throttle(header)
		if got := RetryAfter(c.client.Check(t.Context())); got != want {
			t.Errorf("%q: got %v, want %v", header, got, want)
		}
	}
	api.Throttle("30")
	c.Prefetch(ref("prefetched"))
	await(t, c, "asked", "app", "429 Too Many Requests")
	for _, pod := range []string{"prefetched", "asked"} {
		if pause := settle(c, pod); pause <= minPause {
			t.Errorf("%s is fetched again in %v", pod, pause)
		}
	}
	api.Refuse(http.StatusServiceUnavailable)
	if got := RetryAfter(c.client.Check(t.Context())) + RetryAfter(nil); got != 0 {
		t.Errorf("for an outage or no error: %v", got)
	}
}

func TestARemovedPodStaysAway(t *testing.T) {
	c, api := newCache(t)
	c.Reset([]Ref{ref("forgotten"), ref("reset")})
	c.Forget("forgotten")
	c.Reset(nil)
	abandoned, cancel := context.WithCancel(t.Context())
	cancel()
	for _, pod := range []string{"forgotten", "reset"} {
		api.Put(pod, podJSON(pod, `{"name": "app"}`))
		if _, err := c.Get(abandoned, ref(pod), "app"); err == nil {
			t.Errorf("%s is back", pod)
		}
	}
	if len(c.entries) != 0 || api.Requests("get") != 0 {
		t.Errorf("%d entries, %d requests", len(c.entries), api.Requests("get"))
	}
}

func TestAPodThatIsRemovedBeforeItsTurnIsNotFetched(t *testing.T) {
	c, api := newCache(t)
	for range maxFetches {
		c.fetches <- struct{}{}
	}
	c.Prefetch(ref("a"))
	fetched := c.entries["a"].fetched
	c.Forget("a")
	<-c.fetches
	<-fetched
	if api.Requests("get") != 0 {
		t.Error("it was fetched")
	}
}

func TestResetKeepsTheSpecsOfPodsThatStay(t *testing.T) {
	c, api := newCache(t)
	api.Put("a", podJSON("a", `{"name": "app"}`))
	await(t, c, "a", "app", "<nil>")
	c.Reset([]Ref{ref("a")})
	if err := c.Fill(t.Context()); err != nil || c.Peek("a") == nil || api.Requests("list") != 0 {
		t.Errorf("got %v after %d lists, %v", c.Peek("a"), api.Requests("list"), err)
	}
}

func TestABackgroundWaitLeavesItsPlaceToAContainer(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		c := NewCache(t.Context(), &Client{})
		e := c.entryLocked(ref("a"))
		e.fetched = make(chan struct{})
		var (
			waiters sync.WaitGroup
			peeked  *podspec.Pod
			err     error
		)
		waiters.Go(func() { peeked = c.PeekAfterFetch("a") })
		synctest.Wait()
		waiters.Go(func() { _, err = c.Get(t.Context(), ref("a"), "sibling") })
		synctest.Wait()
		c.mu.Lock()
		c.storeLocked(e, &podspec.Pod{Containers: []podspec.Container{{Name: "sibling"}}})
		close(e.fetched)
		c.mu.Unlock()
		if waiters.Wait(); peeked == nil || err != nil {
			t.Errorf("the background got %v, and the container %v", peeked, err)
		}
	})
}

func TestTheClientFindsOutWhichRoleItHas(t *testing.T) {
	c, api := newCache(t)
	api.Put("a", podJSON("a", `{"name": "app"}`))
	for _, step := range []struct {
		asNode   bool
		requests int
	}{{false, 2}, {true, 3}, {true, 2}, {false, 3}} {
		api.ScopeToNode(step.asNode)
		before := api.Requests("get") + api.Requests("list")
		_, err := c.client.get(t.Context(), ref("a"))
		err = errors.Join(err, c.client.Check(t.Context()), c.client.WriteEvent(t.Context(), "default", "a", []byte(`{"metadata": {"name": "a"}}`)))
		if got := api.Requests("get") + api.Requests("list") - before; err != nil || got != step.requests {
			t.Errorf("%+v: %d requests, %v", step, got, err)
		}
	}
}

func TestABurstOfPodsCostsFewRequests(t *testing.T) {
	const pods = 30
	c, api := newCache(t)
	for i := range pods {
		api.Put(fmt.Sprint(i), podJSON(fmt.Sprint(i), `{"name": "app"}`))
	}
	api.Stall(true)
	for i := range pods {
		c.Prefetch(ref(fmt.Sprint(i)))
	}
	await(t, c, "0", "app", "has not sent it")
	api.Stall(false)
	for i := range pods {
		await(t, c, fmt.Sprint(i), "app", "<nil>")
	}
	if gets, lists := api.Requests("get"), api.Requests("list"); lists == 0 || gets+lists > pods/3 {
		t.Errorf("%d gets and %d lists", gets, lists)
	}
}

func TestAnEventReplacesTheOneOfItsName(t *testing.T) {
	c, api := newCache(t)
	for _, e := range [][2]string{{"a", "first"}, {"b", "other"}, {"a", "second"}} {
		if err := c.client.WriteEvent(t.Context(), "default", e[0], fmt.Appendf(nil, `{"metadata": {"name": %q}, "message": %q}`, e[0], e[1])); err != nil {
			t.Fatal(err)
		}
	}
	if got := fmt.Sprint(api.Events()); got != "[{  second} {  other}]" {
		t.Errorf("got %s", got)
	}
}
