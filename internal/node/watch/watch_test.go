package watch

import (
	"context"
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

	"github.com/nri-envfile/nri-envfile/internal/node/podview"
	"github.com/nri-envfile/nri-envfile/internal/node/volume"
	"github.com/nri-envfile/nri-envfile/internal/rules/fault"
	"github.com/nri-envfile/nri-envfile/internal/rules/notice"
	"github.com/nri-envfile/nri-envfile/internal/rules/podspec"
	"github.com/nri-envfile/nri-envfile/internal/rules/resolve"
	"github.com/nri-envfile/nri-envfile/internal/rules/source"
	"github.com/nri-envfile/nri-envfile/internal/rules/spec"
)

// A node runs a watcher over real files, in simulated time.
type node struct {
	*Watcher
	t   *testing.T
	dir string

	state        sync.Mutex
	reports      []string             // without the repeats of EnvCurrent
	currentSince map[string]time.Time // by container, of the last EnvCurrent or the creation
	repeats      int
	since        time.Time                // of the last report
	reads        map[string]int           // by pod
	cost         map[string]time.Duration // of each read, by pod
	rounds       int
	sendErr      error
	readyErr     error
	generation   int
	pod          *podspec.Pod // nil while the API server is down
}

func simulate(t *testing.T, test func(n *node)) {
	synctest.Test(t, func(t *testing.T) {
		n := &node{t: t, dir: t.TempDir(), currentSince: map[string]time.Time{}, reads: map[string]int{}, cost: map[string]time.Duration{}}
		n.Watcher = New(Options{Policy: resolve.Policy{Deny: resolve.DefaultDenied()}, View: n.view, Ready: n.ready, Report: n.report, Log: zap.NewNop()})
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
	return volume.Pod{KubeletDir: n.dir, UID: uid, Allowed: source.Allowed{Types: []string{source.EmptyDir}}, OnRead: func(string, volume.Access) {
		var cost time.Duration
		n.with(func() { n.reads[uid]++; cost = n.cost[uid] })
		time.Sleep(cost)
	}}
}

func (n *node) view(context.Context, podview.Ref, string) podspec.View {
	return func() (pod *podspec.Pod, err error) {
		if n.with(func() { pod = n.pod }); pod == nil {
			err = fault.New(fault.PodUnavailable, "down")
		}
		return pod, err
	}
}

func (n *node) ready() (err error) {
	n.with(func() { n.rounds++; err = n.readyErr })
	return err
}

func (n *node) report(c Container, f Finding, done func(error)) {
	var err error
	n.with(func() {
		if err = n.sendErr; err != nil {
			return
		}
		if n.since = f.Since; f.State == notice.EnvCurrent {
			if n.currentSince[c.ID].Equal(f.Since) {
				n.repeats++
				return
			}
			n.currentSince[c.ID] = f.Since
		}
		n.reports = append(n.reports, fmt.Sprint(c.Pod.UID, " "+strings.ToLower(strings.TrimPrefix(string(f.State), "Env"))+" ", f.Sources, f.Refusal))
	})
	done(err)
}

// write replaces a pod's file v/a, or removes it for "-". Each version has a time of its own, as the
// kernel's clock does not follow the simulated one.
func (n *node) write(pod, text string) {
	path := filepath.Join(n.dir, "pods", pod, "volumes/kubernetes.io~empty-dir/v/a")
	n.generation++
	err := errors.Join(os.MkdirAll(filepath.Dir(path), 0o700), os.WriteFile(path+".new", []byte(text), 0o600),
		os.Chtimes(path+".new", time.Time{}, time.Unix(int64(n.generation), 0)), os.Rename(path+".new", path))
	if text == "-" {
		err = os.Remove(path)
	}
	if err != nil {
		n.t.Fatal(err)
	}
}

// create injects into a container as the plugin does, and has it watched.
func (n *node) create(uid, annotation, file string, env ...string) Container {
	n.write(uid, file)
	annotation += "\nonChange: restart"
	c := Container{ID: fmt.Sprint(uid, n.generation), Name: "app", Pod: podview.Ref{UID: uid}, Volumes: n.volumes(uid), Annotations: map[string]string{spec.PodKey: annotation}}
	wanted, err := spec.Parse(spec.PodKey, annotation)
	if err == nil {
		_, c.Digests, err = Resolve(n.t.Context(), n.Policy, wanted, n.volumes(uid), resolve.Container{Name: c.Name, Env: env, View: n.view(n.t.Context(), c.Pod, c.Name)}, c.ID)
	}
	if err != nil {
		n.t.Fatal(err)
	}
	n.with(func() { n.currentSince[c.ID] = time.Now() })
	n.Add(c, true)
	return c
}

// setPod has the API server hold a Pod whose app has the items of env, given as NAME=value. The
// container's other variables are from its image or its envFrom.
func (n *node) setPod(env ...string) {
	app := podspec.Container{Name: "app", EnvFrom: []podspec.EnvFrom{{}}}
	for _, entry := range env {
		name, value, _ := strings.Cut(entry, "=")
		app.Env = append(app.Env, podspec.EnvVar{Name: name, Value: value})
	}
	n.with(func() { n.pod = &podspec.Pod{Containers: []podspec.Container{app}} })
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

func (n *node) expectInAnyOrder(wait time.Duration, sorted ...string) {
	n.t.Helper()
	time.Sleep(wait)
	n.with(func() { slices.Sort(n.reports) })
	n.expect(0, sorted...)
}

const (
	wholeFile = "envFrom: [v/a]"
	twoPolls  = 2*interval + time.Second
)

func TestWhatCountsAsAChange(t *testing.T) {
	const (
		oneKey   = "env: [{name: P, valueFrom: {fileKeyRef: {volumeName: v, path: a, key: A}}}]"
		optional = "envFrom: [{fileRef: {volumeName: v, path: a, optional: true}}]"
		upper    = "envFrom: [{uppercase: true, fileRef: {volumeName: v, path: a}}]"
		fileWins = "\nprecedence: file"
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
		"references to the container":     {composeSource + fileWins, "SET=${SET}:${UNSET:-1}:${EMPTY:-2}", "# new\nSET=${SET}:${UNSET:-1}:${EMPTY:-2}", ""},
		"a default that is not used":      {composeSource, "A=${SET:-1}", "A=${SET:-2}", ""},
		"a default for an unset name":     {composeSource, "A=${SET}${UNSET:-1}", "A=${SET}${UNSET:-2}", outdated},
		"a default for an empty name":     {composeSource, "A=${EMPTY:-1}", "A=${EMPTY:-2}", outdated},
		"a reference to another name":     {composeSource, "A=${SET}", "A=${OTHER}", outdated},
		"a default that gives the same":   {composeSource, "A=1\nB=2", "A=${UNSET:-1}\nB=${EMPTY:-2}", ""},
		"a mistyped reference":            {composeSource, "A=1", "A=${TYPO}", refused + "ParseError"},
		"a new reference":                 {composeSource, "A=1", "A=${SET}", outdated},
		"a blank file":                    {wholeFile, "A=1", "\n", refused + "FileEmpty"},
		"a denied name":                   {wholeFile, "A=1", "A=1\nNVIDIA_VISIBLE_DEVICES=s3cret", refused + "Denied: v/a:2"},
		"a denied name as the pod has it": {wholeFile, "A=1", "A=2\nAMD_VISIBLE_DEVICES=0", outdated},
		"a denied name that is kept":      {wholeFile + "\nonConflict: keep", "A=1", "A=2\nAMD_VISIBLE_DEVICES=all", outdated},
		"a conflict":                      {wholeFile + "\nonConflict: fail", "OTHER=2", "OTHER=3", refused + "Conflict: v/a:1"},
		"no conflict":                     {composeSource + "\nonConflict: fail", "OTHER=2\nSET=$SET\nA=1", "OTHER=2\nSET=$SET\nA=2", outdated},
		"a name of the image and the pod": {wholeFile, "A=1", "A=1\nTWICE=s3cret", refused + "Unsupported: v/a:2: both the image and the pod set TWICE"},
		"an unset name loses its default": {composeSource, "A=${UNSET:-1}", "A=${UNSET}", refused + "ParseError"},

		"a value that env overrides":        {wholeFile, "A=1\nSET=1", "A=1\nSET=2", ""},
		"a new name that env overrides":     {wholeFile, "A=1", "A=1\nSET=2", ""},
		"an overridden name that goes":      {wholeFile, "A=1\nSET=1", "A=1", ""},
		"a value beside an overridden one":  {wholeFile, "A=1\nSET=1", "A=2\nSET=1", outdated},
		"a value that env extends":          {wholeFile, "OPTS=1", "OPTS=2", outdated},
		"a new name that env extends":       {wholeFile, "A=1", "A=1\nOPTS=2", outdated},
		"a value that beats envFrom":        {wholeFile, "OTHER=3", "OTHER=4", outdated},
		"a value that is envFrom's again":   {wholeFile, "OTHER=3", "OTHER=2", outdated},
		"a value that was envFrom's":        {wholeFile, "OTHER=2", "OTHER=3", outdated},
		"a new name with envFrom's value":   {wholeFile, "A=1", "A=1\nOTHER=2", ""},
		"a selected key that beats env":     {strings.Replace(oneKey, "P,", "SET,", 1), "A=1", "A=2", outdated},
		"a file that beats env":             {wholeFile + fileWins, "SET=1", "SET=2", outdated},
		"a value that the container keeps":  {wholeFile + "\nonConflict: keep", "A=1\nOTHER=3", "A=1\nOTHER=4", ""},
		"the same value, which expand sees": {wholeFile + "\nexpand: true", "A=1", "A=1\nOTHER=2", outdated},
		"a compose file's overridden value": {composeSource, "A=${OTHER}\nSET=1", "A=${OTHER}\nSET=2", ""},
	} {
		t.Run(name, func(t *testing.T) {
			simulate(t, func(n *node) {
				n.setPod("SET=s3cret", "EMPTY=", "OPTS=$(OPTS) -v")
				n.create("pod", c.annotation, c.before, "SET=s3cret", "OPTS=$(OPTS) -v", "OTHER=2", "EMPTY=", "AMD_VISIBLE_DEVICES=0", "TWICE=image", "TWICE=pod")
				n.expect(time.Minute)
				n.write("pod", c.after)
				if c.want == "" {
					n.expect(time.Minute)
					return
				}
				if strings.Contains(name, "is gone") && c.want == outdated {
					n.expect(settleTime)
				}
				n.expect(twoPolls, c.want)
				if got := n.Count(notice.EnvOutdated) + 2*n.Count(notice.EnvUnreadable); (got == 1) != (c.want == outdated) || got == 0 {
					t.Errorf("the gauges give %d", got)
				}
				n.write("pod", c.before)
				n.expect(twoPolls, "pod current")
				n.expect(time.Hour)
				if n.Count(notice.EnvCurrent) != 1 {
					t.Error("the container is not current again")
				}
			})
		})
	}
}

func TestWhatOnePollSeesIsNotReported(t *testing.T) {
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

func TestValuesThatChangeBeforeEachPollAreReportedOnce(t *testing.T) {
	simulate(t, func(n *node) {
		n.create("pod", wholeFile, "A=0")
		time.Sleep(time.Second) // No write coincides with a poll.
		for i := range 300 {
			n.write("pod", fmt.Sprint("A=", i+1))
			time.Sleep(interval / 2)
		}
		n.expect(0, "pod outdated")
	})
}

func TestARefusalThatDependsOnThePodOrThePlaceholder(t *testing.T) {
	const inEnv, denied = "AMD_VISIBLE_DEVICES", "pod unreadable []envfile: Denied"
	for name, c := range map[string]struct {
		after, want string
		podsEnv     string // "-" while the API server is down
	}{
		"the pod's env wins":            {"PW=2\n" + inEnv + "=all", "pod outdated", inEnv},
		"the file beats envFrom":        {"PW=1\n" + inEnv + "=all", denied, "OTHER"},
		"no Pod is needed":              {"PW=2", "pod outdated", "-"},
		"the placeholder is replaced":   {"PW=2", "pod outdated", "PW"},
		"the placeholder would be left": {"PASSWORD=1", "pod unreadable []envfile: KeyNotFound: one of the container's variables: it holds the placeholder", "PW"},
	} {
		t.Run(name, func(t *testing.T) {
			simulate(t, func(n *node) {
				if c.podsEnv != "-" {
					n.setPod(c.podsEnv)
				}
				n.create("pod", wholeFile, "PW=1", "PW="+spec.Placeholder+"-7f3a", inEnv+"=0")
				n.write("pod", c.after)
				n.expect(twoPolls, c.want)
			})
		})
	}
}

func TestNothingIsSaidWhileOnlyThePodCouldTell(t *testing.T) {
	simulate(t, func(n *node) {
		n.setPod("KEPT=own")
		n.create("pod", wholeFile, "A=1\nKEPT=1", "KEPT=own")
		n.with(func() { n.pod = nil })
		n.write("pod", "A=2\nKEPT=2")
		if n.expect(time.Hour); n.repeats != 0 {
			t.Errorf("it was said to be current %d times", n.repeats)
		}
		n.setPod("KEPT=own")
		n.expect(twoPolls, "pod outdated")
	})
}

// Without its facts, a container's placeholder cannot be told from a value that wins over the files.
func TestEveryChangeCountsForAContainerWithTooManyVariables(t *testing.T) {
	simulate(t, func(n *node) {
		n.setPod("PW")
		n.create("pod", wholeFile, "PW=1", append(slices.Repeat([]string{"B="}, maxOwn), "PW="+spec.Placeholder)...)
		n.write("pod", "PW=2")
		n.expect(twoPolls, "pod outdated")
	})
}

func TestCurrentIsRepeatedWithinTenMinutes(t *testing.T) {
	simulate(t, func(n *node) {
		n.create("pod", wholeFile, "A=1")
		for repeats := 1; repeats < 4; repeats++ {
			if n.expect(9 * time.Minute); n.repeats != repeats {
				t.Fatalf("%d repeats, want %d", n.repeats, repeats)
			}
		}
	})
}

// The restarter repeats an undone restart only for values that are newer than it.
func TestANewInstanceDatesAChangeByItsFile(t *testing.T) {
	simulate(t, func(n *node) {
		c := n.create("pod", wholeFile, "A=1")
		n.Reset(nil)
		n.write("pod", "A=2")
		files, err := resolve.Load(t.Context(), &spec.Spec{List: source.List{EnvFrom: []source.FileEnvSource{{File: source.File{Volume: "v", Path: "a"}}}}},
			c.Volumes, resolve.Container{}, nil)
		if err != nil {
			t.Fatal(err)
		}
		time.Sleep(time.Until(files.Changed) + time.Hour) // The kernel's clock is decades ahead of the simulated one.
		n.Reset([]Container{c})
		if n.expect(twoPolls, "pod outdated"); !n.since.Equal(files.Changed) {
			t.Errorf("outdated since %v, and the file is from %v", n.since, files.Changed)
		}
	})
}

// The writer closes the file after each line, so only the missing variables show that it has not finished.
func TestASlowWriterOfTheSameValuesIsNotReported(t *testing.T) {
	for _, pause := range []time.Duration{time.Second, interval, 7 * time.Second, 25 * time.Second} {
		simulate(t, func(n *node) {
			n.create("pod", wholeFile, "A=1\nB=2\nC=3")
			for began := time.Now(); time.Since(began) < 2*maxSettleTime; time.Sleep(max(pause/8, 1100*time.Millisecond)) {
				for _, written := range []string{"A=1", "A=1\nB=2"} {
					n.write("pod", written)
					time.Sleep(pause)
				}
				n.write("pod", "A=1\nB=2\nC=3")
			}
			n.expect(0)
		})
	}
}

func TestARemovedNameIsReportedThoughTheFileNeverRests(t *testing.T) {
	simulate(t, func(n *node) {
		n.create("pod", wholeFile, "A=1\nB=2")
		for began := time.Now(); time.Since(began) < maxSettleTime+twoPolls; time.Sleep(1100 * time.Millisecond) {
			n.write("pod", "A=1")
		}
		n.expect(0, "pod outdated")
	})
}

func TestNewValuesAndTheEndOfBeingOutdatedAreReported(t *testing.T) {
	simulate(t, func(n *node) {
		n.create("pod", wholeFile, "A=1")
		for _, step := range []struct {
			file string
			wait time.Duration
			want string
		}{
			{"A=2", twoPolls, "outdated"},
			{"A=3", minGap + twoPolls, "outdated"},
			{"-", twoPolls, "unreadable"},
			{"A=3", minGap, "outdated"},
			{"A=1", twoPolls, "current"},
		} {
			n.write("pod", step.file)
			n.expect(step.wait, "pod "+step.want)
		}
	})
}

func TestALostReportIsOverruledToo(t *testing.T) {
	simulate(t, func(n *node) {
		n.create("pod", wholeFile, "A=1")
		n.with(func() { n.sendErr = errors.New("no answer") })
		for _, file := range []string{"A=2", "A=1"} {
			n.write("pod", file)
			n.expect(time.Minute)
		}
		n.with(func() { n.sendErr = nil })
		n.expect(retryAfter+interval, "pod current")
	})
}

func TestMissedIsRetriedAndRepeated(t *testing.T) {
	simulate(t, func(n *node) {
		n.with(func() { n.sendErr = errors.New("down") })
		unmarked := func(name, key string) Container {
			return Container{ID: name, Name: name, Pod: podview.Ref{UID: name}, Annotations: map[string]string{key: "v/a"}}
		}
		n.Reset([]Container{unmarked("named", spec.Key("named")), unmarked("app", spec.PodKey), unmarked("init", spec.PodKey)})
		if n.expect(5 * time.Minute); n.Count(notice.EnvMissed) != 1 {
			t.Errorf("%d are counted without their Pod", n.Count(notice.EnvMissed))
		}
		n.with(func() {
			n.sendErr, n.pod = nil, &podspec.Pod{InitContainers: []podspec.Container{{Name: "init"}}, Containers: []podspec.Container{{Name: "app"}}}
		})
		n.expectInAnyOrder(retryAfter+interval, "app missed", "named missed")
		n.expectInAnyOrder(repeatAfter, "app missed", "named missed")
	})
}

// 0.3.0 stored no digest of the container's own variables. The texts are those of TestTheStoredFormat.
func TestAContainerOfAnEarlierRelease(t *testing.T) {
	for _, c := range storedFormats() {
		simulate(t, func(n *node) {
			n.write("pod", c.file)
			n.Reset([]Container{{
				ID: "id", Name: "app", Pod: podview.Ref{UID: "pod"}, Volumes: n.volumes("pod"), Digests: spec.Digests{Files: c.files},
				Annotations: map[string]string{spec.Key("app"): c.annotation + "\nonChange: warn"},
			}})
			n.expect(time.Hour, "pod current")
			n.write("pod", c.file+"\nNEW=1")
			n.expect(twoPolls, "pod outdated")
			n.write("pod", c.file+"\nNVIDIA_VISIBLE_DEVICES=all")
			n.expect(twoPolls, "pod unreadable []envfile: Denied")
		})
	}
}

func TestRepeatsAndRetries(t *testing.T) {
	simulate(t, func(n *node) {
		n.create("pod", wholeFile, "A=1")
		n.with(func() { n.sendErr = errors.New("down") })
		n.write("pod", "A=2")
		n.expect(5 * time.Minute)
		n.with(func() { n.sendErr = nil })
		n.expect(retryAfter+interval, "pod outdated")
		n.expect(7 * time.Minute)
		n.expect(2*time.Minute, "pod outdated")

		time.Sleep(time.Second) // No write coincides with a poll.
		for range 9 {           // A file that keeps changing its state gets at most one report of each state per minute.
			n.write("pod", "A=1")
			time.Sleep(2 * interval)
			n.write("pod", "-")
			time.Sleep(2 * interval)
		}
		n.expectInAnyOrder(0, "pod current", "pod current", "pod unreadable", "pod unreadable")
	})
}

func TestAnIdleNodeDoesNothing(t *testing.T) {
	simulate(t, func(n *node) {
		n.Add(Container{Digests: spec.Digests{Files: "v2:later::"}}, true)
		n.expect(time.Hour)
		c := n.create("pod", wholeFile, "A=1")
		n.expect(time.Hour + time.Second)
		n.Remove(c.ID)
		n.write("pod", "A=2")
		n.expect(time.Hour)
		n.with(func() {
			if n.rounds != 1201 || n.reads["pod"] != 2 {
				n.t.Errorf("%d rounds and %d reads; want an hour's rounds, the injection's read and one more", n.rounds, n.reads["pod"])
			}
		})
	})
}

func TestAChangeWhileThePluginIsAway(t *testing.T) {
	simulate(t, func(n *node) {
		var containers []Container
		for _, uid := range []string{"same", "changed", "ended"} {
			containers = append(containers, n.create(uid, composeSource+"\nprecedence: file", "A=${A}1", "A=own"))
		}
		n.Reset(nil)
		n.write("changed", "A=${A}2")
		n.write("ended", "A=2")
		containers = containers[:2]
		n.expect(time.Minute)

		n.with(func() { n.readyErr = errors.New("not synchronized") })
		n.Reset(containers)
		n.expect(time.Minute)
		n.with(func() { n.readyErr = nil })
		n.expectInAnyOrder(twoPolls, "changed outdated", "same current")
		n.Reset(containers) // The runtime restarts.
		n.expect(repeatAfter - time.Minute)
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

func TestAHungPollHoldsUpNoOtherPod(t *testing.T) {
	simulate(t, func(n *node) {
		n.create("hung", wholeFile, "A=1")
		n.with(func() { n.cost["hung"] = time.Hour })
		n.create("honest", wholeFile, "A=1")
		n.write("honest", "A=2")
		n.expect(30*time.Second, "honest outdated")
		n.expect(5*time.Minute, "hung unreadable []envfile: Timeout")
		if n.Hung() != 1 {
			t.Errorf("%d polls are hung", n.Hung())
		}
		n.with(func() { n.cost["hung"] = 0 })
		if time.Sleep(time.Hour); n.Count(notice.EnvUnreadable) != 0 {
			t.Error("the pod is still unreadable")
		}
	})
}
