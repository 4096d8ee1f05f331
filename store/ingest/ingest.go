// Package ingest is the way in for one source's events: pages of its log with their
// cursor, webhooks, and rows from someone's own receiver. It may change in any release.
package ingest

import (
	"context"

	"github.com/catchup/catchup/store/internal/db"
	"github.com/catchup/catchup/store/internal/inbox"
)

// A Source is one account at one provider, as the database has it.
type Source struct {
	db    *db.DB
	inbox *inbox.Inbox
	name  string
}

// New is for package store.
func New(d *db.DB, webhooks *inbox.Inbox, name string) Source { return Source{d, webhooks, name} }

// Lock takes the right to read the source's log, which one run has at a time. If another has it, Lock waits or returns
// store.ErrLocked. The lock dies with its process. Should it be lost sooner, held ends with the cause store.ErrLockLost.
func (s Source) Lock(ctx context.Context, wait bool) (held context.Context, unlock func(), _ error) {
	return s.db.Lock(ctx, "sync", s.name, wait)
}

// Watch returns a channel that gets a value when the source may have new events or changed deliveries,
// until stop is called. This process's commits are told at once, and any other's within a quarter of a second.
func (s Source) Watch() (changed <-chan struct{}, stop func()) { return s.db.Watcher.Subscribe(s.name) }

// A tx is a transaction that writes one source's rows.
type tx struct {
	*db.Tx
	source string
}

func (s Source) write(ctx context.Context, change func(tx)) error {
	return s.db.Write(ctx, s.name, func(t *db.Tx) { change(tx{t, s.name}) })
}
