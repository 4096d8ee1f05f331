package store

import (
	"context"
	"errors"
	"slices"
	"sync"
	"time"

	"github.com/catchup/catchup/schema"
)

// faultMemory is how long a webhook that couldn't be stored makes [Store.Probe] fail.
const faultMemory = 10 * time.Second

// The inbox gathers the webhooks that come during one commit into the next, so
// that they share its flush. There is no timer: a lone webhook waits for nothing.
type inbox struct {
	mu       sync.Mutex
	waiting  []*arrival
	flushing bool
	fault    error
	faultAt  time.Time
}

type arrival struct {
	source string
	entry  schema.Entry
	isNew  bool
	done   chan error
}

// Receive stores the event of a webhook, and reports whether it was new. With a
// nil error the event is on disk. If ctx ends first, it may or may not get there.
func (s *Store) Receive(ctx context.Context, source string, event schema.Event) (isNew bool, _ error) {
	a := &arrival{source: source, entry: schema.Entry{Event: event}, done: make(chan error, 1)}
	if s.inbox.add(a) {
		go s.flushInbox()
	}
	select {
	case err := <-a.done:
		return a.isNew && err == nil, err
	case <-ctx.Done():
		s.inbox.withdraw(a)
		return false, s.fault(ctx.Err())
	}
}

func (s *Store) flushInbox() {
	for s.inbox.keepFlushing() {
		// Waiting in spells lets the loop end soon after its last sender has given up.
		ctx, cancel := context.WithTimeout(context.Background(), time.Second)
		var group []*arrival
		began := false
		err := s.write(ctx, func(t *tx) error {
			group, began = append(group, s.inbox.take()...), true
			return t.receive(group)
		})
		cancel()
		if !began && errors.Is(err, context.DeadlineExceeded) {
			continue
		} else if !began {
			group = s.inbox.take()
		}
		s.inbox.answer(group, err)
	}
}

func (t *tx) receive(group []*arrival) error {
	bySource := map[string][]*arrival{}
	for _, a := range group {
		bySource[a.source] = append(bySource[a.source], a)
	}
	for source, arrivals := range bySource {
		entries := make([]*schema.Entry, len(arrivals))
		for i, a := range arrivals {
			entries[i] = &a.entry
		}
		isNew, err := t.insert(source, fromWebhook, entries)
		if err != nil {
			return err
		}
		for i, a := range arrivals {
			a.isNew = isNew[i]
		}
	}
	return nil
}

// Probe reports whether the database can be written, by writing to it. A small
// write may still fit on a disk too full for an event, so a recent failure counts too.
func (s *Store) Probe(ctx context.Context) error {
	if err := s.inbox.recentFault(); err != nil {
		return err
	}
	return s.write(ctx, func(t *tx) error {
		return t.exec(`INSERT INTO heartbeat (one, at) VALUES (1, $1) ON CONFLICT (one) DO UPDATE SET at = $1`, stamp(t.now))
	})
}

// add queues an arrival, and reports whether the caller must start the flushing.
func (b *inbox) add(a *arrival) (first bool) {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.waiting = append(b.waiting, a)
	first, b.flushing = !b.flushing, true
	return first
}

func (b *inbox) withdraw(a *arrival) {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.waiting = slices.DeleteFunc(b.waiting, func(other *arrival) bool { return other == a })
}

func (b *inbox) keepFlushing() bool {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.flushing = len(b.waiting) > 0
	return b.flushing
}

func (b *inbox) take() (group []*arrival) {
	b.mu.Lock()
	defer b.mu.Unlock()
	group, b.waiting = b.waiting, nil
	return group
}

func (b *inbox) answer(group []*arrival, err error) {
	b.mu.Lock()
	b.fault, b.faultAt = err, time.Now()
	b.mu.Unlock()
	for _, a := range group {
		a.done <- err
	}
}

func (b *inbox) recentFault() error {
	b.mu.Lock()
	defer b.mu.Unlock()
	if time.Since(b.faultAt) > faultMemory {
		return nil
	}
	return b.fault
}
