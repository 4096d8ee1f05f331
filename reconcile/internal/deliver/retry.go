package deliver

import (
	"math/rand/v2"
	"time"

	"github.com/catchup/catchup/store/queue"
)

const (
	// maxPause caps what a Retry-After can ask for.
	maxPause = 5 * time.Minute
	// attemptsUnderRateLimit is how often an event may be told to come back later, while others get through,
	// before that is held against it. Under a rate limit the oldest goes first, so a sound event needs far fewer.
	attemptsUnderRateLimit = 20
)

// scheduleRetry fills in what follows from a failed attempt: when the next is due, or that the delivery is dead.
func scheduleRetry(attempt *queue.Outcome, o *queue.Delivery, f *Failure, waits []time.Duration, againWhileOthersSucceed bool) {
	attempt.Status, attempt.Detail, attempt.Disable, attempt.Failures = f.Status, f.Detail, f.Gone, o.Failures
	if f.RetryAfter > 0 {
		attempt.PauseUntil = attempt.EndedAt.Add(min(f.RetryAfter, maxPause))
	}

	if len(waits) > 0 && !isEventsFault(o, f, againWhileOthersSucceed) {
		// It uses up no retry, and the destination's next success makes it due at once.
		attempt.Outage, attempt.RetryAt = true, attempt.PauseUntil
		if attempt.RetryAt.IsZero() {
			attempt.RetryAt = attempt.EndedAt.Add(withJitter(waits[0]))
		}
		return
	}
	if attempt.Failures++; attempt.Failures <= len(waits) && !f.Final {
		attempt.RetryAt = attempt.EndedAt.Add(withJitter(waits[o.Failures]))
	}
}

// isEventsFault blames an event for an unreachable destination only when that happens again after another event got through.
func isEventsFault(o *queue.Delivery, f *Failure, againWhileOthersSucceed bool) bool {
	if !f.Unreachable {
		return true
	}
	return againWhileOthersSucceed && (f.RetryAfter == 0 || o.Attempts >= attemptsUnderRateLimit)
}

// withJitter adds up to a fifth, so that events which failed together don't all come back together.
func withJitter(wait time.Duration) time.Duration {
	wait = max(wait, 0)
	return wait + rand.N(wait/5+1)
}
