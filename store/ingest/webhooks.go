package ingest

import (
	"context"
	"time"

	"github.com/catchup/catchup/schema"
	"github.com/catchup/catchup/store/internal/db"
	"github.com/catchup/catchup/store/internal/inbox"
)

// Receive stores the events of one webhook in one transaction, and quarantines those that have a defect. It returns
// how many were new. With a nil error they are on disk. If ctx ends first, they may or may not get there.
func (s Source) Receive(ctx context.Context, entries []schema.Entry) (added int, _ error) {
	webhook := &inbox.Webhook{Source: s.name, Entries: entries}
	if err := s.inbox.Receive(ctx, s.db.Engine.Scope(s.name), webhook); err != nil && ctx.Err() != nil {
		return 0, s.db.Explain(ctx.Err())
	} else if err != nil {
		return 0, err
	}
	return webhook.New, nil
}

// NewInbox returns the inbox that all sources of a database share.
func NewInbox(d *db.DB) *inbox.Inbox {
	return inbox.New(func(ctx context.Context, scope string, take func() ([]*inbox.Webhook, error)) error {
		return d.Write(ctx, scope, func(t *db.Tx) {
			group, err := take()
			t.Fail(err)
			bySource := map[string][]*inbox.Webhook{}
			for _, webhook := range group {
				bySource[webhook.Source] = append(bySource[webhook.Source], webhook)
			}
			for source, webhooks := range bySource {
				tx{t, source}.storeWebhooks(webhooks)
			}
		})
	})
}

func (t tx) storeWebhooks(webhooks []*inbox.Webhook) {
	var sound []*schema.Entry
	var cameIn []*inbox.Webhook
	for _, webhook := range webhooks {
		webhook.New = 0
		for i := range webhook.Entries {
			if entry := &webhook.Entries[i]; entry.Defect == "" {
				sound, cameIn = append(sound, entry), append(cameIn, webhook)
			} else {
				t.quarantine(entry)
			}
		}
	}
	for i, isNew := range t.insert(db.FromWebhook, sound) {
		if isNew {
			cameIn[i].New++
		}
	}
	t.Exec(`DELETE FROM refusals WHERE source = $1`, t.source)
}

// RecordRefusals notes that the source's webhooks have been refused since a time, with none accepted.
func (s Source) RecordRefusals(ctx context.Context, since time.Time, cause string) error {
	return s.write(ctx, func(t tx) {
		t.Exec(`INSERT INTO refusals (source, since, cause) VALUES ($1, $2, $3) ON CONFLICT (source) DO UPDATE SET cause = $3`, s.name, db.Stamp(since), cause)
	})
}
