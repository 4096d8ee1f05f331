// Package lists holds an application's list of IDs, and sums up the events that it lacks.
package lists

import (
	"hash/maphash"
	"iter"
	"slices"
)

const topBits = 16

// IDs is a set that takes nine bytes for each, however long they are. It keeps a 64-bit hash, so against a million
// IDs a lacking event passes for one of them once in 18 trillion times. The seed is random, so the next audit would find it.
type IDs struct {
	seed    maphash.Seed
	hashes  []uint64 // sorted
	matched []bool
	// starts has, for each value of a hash's top bits, where those hashes begin. A search of them all would mostly wait for memory.
	starts [1<<topBits + 1]int
	// Rematched counts the times that Match found an ID which it had found before.
	Rematched int
}

// ReadIDs reads a list to its end, or to its first error.
func ReadIDs(list iter.Seq2[string, error], progress func()) (*IDs, error) {
	s := &IDs{seed: maphash.MakeSeed()}
	for id, err := range list {
		if err != nil {
			return nil, err
		}
		s.hashes = append(s.hashes, maphash.String(s.seed, id))
		progress()
	}
	slices.Sort(s.hashes)
	s.hashes = slices.Compact(s.hashes)
	s.matched = make([]bool, len(s.hashes))
	for _, hash := range s.hashes {
		s.starts[hash>>(64-topBits)+1]++
	}
	for top := range 1 << topBits {
		s.starts[top+1] += s.starts[top]
	}
	return s, nil
}

// Len counts the distinct IDs.
func (s *IDs) Len() int { return len(s.hashes) }

// Match reports whether the set has an ID, and remembers that it was asked for.
func (s *IDs) Match(id string) bool {
	hash := maphash.String(s.seed, id)
	top := hash >> (64 - topBits)
	at, found := slices.BinarySearch(s.hashes[s.starts[top]:s.starts[top+1]], hash)
	if !found {
		return false
	}
	if at += s.starts[top]; s.matched[at] {
		s.Rematched++
	}
	s.matched[at] = true
	return true
}

// Unmatched counts the IDs that Match has never found.
func (s *IDs) Unmatched() (count int) {
	for _, matched := range s.matched {
		if !matched {
			count++
		}
	}
	return count
}
