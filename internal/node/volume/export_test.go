package volume

import "time"

const (
	MaxHeld    = maxHeld
	MaxLookups = maxLookups
)

// TrustTimes makes every file seem old, so that Verify has only their times to go by.
func (s *Snapshot) TrustTimes() { s.started = time.Now().Add(time.Hour) }

// HideTimes simulates a coarse clock and reused inode numbers: whatever was done to the files that
// were read, stat shows no difference.
func (s *Snapshot) HideTimes() {
	s.started = time.Time{}
	for _, n := range s.found {
		if !n.loaded || n.dir == nil {
			continue
		}
		if now, err := n.dir.handle.statusAt(n.name); err == nil {
			n.status = now
		}
	}
}
