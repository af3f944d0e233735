package watch

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"go.uber.org/zap"

	"github.com/nri-envfile/nri-envfile/internal/node/missed"
	"github.com/nri-envfile/nri-envfile/internal/node/nriconn"
	"github.com/nri-envfile/nri-envfile/internal/node/podview"
	"github.com/nri-envfile/nri-envfile/internal/node/volume"
	"github.com/nri-envfile/nri-envfile/internal/rules/resolve"
	"github.com/nri-envfile/nri-envfile/internal/rules/spec"
)

// A node runs a watcher over real files, in simulated time.
type node struct {
	*Watcher
	t   *testing.T
	dir string

	state      sync.Mutex
	reports    []string
	reads      map[string]int           // by pod
	cost       map[string]time.Duration // of each read, by pod
	rounds     int
	sendErr    error
	readyErr   error
	generation int
}

func simulate(t *testing.T, test func(n *node)) {
	synctest.Test(t, func(t *testing.T) {
		n := &node{t: t, dir: t.TempDir(), reads: map[string]int{}, cost: map[string]time.Duration{}}
		n.Watcher = New(Options{Volumes: func(pod nriconn.Pod) volume.Pod { return n.volumes(pod.UID) }, Ready: n.ready, Report: n.report, Log: zap.NewNop()})
		go n.Run(t.Context())
		time.Sleep(time.Second)
		test(n)
	})
}

func (n *node) with(do func()) {
	n.state.Lock()
	defer n.state.Unlock()
	do()
}

func (n *node) volumes(uid string) volume.Pod {
	return volume.Pod{KubeletDir: n.dir, UID: uid, Allowed: []volume.Type{volume.EmptyDir}, OnRead: func(string, volume.Access) {
		var cost time.Duration
		n.with(func() { n.reads[uid]++; cost = n.cost[uid] })
		time.Sleep(cost)
	}}
}

func (n *node) ready() (err error) {
	n.with(func() { n.rounds++; err = n.readyErr })
	return err
}

func (n *node) report(pod nriconn.Pod, _ nriconn.Container, f Finding, done func(error)) {
	var err error
	n.with(func() {
		if err = n.sendErr; err == nil {
			n.reports = append(n.reports, fmt.Sprint(pod.UID, []string{Outdated: " outdated ", Unreadable: " unreadable "}[f.State], f.Sources, f.Refusal))
		}
	})
	done(err)
}

// write replaces a pod's file v/a, or removes it for "-". Each version has a time of its own, as the
// kernel's clock does not follow the simulated one.
func (n *node) write(pod, text string) {
	path := filepath.Join(n.dir, "pods", pod, "volumes/kubernetes.io~empty-dir/v/a")
	n.generation++
	err := errors.Join(os.MkdirAll(filepath.Dir(path), 0o700), os.WriteFile(path, []byte(text), 0o600), os.Chtimes(path, time.Time{}, time.Unix(int64(n.generation), 0)))
	if text == "-" {
		err = os.Remove(path)
	}
	if err != nil {
		n.t.Fatal(err)
	}
}

// create injects into a container as the plugin does, and has it watched.
func (n *node) create(uid, annotation, file string, env ...string) (nriconn.Pod, nriconn.Container) {
	n.write(uid, file)
	annotation += "\nonChange: restart\nprecedence: file"
	pod := nriconn.Pod{Ref: podview.Ref{Sandbox: uid, UID: uid}, Annotations: map[string]string{spec.PodKey: annotation}}
	c := nriconn.Container{Container: missed.Container{ID: fmt.Sprint(uid, n.generation), Name: "app", State: missed.Running}, Sandbox: uid}
	wanted, err := spec.Parse(spec.PodKey, annotation)
	if err == nil {
		_, c.Digest, err = Resolve(n.t.Context(), resolve.Policy{}, wanted, n.volumes(uid).Snapshot, resolve.Container{Env: env}, c.ID)
	}
	if err != nil {
		n.t.Fatal(err)
	}
	n.Add(pod, c)
	return pod, c
}

// expect lets time pass, and then wants one report for each prefix.
func (n *node) expect(wait time.Duration, prefixes ...string) {
	n.t.Helper()
	time.Sleep(wait)
	synctest.Wait()
	n.with(func() {
		n.t.Helper()
		if !slices.EqualFunc(n.reports, prefixes, strings.HasPrefix) || strings.Contains(fmt.Sprint(n.reports), "s3cret") {
			n.t.Errorf("got %q, want %q", n.reports, prefixes)
		}
		n.reports = nil
	})
}

const (
	wholeFile = "envFrom: [v/a]"
	twoLooks  = 2*interval + time.Second
)

