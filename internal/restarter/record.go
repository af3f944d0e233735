package restarter

import (
	"encoding/json"
	"hash/crc32"
	"maps"
	"time"

	core "k8s.io/api/core/v1"

	"github.com/nri-envfile/nri-envfile/internal/rules/fault"
	"github.com/nri-envfile/nri-envfile/internal/rules/notice"
)

const (
	// restartedAt is the annotation of a pod template that kubectl rollout restart sets:
	// https://github.com/kubernetes/kubectl/blob/v0.37.2/pkg/polymorphichelpers/objectrestarter.go
	restartedAt = "kubectl.kubernetes.io/restartedAt"
	// lastRestart is the annotation of the restarter's events that holds a record, in JSON.
	lastRestart = "status.envfile.nri/last-restart"

	// A container that is outdated within atOnce of its start counts as never having been up to date.
	atOnce   = time.Minute
	maxPause = time.Hour
	// maxRepeats is far more than it takes to reach maxPause.
	maxRepeats = 99
	// maxClockSkew is how far in the future a restart may be dated. A later date would delay all restarts until
	// then, so such a record is ignored.
	maxClockSkew = time.Minute
)

// A record is what the restarter must know about a workload's last restart. Each of the restarter's events about
// the workload carries the record. So every instance finds it, even after the restart has been undone in the
// template.
type record struct {
	At time.Time `json:"at"` // in whole seconds
	// Repeats counts the restarts in a row, up to this one, that were needed right after the previous restart.
	Repeats int `json:"repeats,omitempty"`
	// Template is the hash of the template that was restarted. If someone changes the template, Repeats starts again at zero.
	Template int `json:"template,omitempty"`
	// Revision is Argo's hash of the pods that a Rollout was restarted from.
	Revision string `json:"revision,omitempty"`
}

// hashOf returns a hash of a template, ignoring its restartedAt annotation.
func hashOf(template core.PodTemplateSpec) int {
	template.Annotations = maps.Clone(template.Annotations)
	delete(template.Annotations, restartedAt)
	encoded, _ := json.Marshal(template) // This cannot fail, since the template was decoded from JSON.
	return int(crc32.ChecksumIEEE(encoded) % 1e7)
}

// parseRestartedAt returns the record for a value of restartedAt, or the zero record.
func parseRestartedAt(value string) record {
	at, _ := time.Parse(time.RFC3339, value)
	// Version 0.4.0 stores the template's hash and the repeats in the nanoseconds of the time.
	return record{At: at.Truncate(time.Second), Template: at.Nanosecond() / 100, Repeats: at.Nanosecond() % 100}.checked()
}

// recordIn returns the record in an event's annotations, or the zero record.
func recordIn(annotations map[string]string) (r record) {
	if json.Unmarshal([]byte(annotations[lastRestart]), &r) != nil {
		return parseRestartedAt(annotations[restartedAt])
	}
	return r.checked()
}

// checked returns the record with its fields limited to safe values, since a tenant can forge a record.
func (r record) checked() record {
	if time.Until(r.At) > maxClockSkew {
		return record{}
	}
	r.Repeats = min(max(r.Repeats, 0), maxRepeats)
	r.Revision = fault.Clip(r.Revision)
	return r
}

// annotations returns the record as an event carries it. restartedAt is there for a rollback to version 0.4.0.
func (r record) annotations() map[string]string {
	if r.At.IsZero() {
		return nil
	}
	encoded, _ := json.Marshal(r) // This cannot fail for a parsed time or the current time.
	return map[string]string{lastRestart: string(encoded), restartedAt: formatTime(r.At)}
}

// next returns the record for a restart at the present time, and the earliest time at which that restart is
// allowed. r is the previous restart, and started is when the container started.
//
// The new restart is a repeat if the container started soon after the previous one, and then missed its variables
// or was outdated at once. Each repeat after the first doubles the pause.
func (r record) next(template core.PodTemplateSpec, started time.Time, need state, minInterval time.Duration) (_ record, due time.Time) {
	next := record{At: time.Now().UTC().Truncate(time.Second), Template: hashOf(template)}
	if r.Template != next.Template {
		r.Repeats = 0
	}
	pause := minInterval
	followsRestart := started.Sub(r.At) < maxPause
	wasNeverCurrent := need.reason == notice.EnvMissed || need.first.Sub(started) < atOnce
	if followsRestart && wasNeverCurrent {
		next.Repeats = r.Repeats + 1
		for range r.Repeats {
			pause = min(2*pause, max(minInterval, maxPause))
		}
	}
	return next, r.At.Add(pause)
}
