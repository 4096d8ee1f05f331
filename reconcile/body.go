package reconcile

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"

	"golang.org/x/sync/semaphore"
)

const (
	// smallBody is how much any request may send unmetered. Events are rarely
	// larger, so clients that hold the budget and stall keep few of them out.
	smallBody = 16 << 10
	// bodyBudget is how many bytes of larger bodies a Receiver holds at once.
	bodyBudget = 32 << 20
)

// A bodyReader reads requests' bodies within a limit for each, and a budget for all.
type bodyReader struct {
	limit  int64
	budget *semaphore.Weighted
}

func newBodyReader(limit int64) *bodyReader {
	return &bodyReader{limit: limit, budget: semaphore.NewWeighted(max(bodyBudget, limit))}
}

// read returns a request's body. The caller releases it, whatever the outcome.
func (b *bodyReader) read(ctx context.Context, r *http.Request) (_ []byte, release func(), _ *rejection) {
	release = func() {}
	if r.ContentLength > b.limit {
		return nil, release, b.tooLarge()
	}
	size := r.ContentLength
	if size < 0 {
		size = b.limit
	}
	rest := io.LimitReader(r.Body, b.limit+1)
	body := bytes.NewBuffer(make([]byte, 0, min(size, smallBody)+bytes.MinRead))
	_, err := body.ReadFrom(io.LimitReader(rest, smallBody))
	if err == nil && body.Len() == smallBody {
		if b.budget.Acquire(ctx, size) != nil {
			return nil, release, &rejection{http.StatusServiceUnavailable, "overload", errors.New("too many large bodies at once")}
		}
		release = func() { b.budget.Release(size) }
		body.Grow(int(max(size-smallBody, 0)) + bytes.MinRead)
		_, err = body.ReadFrom(rest)
	}

	switch {
	case int64(body.Len()) > b.limit:
		return nil, release, b.tooLarge()
	case err != nil:
		// Of the 4xx statuses, this is the one that every sender retries.
		return nil, release, &rejection{http.StatusRequestTimeout, "cut_body", errors.New("the body didn't arrive whole, or not in time")}
	}
	return body.Bytes(), release, nil
}

func (b *bodyReader) tooLarge() *rejection {
	return &rejection{http.StatusRequestEntityTooLarge, "too_large", fmt.Errorf("the body is over the limit of %d bytes", b.limit)}
}