func TestWhatCountsAsAChange(t *testing.T) {
	const (
		oneKey   = "env: [{name: P, valueFrom: {fileKeyRef: {volumeName: v, path: a, key: A}}}]"
		optional = "envFrom: [{fileRef: {volumeName: v, path: a, optional: true}}]"
		upper    = "envFrom: [{uppercase: true, fileRef: {volumeName: v, path: a}}]"
		outdated = "pod outdated [v/a]"
		refused  = "pod unreadable []envfile: "
	)
	for name, c := range map[string]struct{ annotation, before, after, want string }{
		"a value":                         {wholeFile, "A=1", "A=s3cret", outdated},
		"a new name":                      {wholeFile, "A=1", "A=1\nB=", outdated},
		"a name that is gone":             {wholeFile, "A=1\nB=2", "A=1", outdated},
		"text that moves to a name":       {wholeFile, "A=B1", "AB=1", outdated},
		"a rewrite":                       {wholeFile, "A=1\nB=2", "# new\nB='2'\nA=1\n", ""},
		"another format":                  {wholeFile, "A=1", `{"A": 1}`, ""},
		"the same final name":             {upper, "a=1", "A=1", ""},
		"the selected key":                {oneKey, "A=1\nB=1", "A=2\nB=1", outdated},
		"another key":                     {oneKey, "A=1\nB=1", "A=1\nB=2", ""},
		"the selected key is gone":        {oneKey, "A=1", "B=1", refused + "KeyNotFound"},
		"a malformed line":                {wholeFile, "A=1", "A=2\ns3cret s3cret", refused + "ParseError: v/a:2"},
		"no file":                         {wholeFile, "A=1", "-", refused + "FileNotFound"},
		"an empty file":                   {wholeFile, "A=1", "", refused + "FileEmpty"},
		"a value that is too long":        {wholeFile, "A=1", "A=" + strings.Repeat("x", 200_000), refused + "TooLarge"},
		"an optional file is gone":        {optional, "A=1", "-", outdated},
		"an optional file appears":        {optional, "-", "A=1", outdated},
		"references to the container":     {composeSource, "SET=${SET}:${UNSET:-1}:${EMPTY:-2}", "# new\nSET=${SET}:${UNSET:-1}:${EMPTY:-2}", ""},
		"a default that is not used":      {composeSource, "A=${SET:-1}", "A=${SET:-2}", ""},
		"a default for an unset name":     {composeSource, "A=${SET}${UNSET:-1}", "A=${SET}${UNSET:-2}", outdated},
		"a default for an empty name":     {composeSource, "A=${EMPTY:-1}", "A=${EMPTY:-2}", outdated},
		"a reference to another name":     {composeSource, "A=${SET}", "A=${OTHER}", outdated},
		"an unset name loses its default": {composeSource, "A=${UNSET:-1}", "A=${UNSET}", refused + "ParseError"},
	} {
		t.Run(name, func(t *testing.T) {
			simulate(t, func(n *node) {
				n.create("pod", c.annotation, c.before, "SET=s3cret", "OTHER=2", "EMPTY=")
				n.expect(time.Minute)
				n.write("pod", c.after)
				if c.want == "" {
					n.expect(time.Minute)
					return
				}
				n.expect(twoLooks, c.want)
				if got := n.Count(Outdated) + 2*n.Count(Unreadable); (got == 1) != (c.want == outdated) || got == 0 {
					t.Errorf("the gauges give %d", got)
				}
				n.write("pod", c.before)
				n.expect(time.Minute)
				if n.Count(Current) != 1 {
					t.Error("the container is not current again")
				}
			})
		})
	}
}

func TestWhatOneLookSeesIsNotReported(t *testing.T) {
	simulate(t, func(n *node) {
		n.create("pod", wholeFile, "A=1\nB=2")
		for _, halfWritten := range []string{"", "A=1\n"} {
			time.Sleep(time.Second)
			n.write("pod", halfWritten)
			time.Sleep(interval)
			n.write("pod", "A=1\nB=2")
			n.expect(time.Minute)
		}
	})
}

func TestValuesThatChangeBeforeEachLookAreReportedOnce(t *testing.T) {
	simulate(t, func(n *node) {
		n.create("pod", wholeFile, "A=0")
		time.Sleep(time.Second) // No write falls together with a look.
		for i := range 30 {
			n.write("pod", fmt.Sprint("A=", i+1))
			time.Sleep(interval / 2)
		}
		n.expect(0, "pod outdated")
	})
}

