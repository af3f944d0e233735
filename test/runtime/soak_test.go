//go:build soak

package runtime_test

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"os"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/nri-envfile/nri-envfile/test/internal/cases"
	"github.com/nri-envfile/nri-envfile/test/internal/node"
)

const (
	soakPods       = 80
	soakContainers = 2000
	controlPods    = 8 // unguarded, to show that the kills do affect containers
	soakLimit      = 25 * time.Minute
)

type tally struct{ right, wrong, notCreated, notStarted atomic.Int64 }

func (c *tally) String() string {
	return fmt.Sprintf("%d ran with their values, %d ran without, %d refused at creation, %d blocked at start",
		c.right.Load(), c.wrong.Load(), c.notCreated.Load(), c.notStarted.Load())
}

// churn runs containers in a pod until enough have run, each with values of its own to check. Like
// the kubelet, it tries again after one that did not start.
func (c *tally) churn(pod *node.Pod, deadline time.Time) error {
	for ran := 0; ran < soakContainers/soakPods; {
		if time.Now().After(deadline) {
			return errors.New("out of time")
		}
		a, b := fmt.Sprint("A=", pod.UID, "-", ran), fmt.Sprint("B=", rand.Uint64())
		pod.Spec.Spec.Containers[0].Args = []string{"expect", a, b}
		if err := os.WriteFile(pod.Path("config/app.env"), []byte(a+"\n"+b), 0o600); err != nil {
			return err
		}
		app, err := pod.Start("app")
		if err == nil {
			ran++
			_, err = app.Wait()
		}
		if err := c.count(err); err != nil {
			return err
		}
		if app == nil {
			time.Sleep(time.Second)
		} else if err := app.Remove(); err != nil {
			return err
		}
	}
	return nil
}

func (c *tally) count(err error) error {
	switch {
	case err == nil:
		c.right.Add(1)
	case errors.As(err, new(*node.ExitError)):
		c.wrong.Add(1)
	case errors.As(err, new(*node.CreateError)):
		c.notCreated.Add(1)
	case errors.As(err, new(*node.StartError)):
		c.notStarted.Add(1)
	default:
		return err
	}
	return nil
}

func TestSoak(t *testing.T) {
	r := newRig(t)
	var guarded, control tally
	pods := map[*node.Pod]*tally{}
	for range soakPods {
		pods[r.bare(t, "config/app.env")] = &guarded
	}
	for range controlPods {
		pods[r.pod(t, cases.Case{Name: "control", Annotation: "config/app.env"}.Pod())] = &control
	}
	var churning sync.WaitGroup
	plugin, deadline := r.plugin(t), time.Now().Add(soakLimit)
	for pod, counts := range pods {
		churning.Go(func() {
			if err := counts.churn(pod, deadline); err != nil {
				t.Error(err)
			}
		})
	}
	done := make(chan struct{})
	go func() { churning.Wait(); close(done) }()
	for kills := 1; ; kills++ {
		select {
		case <-done:
			t.Logf("%d kills\nguarded: %v\nunguarded: %v", kills-1, &guarded, &control)
			if guarded.wrong.Load() != 0 || guarded.right.Load() != soakContainers || control.wrong.Load() == 0 {
				t.Error("want every guarded container right, and some unguarded ones wrong")
			}
			return
		case <-time.After(2*time.Second + rand.N(3*time.Second)):
		}
		plugin.Stop(syscall.SIGKILL)
		if kills%10 == 0 {
			t.Logf("guarded, so far: %v", &guarded)
		}
		plugin = r.plugin(t)
	}
}
