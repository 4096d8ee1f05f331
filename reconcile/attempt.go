package reconcile

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"runtime/debug"
	"strings"
	"time"

	"github.com/catchup/catchup/store"
)

// maxDetail is how many bytes of an error or an answer are kept with an attempt.
const maxDetail = 1024

// An outcome is how an attempt went.
type outcome struct {
	*store.Owed
	err error
	// abandoned means that we cut it short, so it doesn't count.
	abandoned bool
}

func (p *dispatch) attempt(ctx context.Context, owed *store.Owed) (o outcome) {
	limited, cancel := context.WithTimeout(ctx, cmp.Or(p.Timeout, 10*time.Second))
	defer cancel()
	defer func() {
		if cause := recover(); cause != nil {
			p.failures.warn("panic", "the handler panicked", "id", owed.ID, "stack", string(debug.Stack()))
			o = outcome{Owed: owed, err: fmt.Errorf("the handler panicked: %v", cause)}
		}
	}()
	err := p.Handler.Handle(limited, Delivery{Event: owed.Event, Source: p.Source, Attempt: owed.Attempts + 1})
	return outcome{Owed: owed, err: err, abandoned: err != nil && ctx.Err() != nil}
}

// settle frees an attempt's subject, and decides what becomes of its event.
func (p *dispatch) settle(o outcome) {
	p.inFlight--
	p.feed.release(o.Owed)
	if o.abandoned {
		return
	}
	attempt := store.Attempt{Seq: o.Seq, Number: o.Attempts + 1, EndedAt: time.Now(), Accepted: o.err == nil}
	if attempt.Accepted {
		p.result.Accepted++
	} else {
		p.describeFailure(&attempt, o)
	}
	p.unrecorded = append(p.unrecorded, attempt)

	wasDown := p.pace.isDown()
	p.pace.observe(o.err)
	if isDown := p.pace.isDown(); isDown && !wasDown {
		p.log.Warn("the application seems to be down; slowing to probes", "error", o.err)
	} else if wasDown && !isDown {
		p.log.Info("the application is back")
	}
}

func (p *dispatch) describeFailure(attempt *store.Attempt, o outcome) {
	p.result.LastFailure = o.err
	attempt.Failures, attempt.Detail = o.Failures+1, o.err.Error()
	if refusal, ok := errors.AsType[*StatusError](o.err); ok {
		attempt.Status, attempt.Detail = refusal.Code, refusal.Excerpt
	}
	attempt.Detail = strings.ToValidUTF8(attempt.Detail[:min(len(attempt.Detail), maxDetail)], "\ufffd")

	waits := p.RetryWaits
	if waits == nil {
		waits = defaultRetryWaits
	}
	if o.Failures >= len(waits) || errors.Is(o.err, ErrDoNotRetry) {
		p.result.Died++
		p.log.Error("gave up on an event; it stays until it is replayed", "id", o.ID, "attempts", attempt.Number, "error", o.err)
		return
	}
	wait := max(waits[o.Failures], 0)
	wait += rand.N(wait/5 + 1)
	attempt.RetryAt = attempt.EndedAt.Add(wait)
	p.failures.warn("attempt", "an attempt failed", "id", o.ID, "attempt", attempt.Number, "error", o.err, "retry_in", wait.Round(time.Millisecond).String())
}
