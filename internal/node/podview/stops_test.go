package podview

import (
	"cmp"
	"fmt"
	"regexp"
	"strconv"
	"testing"
	"time"

	"sigs.k8s.io/yaml"
)

func TestGraceLeft(t *testing.T) {
	const (
		none       = -1
		deleted    = `deletionTimestamp: API+40, deletionGracePeriodSeconds: 60` // 20 s ago
		app        = `containers: [{name: app}]`
		sidecar    = `initContainers: [{name: init}, {name: side, restartPolicy: Always}]`
		sleep      = `lifecycle: {preStop: {sleep: {seconds: 50}}}`
		appRuns    = `containerStatuses: [{name: app, state: {running: {}}}]`
		appDone    = `containerStatuses: [{name: app, state: {terminated: {exitCode: 0, finishedAt: NODE-10}}}]`
		appFailed  = `containerStatuses: [{name: app, state: {terminated: {exitCode: 1, finishedAt: NODE-10}}}]`
		sideRuns   = `initContainerStatuses: [{name: init, state: {terminated: {exitCode: 0, finishedAt: NODE-99}}}, {name: side, state: {running: {}}}]`
		initFailed = `initContainerStatuses: [{name: init, state: {terminated: {exitCode: 1, finishedAt: NODE-5}}}, {name: side, state: {running: {}}}]`
		bothRun    = `[{name: a, state: {running: {}}}, {name: b, state: {running: {}}}]`
	)
	// The clocks differ, so that each timestamp must be compared with the right one.
	now := map[string]time.Time{"API": time.Unix(1e9, 0), "NODE": time.Unix(2e9, 0)}
	stamp := regexp.MustCompile(`(API|NODE)([-+]\d+)`)
	for _, c := range []struct {
		name, metadata, spec, status string
		uptime, want                 time.Duration // in seconds
	}{
		{"running", "", app, appRuns, 0, none},
		{"deleted", deleted, app, appRuns, 0, 40},
		{"deleted, and its containers have ended", deleted, app, appDone, 0, none},
		{"deleted with less grace than its own", `deletionTimestamp: API+0, deletionGracePeriodSeconds: 5`, app, appRuns, 0, 40},
		{"just overdue", `deletionTimestamp: API-10, deletionGracePeriodSeconds: 60`, app, appRuns, 0, 0},
		{"long overdue", `deletionTimestamp: API-20, deletionGracePeriodSeconds: 60`, app, appRuns, 0, none},
		{"overdue, but repeated after the runtime's restart", `deletionTimestamp: API-20, deletionGracePeriodSeconds: 60`, app, appRuns, 47, 13},

		{"in a sleep hook", deleted, `containers: [{name: app, ` + sleep + `}]`, appRuns, 0, none},
		{"in a sleep hook across the runtime's restart", deleted, `containers: [{name: app, ` + sleep + `}]`, appRuns, 10, none},
		{"at the end of a sleep hook", `deletionTimestamp: API+12, deletionGracePeriodSeconds: 60`, `containers: [{name: app, ` + sleep + `}]`, appRuns, 0, 12},
		{"perhaps in another hook", deleted, `containers: [{name: app, lifecycle: {preStop: {exec: {}}}}]`, appRuns, 0, 40},
		{"one of two sleeps", deleted, `containers: [{name: a, ` + sleep + `}, {name: b}]`, `containerStatuses: ` + bothRun, 0, 40},
		{"the one without a hook has ended", deleted, `containers: [{name: app, ` + sleep + `}, {name: b}]`, appRuns, 0, none},
		{"a sidecar waits for the app's sleep", deleted, sidecar + `, containers: [{name: app, ` + sleep + `}]`, sideRuns + "," + appRuns, 0, none},
		{"a sidecar waits for a later one's sleep", deleted, app + `, initContainers: [{name: a}, {name: b, ` + sleep + `}]`, `initContainerStatuses: ` + bothRun, 0, none},
		{"but not for an earlier one's", deleted, app + `, initContainers: [{name: a, ` + sleep + `}, {name: b}]`, `initContainerStatuses: ` + bothRun, 0, 40},
		{
			"an ephemeral container waits for nothing", deleted, `containers: [{name: app, ` + sleep + `}], ephemeralContainers: [{name: a}]`,
			appRuns + `, ephemeralContainerStatuses: ` + bothRun, 0, 40,
		},

		{"the app is done", "", `restartPolicy: OnFailure,` + app + "," + sidecar, appDone + "," + sideRuns, 0, 35},
		{"the app has failed for good", "", `restartPolicy: Never,` + app + "," + sidecar, appFailed + "," + sideRuns, 0, 35},
		{"the app has failed and restarts", "", `restartPolicy: OnFailure,` + app + "," + sidecar, appFailed + "," + sideRuns, 0, none},
		{"the app always restarts", "", `restartPolicy: Always,` + app + "," + sidecar, appDone + "," + sideRuns, 0, none},
		{"the app's own policy wins", "", `restartPolicy: Always, containers: [{name: app, restartPolicy: Never}],` + sidecar, appDone + "," + sideRuns, 0, 35},
		{"another app is yet to start", "", `restartPolicy: Never, containers: [{name: app}, {name: b}],` + sidecar, appDone + "," + sideRuns, 0, none},
		{"an init container is done", "", `restartPolicy: Never,` + app + "," + sidecar, appRuns + "," + sideRuns, 0, none},
		{"an init container has failed for good", "", `restartPolicy: Never,` + app + "," + sidecar, initFailed, 0, 40},
		{"an init container has failed and restarts", "", `restartPolicy: OnFailure,` + app + "," + sidecar, initFailed, 0, none},

		{"before its deadline", "", `activeDeadlineSeconds: 100,` + app, `startTime: NODE-90,` + appRuns, 0, none},
		{"at its deadline", "", `activeDeadlineSeconds: 100,` + app, `startTime: NODE-99,` + appRuns, 0, 46},
		{"past its deadline", "", `activeDeadlineSeconds: 100,` + app, `startTime: NODE-130,` + appRuns, 0, 15},
		{"past its deadline, and deleted later", deleted, `activeDeadlineSeconds: 100,` + app, `startTime: NODE-130,` + appRuns, 0, 30},
		{"deleted before its deadline", deleted, `activeDeadlineSeconds: 100,` + app, `startTime: NODE-30,` + appRuns, 0, 40},
		{"a grace period that overflows a Duration", `deletionTimestamp: API+0, deletionGracePeriodSeconds: 0`, `terminationGracePeriodSeconds: 9223372036854775807,` + app, appRuns, 0, 1<<31 - 1},
	} {
		// A case's own grace period comes later, and so wins.
		text := fmt.Sprintf(`{metadata: {%s}, spec: {terminationGracePeriodSeconds: 45, %s}, status: {%s}}`, c.metadata, c.spec, c.status)
		object, err := yaml.YAMLToJSON([]byte(stamp.ReplaceAllStringFunc(text, func(relative string) string {
			parts := stamp.FindStringSubmatch(relative)
			seconds, _ := strconv.Atoi(parts[2])
			return strconv.Quote(now[parts[1]].Add(time.Duration(seconds) * time.Second).Format(time.RFC3339))
		})))
		p, decodeErr := decode[stoppingPod](object)
		if err != nil || decodeErr != nil {
			t.Fatalf("%s: %v, %v", c.name, err, decodeErr)
		}
		stop, stopping := p.stop(now["API"], now["NODE"], cmp.Or(c.uptime, 1e6)*time.Second)
		if stopping != (c.want != none) || stopping && stop.Left != c.want*time.Second {
			t.Errorf("%s: got %v, %t; want %d", c.name, stop.Left, stopping, c.want)
		}
	}
}

