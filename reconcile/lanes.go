package reconcile

import (
	"container/heap"
	"slices"

	"github.com/catchup/catchup/store"
)

// lanes hold the events that wait to be sent, in one lane for each subject.
// Taking and releasing cost the same however long a lane is.
type lanes struct {
	bySubject map[laneKey]*lane
	ready     readyLanes
}

// An event with no subject has a lane to itself.
type laneKey struct {
	subject string
	seq     int64
}

type lane struct {
	waiting []*store.Owed // oldest first
	busy    bool
	index   int // in the heap, or -1
}

func keyOf(o *store.Owed) laneKey {
	if o.Subject == "" {
		return laneKey{seq: o.Seq}
	}
	return laneKey{subject: o.Subject}
}

func (l *lanes) hasReady() bool { return len(l.ready) > 0 }

func (l *lanes) isEmpty() bool { return len(l.bySubject) == 0 }

func (l *lanes) add(o *store.Owed) {
	key := keyOf(o)
	if l.bySubject[key] == nil {
		l.bySubject[key] = &lane{index: -1}
	}
	own := l.bySubject[key]
	at, _ := slices.BinarySearchFunc(own.waiting, o, func(a, b *store.Owed) int { return a.Compare(b.Place) })
	own.waiting = slices.Insert(own.waiting, at, o)
	l.update(key, own)
}

// takeOldest returns the oldest event whose subject is free. That subject is busy until release.
func (l *lanes) takeOldest() *store.Owed { return l.take(l.ready[0], 0) }

// takeProbe is takeOldest for finding out if the application is back. It prefers
// an untried event, by turns the newest and the oldest, in case the fault was the others'.
func (l *lanes) takeProbe(newest bool) *store.Owed {
	best, bestAt := l.ready[0], -1
	for _, candidate := range l.ready {
		at := slices.IndexFunc(candidate.waiting, func(o *store.Owed) bool { return !o.IsRetry })
		if at >= 0 && (bestAt < 0 || (candidate.waiting[at].Compare(best.waiting[bestAt].Place) > 0) == newest) {
			best, bestAt = candidate, at
		}
	}
	return l.take(best, max(bestAt, 0))
}

func (l *lanes) take(own *lane, at int) *store.Owed {
	o := own.waiting[at]
	copy(own.waiting[1:], own.waiting[:at])
	own.waiting[0] = nil
	own.waiting, own.busy = own.waiting[1:], true
	l.update(keyOf(o), own)
	return o
}

func (l *lanes) release(o *store.Owed) {
	key := keyOf(o)
	own := l.bySubject[key]
	own.busy = false
	l.update(key, own)
}

// drop removes the waiting events for which unwanted is true.
func (l *lanes) drop(unwanted func(*store.Owed) bool) {
	for key, own := range l.bySubject {
		own.waiting = slices.DeleteFunc(own.waiting, unwanted)
		l.update(key, own)
	}
}

// update puts a lane that changed where it now belongs.
func (l *lanes) update(key laneKey, own *lane) {
	switch isReady := !own.busy && len(own.waiting) > 0; {
	case isReady && own.index < 0:
		heap.Push(&l.ready, own)
	case isReady:
		heap.Fix(&l.ready, own.index)
	case own.index >= 0:
		heap.Remove(&l.ready, own.index)
	}
	if !own.busy && len(own.waiting) == 0 {
		delete(l.bySubject, key)
	}
}

// readyLanes is a heap of the lanes that are free and not empty, with the oldest first event on top.
type readyLanes []*lane

func (r readyLanes) Len() int { return len(r) }

func (r readyLanes) Less(i, j int) bool { return r[i].waiting[0].Compare(r[j].waiting[0].Place) < 0 }

func (r readyLanes) Swap(i, j int) {
	r[i], r[j] = r[j], r[i]
	r[i].index, r[j].index = i, j
}

func (r *readyLanes) Push(x any) {
	x.(*lane).index = len(*r)
	*r = append(*r, x.(*lane))
}

func (r *readyLanes) Pop() any {
	last := (*r)[len(*r)-1]
	*r, last.index = (*r)[:len(*r)-1], -1
	return last
}
