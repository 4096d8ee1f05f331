// Package lists holds an application's list of IDs, and sums up the events that it lacks.
package lists

import (
	"errors"
	"hash/maphash"
	"iter"
	"slices"

	"github.com/catchup/catchup/schema"
)

const (
	topBits = 16
	// maxDistinct limits a list, which then takes about a gigabyte while it is read.
	maxDistinct = 50_000_000
	// firstCompaction is how many IDs are read before their repeats are first dropped.
	firstCompaction = 1 << 20
)

// ErrTooMany means that a list is past the limit.
var ErrTooMany = errors.New("the list has more than the limit of 50 million different IDs; export a shorter span of time, and give --since")

// IDs is a set that takes nine bytes for each ID, however long. It stores 64-bit hashes, so with a
// million IDs the chance that a lacking event looks present is one in 18 trillion. The seed is random,
// so the next audit would find it. A UUID matches in any letter case.
type IDs struct {
	seed    maphash.Seed
	hashes  []uint64 // sorted
	matched []bool
	// starts indexes hashes by their top bits. A binary search of the whole
	// slice would spend most of its time on cache misses.
	starts [1<<topBits + 1]int
	// Rematched counts the times that Match found an ID which it had found before.
	Rematched int
}

// ReadIDs reads a list to its end, or to its first error.
func ReadIDs(list iter.Seq2[string, error], progress func()) (*IDs, error) {
	return readIDs(list, progress, maxDistinct)
}

func readIDs(list iter.Seq2[string, error], progress func(), limit int) (*IDs, error) {
	s, compactAt := &IDs{seed: maphash.MakeSeed()}, min(firstCompaction, limit)
	for id, err := range list {
		if err != nil {
			return nil, err
		}
		if s.hashes = append(s.hashes, s.hash(id)); len(s.hashes) > compactAt {
			if s.compact(); s.Len() > limit {
				return nil, ErrTooMany
			}
			compactAt = max(compactAt, min(2*s.Len(), limit+limit/8))
		}
		progress()
	}
	if s.compact(); s.Len() > limit {
		return nil, ErrTooMany
	}
	s.matched = make([]bool, len(s.hashes))
	for _, hash := range s.hashes {
		s.starts[hash>>(64-topBits)+1]++
	}
	for top := range 1 << topBits {
		s.starts[top+1] += s.starts[top]
	}
	return s, nil
}

func (s *IDs) hash(id string) uint64 { return maphash.String(s.seed, schema.FoldUUID(id)) }

func (s *IDs) compact() {
	slices.Sort(s.hashes)
	s.hashes = slices.Compact(s.hashes)
}

// Len counts the distinct IDs.
func (s *IDs) Len() int { return len(s.hashes) }

// Match reports whether the set has an ID, and remembers that it was asked for.
func (s *IDs) Match(id string) bool {
	hash := s.hash(id)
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
