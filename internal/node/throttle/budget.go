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
	// In the long run one pod may hold the lock for podShare of the time, and all overdrawn pods
	// together for nodeShare.
	podShare, nodeShare = 0.02, 0.07
	// A pod is overdrawn when its debt is over allowance.
	allowance = 400 * time.Millisecond
	// A refusal that took no longer than cheap is never repeated from memory.
	cheap = 2 * time.Millisecond
	// trialLimit is the time limit, in an overdrawn pod, of a container that is not known to be costly.
	trialLimit = 10 * time.Millisecond
	// A container loses its turn if the kubelet has not tried it for turnExpiry. It tries every 12 s or so.
	turnExpiry = 30 * time.Second
)

// A Budget keeps a pod from hogging the lock with calls that are slow, and that the kubelet repeats.
// The time of each call is added to its pod's debt, and the debt shrinks as time passes. While a pod
// is overdrawn, a container that was slow to refuse gets the same refusal again, without a read.
// Other pods are never held back. The zero value is ready for use.
type Budget struct {
	mu       sync.Mutex
	accounts map[string]*account // by pod UID, while they have a debt
	settled  time.Time
}

type account struct {
	debt    time.Duration
	refused map[string]*refusal // by container name: those whose last call was costly, and failed
}

type refusal struct {
	err         error
	read, asked time.Time
}

// Admit returns a call's time limit, or the container's last refusal if it must not read now.
func (b *Budget) Admit(podUID, container string) (limit time.Duration, lastRefusal error) {
	b.mu.Lock()
	defer b.mu.Unlock()
	now := b.settle()
	pod := b.accounts[podUID]
	if pod == nil {
		return Timeout, nil
	}
	last := pod.refused[container]
	if last == nil && pod.overdrawn() {
		return trialLimit, nil
	}
	if last != nil && (pod.overdrawn() || pod.hasEarlierTurn(last, now)) {
		last.asked = now
		return 0, last.err
	}
	return Timeout, nil
}

// Charge records a call that Admit let through.
func (b *Budget) Charge(podUID, container string, took time.Duration, err error) {
	b.mu.Lock()
	defer b.mu.Unlock()
	now := b.settle()
	pod := b.accounts[podUID]
	if pod == nil {
		pod = &account{refused: map[string]*refusal{}}
		b.accounts[podUID] = pod
	}
	pod.debt += took
	_, wasCostly := pod.refused[container]
	delete(pod.refused, container)
	if err != nil && took > cheap && (pod.overdrawn() || wasCostly) {
		pod.refused[container] = &refusal{err: err, read: now, asked: now}
	}
}

// settle pays off debts for the time that has passed, and closes the accounts that have none.
func (b *Budget) settle() (now time.Time) {
	if b.accounts == nil {
		b.accounts = map[string]*account{}
	}
	overdrawn := 0
	for _, pod := range b.accounts {
		if pod.overdrawn() || len(pod.refused) > 0 {
			overdrawn++
		}
	}
	now = time.Now()
	paid := time.Duration(float64(now.Sub(b.settled)) * min(podShare, nodeShare/float64(max(overdrawn, 1))))
	b.settled = now
	maps.DeleteFunc(b.accounts, func(_ string, pod *account) bool {
		pod.debt -= paid
		return pod.debt <= 0
	})
	return now
}

func (a *account) overdrawn() bool { return a.debt > allowance }

// hasEarlierTurn reports another container that has waited longer for a read. The kubelet asks in the
// same order each time, so without turns the first containers would take every one.
func (a *account) hasEarlierTurn(own *refusal, now time.Time) bool {
	for _, other := range a.refused {
		if other.read.Before(own.read) && now.Sub(other.asked) < turnExpiry {
			return true
		}
	}
	return false
}