func TestRepeatsAndRetries(t *testing.T) {
	simulate(t, func(n *node) {
		n.create("pod", wholeFile, "A=1")
		n.with(func() { n.sendErr = errors.New("down") })
		n.write("pod", "A=2")
		n.expect(5 * time.Minute)
		n.with(func() { n.sendErr = nil })
		n.expect(twoLooks, "pod outdated")
		n.expect(29 * time.Minute)
		n.expect(2*time.Minute, "pod outdated")

		for range 3 { // A file that keeps changing its state is held to a report of each in a minute.
			n.write("pod", "A=1")
			time.Sleep(2 * interval)
			n.write("pod", "-")
			time.Sleep(2 * interval)
		}
		n.expect(0, "pod unreadable", "pod unreadable")
	})
}

func TestAnIdleNodeDoesNothing(t *testing.T) {
	simulate(t, func(n *node) {
		n.Add(nriconn.Pod{}, nriconn.Container{})
		n.Add(nriconn.Pod{}, nriconn.Container{Digest: "v2:later::"})
		n.expect(time.Hour)
		_, c := n.create("pod", wholeFile, "A=1")
		n.expect(time.Hour + time.Second)
		n.Remove(c.ID)
		n.write("pod", "A=2")
		n.expect(time.Hour)
		n.with(func() {
			if n.rounds != 361 || n.reads["pod"] != 2 {
				n.t.Errorf("%d rounds and %d reads; want an hour's rounds, the injection's read and one more", n.rounds, n.reads["pod"])
			}
		})
	})
}

func TestAChangeWhileThePluginIsAway(t *testing.T) {
	simulate(t, func(n *node) {
		pods, containers := map[string]nriconn.Pod{}, []nriconn.Container{}
		for _, uid := range []string{"same", "changed", "ended"} {
			pod, c := n.create(uid, composeSource, "A=${A}1", "A=own")
			pods[uid], containers = pod, append(containers, c)
		}
		n.Reset(nil, nil)
		n.write("changed", "A=${A}2")
		n.write("ended", "A=2")
		containers[2].State = missed.Ended
		n.expect(time.Minute)

		n.with(func() { n.readyErr = errors.New("not synchronized") })
		n.Reset(pods, containers)
		n.expect(time.Minute)
		n.with(func() { n.readyErr = nil })
		n.expect(twoLooks, "changed outdated")
		n.Reset(pods, containers) // The runtime restarts.
		n.expect(10 * time.Minute)
	})
}

func TestContainersThatAreGoneAreForgotten(t *testing.T) {
	simulate(t, func(n *node) {
		n.create("retried", wholeFile, "A=1")
		n.create("retried", wholeFile, "A=2")
		n.create("deleted", wholeFile, "A=1")
		if err := os.RemoveAll(n.dir + "/pods/deleted"); err != nil {
			t.Fatal(err)
		}
		n.expect(time.Minute)
		if got := len(n.list()); got != 1 {
			t.Errorf("%d containers are watched", got)
		}
	})
}

func TestCostlyPodsShareASmallPartOfTheTime(t *testing.T) {
	for _, hogs := range []int{1, 8} {
		simulate(t, func(n *node) {
			const cost, duration = 400 * time.Millisecond, 20 * time.Minute
			for i := range hogs {
				n.create(fmt.Sprint(i), wholeFile, "A=1")
				n.with(func() { n.cost[fmt.Sprint(i)], n.reads[fmt.Sprint(i)] = cost, 0 })
			}
			n.create("honest", wholeFile, "A=1")
			n.with(func() { n.cost["honest"] = time.Millisecond })
			for began := time.Now(); time.Since(began) < duration; time.Sleep(interval) {
				for i := range hogs {
					n.write(fmt.Sprint(i), "A=1")
				}
			}
			n.write("honest", "A=2")
			n.expect(30*time.Second, "honest outdated")
			n.with(func() {
				for i := range hogs {
					if share := float64(hogs*n.reads[fmt.Sprint(i)]) * cost.Seconds() / duration.Seconds(); share > 0.03 || share < 0.015 {
						t.Errorf("if all %d pods were read as often as pod %d, that would take %.3f of the time", hogs, i, share)
					}
				}
			})
		})
	}
}

func TestAHungLookHoldsUpNoOtherPod(t *testing.T) {
	simulate(t, func(n *node) {
		n.create("hung", wholeFile, "A=1")
		n.with(func() { n.cost["hung"] = time.Hour })
		n.create("honest", wholeFile, "A=1")
		n.write("honest", "A=2")
		n.expect(30*time.Second, "honest outdated")
		n.expect(5*time.Minute, "hung unreadable []envfile: Timeout")
		if n.Hung() != 1 {
			t.Errorf("%d looks are hung", n.Hung())
		}
		n.with(func() { n.cost["hung"] = 0 })
		if time.Sleep(time.Hour); n.Count(Unreadable) != 0 {
			t.Error("the pod is still unreadable")
		}
	})
}