func TestFindStopGoesByTheAPIServersClock(t *testing.T) {
	c, api := newCache(t)
	api.Skew(-3 * time.Hour)
	api.PutStopping("over", -time.Hour)
	if stops, err := c.client.FindStops(t.Context(), 24*time.Hour); stops != nil || err != nil {
		t.Errorf("got %v, %v", stops, err)
	}
	api.PutStopping("long", time.Hour)
	if stops, err := c.client.FindStops(t.Context(), 24*time.Hour); err != nil || len(stops) != 1 || stops[0].Pod != "default/long" || stops[0].Left.Round(time.Hour) != time.Hour {
		t.Errorf("got %v, %v", stops, err)
	}
}

func TestTheElapsedTimeAndTheTemplateOfAStop(t *testing.T) {
	now := time.Now().Truncate(time.Second)
	stopOf := func(name, namespace, image string, grace int) Stop {
		p, err := decode[stoppingPod](fmt.Appendf(nil, `{"metadata": {"name": %q, "namespace": %q, "deletionTimestamp": %q, "deletionGracePeriodSeconds": %d},
			"spec": {"containers": [{"name": "app", "image": %q, "lifecycle": {"preStop": {"sleep": {"seconds": 5}}}}]},
			"status": {"containerStatuses": [{"name": "app", "state": {"running": {}}}]}}`,
			name, namespace, now.Add(time.Duration(grace-12)*time.Second).Format(time.RFC3339), grace, image))
		stop, stopping := p.stop(now, now, time.Hour)
		if err != nil || !stopping || stop.Elapsed != 7*time.Second {
			t.Fatalf("deleted 12 s ago, with a sleep of 5 s: got %+v, %v", stop, err)
		}
		return stop
	}
	first := stopOf("a", "shop", "web", 60).Template
	for i, other := range []Stop{stopOf("b", "shop", "web", 60), stopOf("a", "bank", "web", 60), stopOf("a", "shop", "db", 60), stopOf("a", "shop", "web", 3600)} {
		if (other.Template == first) != (i == 0) {
			t.Errorf("pod %d: only the first has the same template", i)
		}
	}
}
