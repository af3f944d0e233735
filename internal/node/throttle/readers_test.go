package throttle

import (
	"context"
	"fmt"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/nri-envfile/nri-envfile/internal/rules/fault"
)

func TestAbandonedReadersAreCapped(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var r Readers
		release, started := make(chan struct{}), 0
		hang := func(context.Context) (bool, error) {
			started++
			<-release
			return true, nil
		}
		for i := range maxReaders + 5 {
			ctx, cancel := context.WithTimeout(t.Context(), 400*time.Millisecond)
			began := time.Now()
			_, err := Read(ctx, &r, fmt.Sprint(i), Timeout, hang)
			cancel()
			if !fault.Is(err, fault.Timeout) || i < maxReaders && time.Since(began) != 200*time.Millisecond {
				t.Errorf("%v after %v of simulated time; want a timeout at half the deadline", err, time.Since(began))
			}
			if !strings.Contains(err.Error(), "resources.requests.cpu") {
				t.Errorf("%v does not name the CPU request", err)
			}
			synctest.Wait()
		}
		if started != maxReaders {
			t.Errorf("%d readers started", started)
		}
		close(release)
		synctest.Wait()
		if done, err := Read(t.Context(), &r, "0", Timeout, hang); err != nil || !done {
			t.Errorf("after the release: %v", err)
		}
	})
}
