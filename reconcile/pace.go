package reconcile

import (
	"errors"
	"net"
	"net/http"
	"time"
)

const (
	// downAt is the trouble, with no success between, at which the application counts as down.
	downAt = 64
	// unreachableWeight counts a failure that can't be the event's fault as several that could.
	unreachableWeight = 4

	firstProbeWait = time.Second
	maxProbeWait   = 8 * time.Second
	// rateSlack lets attempts make up for a timer that fired late.
	rateSlack = 10 * time.Millisecond
)

// pace says when the next attempt may start: at the rate limit, and far less
// often while the application is down, so that an outage costs few events an attempt.
type pace struct {
	rate float64
	// impatient skips the waits between probes.
	impatient bool

	trouble       int
	probes        int // started since it went down
	next, probeAt time.Time
}

func (p *pace) isDown() bool { return p.trouble >= downAt }

// start returns how long to wait, or else counts an attempt as started.
func (p *pace) start() (wait time.Duration) {
	if p.rate == 0 && !p.isDown() {
		return 0
	}
	now := time.Now()
	if wait = max(p.next.Sub(now), p.probeAt.Sub(now)); wait > 0 {
		return wait
	}
	if p.isDown() {
		p.probes++
	}
	if p.rate > 0 {
		if now.Sub(p.next) > rateSlack {
			p.next = now
		}
		p.next = p.next.Add(time.Duration(float64(time.Second) / p.rate))
	}
	return 0
}

func (p *pace) observe(err error) {
	switch {
	case err == nil || errors.Is(err, ErrDoNotRetry):
		p.trouble, p.probes, p.probeAt = 0, 0, time.Time{}
	case isUnreachable(err):
		p.trouble += unreachableWeight
	default:
		p.trouble++
	}
	if p.isDown() && !p.impatient {
		p.probeAt = time.Now().Add(min(firstProbeWait<<min(p.probes, 8), maxProbeWait))
	}
}

func isUnreachable(err error) bool {
	if refusal, ok := errors.AsType[*StatusError](err); ok {
		return refusal.Code == http.StatusTooManyRequests || (refusal.Code >= http.StatusBadGateway && refusal.Code <= http.StatusGatewayTimeout)
	}
	_, ok := errors.AsType[net.Error](err) // a timeout is one too
	return ok
}
