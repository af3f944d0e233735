package envfile

import (
	"hash/maphash"
	"math/bits"
)

// A table collects variables in order, each name once. It is an open-addressed index because a Go
// map would cost more than the rest of parsing. Its seed is random, so no file can force collisions.
type table struct {
	vars  []Var
	slots []uint32 // 1 + an index into vars, or 0; at most half are in use
	seed  maphash.Seed
}

// newTable makes room for the expected number of names. The table grows if there are more.
func newTable(expected int) table {
	return table{
		vars:  make([]Var, 0, expected),
		slots: make([]uint32, 2<<bits.Len(uint(expected))),
		seed:  maphash.MakeSeed(),
	}
}

// set adds v, or puts it in the place of its namesake and reports true.
func (t *table) set(v Var) (replaced bool) {
	slot := t.slot(v.Name)
	if *slot != 0 {
		t.vars[*slot-1] = v
		return true
	}
	t.vars = append(t.vars, v)
	*slot = uint32(len(t.vars))
	if 2*len(t.vars) > len(t.slots) {
		t.slots = make([]uint32, 2*len(t.slots))
		for i := range t.vars {
			*t.slot(t.vars[i].Name) = uint32(i + 1)
		}
	}
	return false
}

func (t *table) slot(name string) *uint32 {
	mask := uint64(len(t.slots) - 1)
	for i := maphash.String(t.seed, name); ; i++ {
		if slot := &t.slots[i&mask]; *slot == 0 || t.vars[*slot-1].Name == name {
			return slot
		}
	}
}
