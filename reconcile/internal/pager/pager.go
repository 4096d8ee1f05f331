// Package pager fetches a log's pages within its limits, notices a log that
// makes no progress, and queues the pages that are fetched ahead of their commit.
package pager

import (
	"cmp"
	"context"
	"errors"
	"iter"
	"sync/atomic"

	"github.com/catchup/catchup/schema"
)

const (
	// LargePage is the size, in bytes, from which a page takes much memory.
	LargePage = 16 << 20
	// comfortablePage is the size that the limit is lowered to, once the entries have turned out to be large.
	comfortablePage = 4 << 20
)

// A Log is the part of a provider's event log that paging needs.
type Log interface {
	Page(ctx context.Context, after string, limit int) (schema.Page, error)
	Traits() schema.Traits
}

// A Pager asks for pages, and changes the limit where the usual one can't get past some entry.
// It is for one goroutine.
type Pager struct {
	log                 Log
	wanted, limit, most int
	// fitting is how many entries like the latest make a comfortable page. Siblings share it.
	fitting *atomic.Int64
}

// New returns a Pager that asks for limit entries at a time. Zero means the log's maximum.
func New(log Log, limit int) *Pager {
	most := log.Traits().MaxLimit
	limit = cmp.Or(limit, most)
	p := &Pager{log: log, wanted: limit, limit: limit, most: most, fitting: new(atomic.Int64)}
	p.fitting.Store(int64(limit))
	return p
}

// Sibling returns a Pager for another goroutine. What either learns of the entries' size holds for both.
func (p *Pager) Sibling() *Pager {
	return &Pager{log: p.log, wanted: p.wanted, limit: p.wanted, most: p.most, fitting: p.fitting}
}

// After returns the page that follows the entry with this ID, or the oldest page if id is empty.
func (p *Pager) After(ctx context.Context, id string) (schema.Page, error) {
	p.limit = min(p.limit, int(p.fitting.Load()))
	page, err := p.shrinkToFit(ctx, id)
	if end := page.End(); err == nil && !page.Last && (end == "" || end == id) && p.limit < p.most {
		// This page has no ID to continue from, but a longer one may.
		p.limit = p.most
		page, err = p.shrinkToFit(ctx, id)
	}
	if entries := int64(len(page.Entries)); entries > 0 {
		p.fitting.Store(min(max(entries*comfortablePage/int64(max(page.Size, 1)), 1), int64(p.wanted)))
	}
	p.limit = min(2*p.limit, p.wanted)
	return page, err
}

// Follow yields a page that follows a position, and then each later one, until the caller stops or it yields an error.
// It is the one way of paging, for a sync and for verify. Where the log ends is for the caller to say.
func (p *Pager) Follow(ctx context.Context, after string, page schema.Page) iter.Seq2[schema.Page, error] {
	return func(yield func(schema.Page, error) bool) {
		for progress := (progressCheck{at: after}); yield(page, nil); {
			err := progress.advance(page.End())
			if page = (schema.Page{}); err == nil { // a large page must not stay in memory beside the next
				page, err = p.After(ctx, progress.at)
			}
			if err != nil {
				yield(schema.Page{}, err)
				return
			}
		}
	}
}

func (p *Pager) shrinkToFit(ctx context.Context, id string) (schema.Page, error) {
	for {
		page, err := p.log.Page(ctx, id, p.limit)
		if !errors.Is(err, schema.ErrPageTooLarge) || p.limit == 1 {
			return page, err
		}
		p.limit /= 2
	}
}
