// Package throttle keeps one pod's files from holding up the node. The runtime has one lock for all
// containers, and holds it while the plugin reads. [Read] limits the time of one call, and a [Budget]
// limits the share of the time that a pod's calls take together.
package throttle

import (
	"maps"
	"sync"
	"time"
)

const (
	// A pod may use allowance at once, and podShare of the time in the long run.
	allowance, podShare = 400 * time.Millisecond, 0.02
	// A refusal that took no longer than cheap is never repeated from memory.
	cheap = 2 * time.Millisecond
	// trialLimit is the time limit, in an overdrawn pod, of a container that is not known to be costly.
	trialLimit = 10 * time.Millisecond
)

// A Budget adds the time of each read to its pod's debt, which shrinks as time passes. A pod whose debt
// is over the allowance is overdrawn. Other pods are never held back.
type Budget struct {
	NodeShare float64 // of the time, for all costly pods together

	mu       sync.Mutex
	accounts map[string]*account // by pod UID, while they have a debt
	settled  time.Time
}

type account struct {
	debt    time.Duration
	refused map[string]error // by container name: those whose last read was costly, and failed
}

// Admit returns a read's time limit, which is [Timeout] unless the pod is overdrawn. Then a container
// that was slow to refuse must get its last refusal again, since the kubelet keeps asking.
func (b *Budget) Admit(podUID, container string) (limit time.Duration, lastRefusal error) {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.settle()
	if pod := b.accounts[podUID]; pod != nil && pod.debt > allowance {
		return trialLimit, pod.refused[container]
	}
	return Timeout, nil
}

// Charge records a read that Admit let through.
func (b *Budget) Charge(podUID, container string, took time.Duration, refusal error) {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.settle()
	pod := b.accounts[podUID]
	if pod == nil {
		pod = &account{refused: map[string]error{}}
		b.accounts[podUID] = pod
	}
	pod.debt += took
	delete(pod.refused, container)
	if refusal != nil && took > cheap {
		pod.refused[container] = refusal
	}
}

// settle pays off debts for the time that has passed, and closes the accounts that have none.
func (b *Budget) settle() {
	if b.accounts == nil {
		b.accounts = map[string]*account{}
	}
	costly := 0
	for _, pod := range b.accounts {
		if pod.debt > trialLimit {
			costly++
		}
	}
	now := time.Now()
	paid := time.Duration(float64(now.Sub(b.settled)) * min(podShare, b.NodeShare/float64(max(costly, 1))))
	b.settled = now
	maps.DeleteFunc(b.accounts, func(_ string, pod *account) bool {
		pod.debt -= paid
		return pod.debt <= 0
	})
}
