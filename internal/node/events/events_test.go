package events

import (
	"context"
	"fmt"
	"strings"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/nri-envfile/nri-envfile/internal/node/podview"
	"github.com/nri-envfile/nri-envfile/internal/rules/notice"
)

func TestACrashLoopDoesNotFlood(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var created atomic.Int64
		r := NewRecorder("node", func(error) {})
		go r.Run(t.Context(), func(ctx context.Context, _, _ string, _ []byte) error { created.Add(1); return ctx.Err() })
		loop := func(pod string, says func(i int) notice.Notice) int64 {
			for i := range 359 { // every 10 s, for just under an hour
				r.Record(podview.Ref{Sandbox: pod}, says(i))
				time.Sleep(10 * time.Second)
			}
			return created.Swap(0)
		}
		same := func(int) notice.Notice { return notice.Missed("app") }
		if first, second := loop("same", same), loop("same", same); first != 17 || second != 12 {
			t.Errorf("one container: %d events in the first hour, and %d in the second", first, second)
		}
		if got := loop("many", func(i int) notice.Notice { return notice.Missed(fmt.Sprint(i)) }); got != 359 {
			t.Errorf("a container each: %d events", got)
		}
		if r.Forget(func(sandbox string) bool { return sandbox != "same" }); len(r.pods) != 1 {
			t.Errorf("%d histories are left", len(r.pods))
		}
	})
}

func TestRecordNeverWaits(t *testing.T) {
	lost := 0
	r := NewRecorder("node", func(error) { lost++ })
	for i := range queueLength + 10 {
		r.Record(podview.Ref{}, notice.Missed(fmt.Sprint(i)))
	}
	if lost != 10 {
		t.Errorf("%d lost", lost)
	}
}

func TestTheEventNamesItsPodAndContainer(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var got string
		r := NewRecorder("node", func(error) {})
		go r.Run(t.Context(), func(_ context.Context, namespace, name string, body []byte) error {
			got = namespace + " " + strings.Replace(string(body), name, "NAME", 1)
			return errQueueFull
		})
		var outcome error
		r.Send(podview.Ref{Sandbox: "sandbox", Namespace: "shop", Name: "web", UID: "uid"}, notice.Notice{Reason: notice.EnvOutdated, ContainerID: "id", Since: time.Unix(0, 0)}, func(err error) { outcome = err })
		synctest.Wait()
		want := `shop {"metadata":{"name":"NAME","annotations":{"status.envfile.nri/container-id":"id"}},` +
			`"involvedObject":{"apiVersion":"v1","kind":"Pod","namespace":"shop","name":"web","uid":"uid"},` +
			`"source":{"component":"nri-envfile","host":"node"},"type":"Warning","reason":"EnvOutdated",`
		if !strings.HasPrefix(got, want) || !strings.Contains(got, `"firstTimestamp":"1970-01-01T00:00:00Z","lastTimestamp":"2000-`) || outcome == nil {
			t.Errorf("got  %s (%v)\nwant %s", got, outcome, want)
		}
	})
}

func TestARepeatedStateKeepsItsName(t *testing.T) {
	r, state := NewRecorder("node", nil), notice.Notice{Reason: notice.EnvOutdated, ContainerID: "id", Since: time.Unix(1, 0)}
	name := r.object(event{Notice: state}).Metadata.Name
	if r.object(event{Notice: state}).Metadata.Name != name {
		t.Error("the repeat has another name")
	}
	later, other, current := state, state, state
	later.Since, other.ContainerID, current.Reason = time.Unix(1, 1), "other", notice.EnvCurrent
	for _, o := range []object{
		r.object(event{Notice: later}), r.object(event{Notice: other}), r.object(event{Notice: current}), NewRecorder("node", nil).object(event{Notice: state}),
	} {
		if o.Metadata.Name == name {
			t.Errorf("%+v would replace the event", o)
		}
	}
}
