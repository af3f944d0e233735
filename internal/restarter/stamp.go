package restarter

import (
	"encoding/json"
	"hash/crc32"
	"maps"
	"time"

	core "k8s.io/api/core/v1"

	"github.com/nri-envfile/nri-envfile/internal/rules/notice"
)

const (
	// restartedAt is the annotation of a pod template that kubectl rollout restart sets:
	// https://github.com/kubernetes/kubectl/blob/v0.37.2/pkg/polymorphichelpers/objectrestarter.go
	restartedAt = "kubectl.kubernetes.io/restartedAt"

	// atOnce is how soon after its start a container must be outdated, to count as never having been up to date.
	atOnce   = time.Minute
	maxPause = time.Hour
	// maxRepeats fits the last two digits of a stamp.
	maxRepeats = 99
	// maxClockSkew is how far in the future a restart may be dated. A later date would put off all
	// restarts until then, so it is ignored.
	maxClockSkew = time.Minute
)

// A stamp is the value of restartedAt.
//
// It is a time in whole seconds. If there are repeats, its fraction has seven digits of a hash of the
// rest of the template, and two that count them. The count is thus written with the restart itself,
// where every instance of the restarter finds it, and it ends when someone else changes the template.
type stamp struct {
	at time.Time
	// repeats is how many restarts in a row, up to this one, were needed at once after the one before.
	repeats int
}

func hashOf(template core.PodTemplateSpec) int {
	template.Annotations = maps.Clone(template.Annotations)
	delete(template.Annotations, restartedAt)
	encoded, _ := json.Marshal(template) // It was decoded from JSON.
	return int(crc32.ChecksumIEEE(encoded)%1e7) * (maxRepeats + 1)
}

// parseStamp returns the zero stamp for a workload that has never been restarted.
func parseStamp(value string, template core.PodTemplateSpec) stamp {
	at, err := time.Parse(time.RFC3339, value)
	if err != nil || time.Until(at) > maxClockSkew {
		return stamp{}
	}
	s := stamp{at.Truncate(time.Second), at.Nanosecond() - hashOf(template)}
	if s.repeats < 0 || s.repeats > maxRepeats {
		s.repeats = 0
	}
	return s
}

func (s stamp) format(template core.PodTemplateSpec) string {
	at := s.at.UTC().Truncate(time.Second)
	if s.repeats > 0 {
		at = at.Add(time.Duration(hashOf(template) + min(s.repeats, maxRepeats)))
	}
	return at.Format(time.RFC3339Nano)
}

// next returns the stamp of a restart now, for a container that started then, and when it is due.
//
// It is a repeat if the container started in the wake of this restart, and was missed or was outdated
// at once. Each repeat after the first doubles the pause.
func (s stamp) next(started time.Time, need state, least time.Duration) (_ stamp, due time.Time) {
	next, pause := stamp{at: time.Now()}, least
	if started.Sub(s.at) < maxPause && (need.reason == notice.EnvMissed || need.first.Sub(started) < atOnce) {
		next.repeats = s.repeats + 1
		for range s.repeats {
			pause = min(2*pause, max(least, maxPause))
		}
	}
	return next, s.at.Add(pause)
}
