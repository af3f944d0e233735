package throttle

import (
	"errors"
	"fmt"
	"testing"
	"testing/synctest"
	"time"
)

// A tenant is a pod under a simulated kubelet, which tries each container that has not started every 12 s.
type tenant struct {
	uid     string
	cost    time.Duration // of each container's read
	broken  bool
	pending []string
	reads   map[string]int
}

func newTenant(uid string, containers int, cost time.Duration, broken bool) *tenant {
	p := &tenant{uid: uid, cost: cost, broken: broken, reads: map[string]int{}}
	for i := range containers {
		p.pending = append(p.pending, fmt.Sprint(i))
	}
	return p
}

// simulate runs the pods for so long in simulated time, and returns their share of the lock.
func simulate(b *Budget, duration time.Duration, pods ...*tenant) float64 {
	began, held := time.Now(), time.Duration(0)
	for time.Since(began) < duration {
		for _, p := range pods {
			held += p.sync(b)
		}
		time.Sleep(12 * time.Second)
	}
	return float64(held) / float64(time.Since(began))
}

func (p *tenant) sync(b *Budget) (held time.Duration) {
	var failed []string
	for _, container := range p.pending {
		time.Sleep(time.Millisecond) // the runtime's own work
		limit, err := b.Admit(p.uid, container)
		if err == nil {
			took := min(p.cost, limit)
			if took == p.cost {
				p.reads[container]++
			}
			if took < p.cost || p.broken {
				err = errors.New("refused")
			}
			time.Sleep(took)
			held += took
			b.Charge(p.uid, container, took, err)
		}
		if err != nil {
			failed = append(failed, container)
		}
	}
	p.pending = failed
	return held
}

func TestSharesOfTheLock(t *testing.T) {
	for _, cost := range []time.Duration{5 * time.Millisecond, 30 * time.Millisecond, 100 * time.Millisecond, Timeout} {
		for count, most := range map[int]float64{1: 0.05, 5: 0.15, 20: 0.15} {
			synctest.Test(t, func(t *testing.T) {
				b := Budget{NodeShare: 0.07}
				var hogs []*tenant
				for i := range count {
					hogs = append(hogs, newTenant(fmt.Sprint(i), 20, cost, true))
				}
				if share := simulate(&b, time.Duration(max(2, count))*time.Minute, hogs...); share > most {
					t.Errorf("%d pods with reads of %v hold the lock for %.3f of the time", count, cost, share)
				}
				honest := newTenant("honest", 6, 20*time.Millisecond, false)
				if honest.sync(&b); len(honest.pending) > 0 {
					t.Errorf("beside %d pods with reads of %v, an honest one waits", count, cost)
				}
			})
		}
	}
}

func TestCheapCallsAreNeverHeldBack(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		b := Budget{NodeShare: 0.07}
		hog, late := newTenant("pod", 20, Timeout, true), newTenant("pod", 0, cheap, true)
		late.pending = []string{"late"}
		for range 10 {
			simulate(&b, time.Second, hog, late)
		}
		if late.reads["late"] != 10 {
			t.Errorf("%d reads in 10 tries", late.reads["late"])
		}
	})
}

func TestAMendedFileIsNoticedWithinAMinute(t *testing.T) {
	for containers, cost := range map[int]time.Duration{1: Timeout, 20: 30 * time.Millisecond} {
		synctest.Test(t, func(t *testing.T) {
			b := Budget{NodeShare: 0.07}
			pod := newTenant("pod", containers, cost, true)
			simulate(&b, time.Hour, pod)
			pod.broken = false
			if simulate(&b, time.Minute, pod); len(pod.pending) > 0 {
				t.Errorf("with reads of %v, containers %v still wait", cost, pod.pending)
			}
			time.Sleep(time.Minute)
			if b.settle(); len(b.accounts) > 0 {
				t.Error("the pod is not forgotten")
			}
		})
	}
}
