// Package throttle keeps one pod's files from blocking the node. The runtime has one lock for all containers,
// and holds it while the plugin reads. [Read] limits the duration of one call. A [Budget] limits the fraction
// of time that all of a pod's calls take together.
package throttle

import (
	"maps"
	"sync"
	"time"
)

const (
	// A pod may use allowance in one burst, and the fraction podShare of the time in the long run.
	allowance = 400 * time.Millisecond
	podShare  = 0.02
	// A refusal that took no longer than cheap is not remembered, so the next attempt reads the files again.
	cheap = 2 * time.Millisecond
	// trialLimit is the time limit for a container of an overdrawn pod, unless that container has a remembered
	// refusal.
	trialLimit = 10 * time.Millisecond
)

// A Budget adds the time of each read to its pod's debt, which shrinks as time passes. A pod whose debt
// is over the allowance is overdrawn. A pod that is not overdrawn is never limited further.
type Budget struct {
	NodeShare float64 // the fraction of time that all costly pods together may use

	mu       sync.Mutex
	accounts map[string]*account // by pod UID, while they have a debt
	settled  time.Time
}

type account struct {
	debt    time.Duration
	refused map[string]error // the last refusal, by container name, if that read took longer than cheap
}

// Admit returns a read's time limit, which is [Timeout] unless the pod is overdrawn.
//
// If the pod is overdrawn and the container's last read was slow and failed, Admit also returns that refusal.
// The caller must then repeat the refusal without reading, since the kubelet keeps retrying.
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

// settle pays off debts for the time that has passed, and closes the accounts that have no debt left.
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
	share := min(podShare, b.NodeShare/float64(max(costly, 1)))
	paid := time.Duration(float64(now.Sub(b.settled)) * share)
	b.settled = now
	maps.DeleteFunc(b.accounts, func(_ string, pod *account) bool {
		pod.debt -= paid
		return pod.debt <= 0
	})
}
