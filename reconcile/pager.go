package reconcile

import (
	"cmp"
	"context"
	"errors"
	"fmt"

	"github.com/catchup/catchup/schema"
)

var errNoProgress = errors.New("the log makes no progress, perhaps behind a proxy that drops the query")

// smallPage is the size, in bytes, under which a lowered limit may rise again.
const smallPage = 16 << 20

// A pager asks for pages, at another limit where the usual one can't get past some entry.
type pager struct {
	log                 Log
	wanted, limit, most int
}

func newPager(log Log, limit int) *pager {
	most := log.Traits().MaxLimit
	limit = cmp.Or(limit, most)
	return &pager{log: log, wanted: limit, limit: limit, most: most}
}

func (p *pager) after(ctx context.Context, id string) (schema.Page, error) {
	page, err := p.shrinkToFit(ctx, id)
	if end := page.End(); err == nil && !page.Last && (end == "" || end == id) && p.limit < p.most {
		// Nothing here can be read after, but a longer page may end in something that can.
		p.limit = p.most
		page, err = p.shrinkToFit(ctx, id)
	}
	if page.Size < smallPage {
		p.limit *= 2
	}
	p.limit = min(p.limit, p.wanted)
	return page, err
}

func (p *pager) shrinkToFit(ctx context.Context, id string) (schema.Page, error) {
	for {
		page, err := p.log.Page(ctx, id, p.limit)
		if !errors.Is(err, schema.ErrPageTooLarge) || p.limit == 1 {
			return page, err
		}
		p.limit /= 2
	}
}

// A progressCheck notices a log that leads in a circle, in constant memory: it
// compares each position with a mark that it moves ever more rarely (Brent's method).
type progressCheck struct {
	at, mark       string
	steps, between int
}

func (c *progressCheck) to(next string) error {
	if next == "" {
		return fmt.Errorf("%w: no entry of the full page after %q has an ID to continue from", errNoProgress, c.at)
	}
	if next == c.at || next == c.mark {
		return fmt.Errorf("%w: paging keeps coming back to %q", errNoProgress, next)
	}
	c.at = next
	if c.steps++; c.steps > c.between {
		c.mark, c.steps, c.between = next, 0, 2*c.between+1
	}
	return nil
}
