package pager

import (
	"errors"
	"fmt"
)

// ErrNoProgress means that paging would never reach the end of the log.
var ErrNoProgress = errors.New("the log makes no progress, perhaps behind a proxy that drops the query")

// A progressCheck notices a log that leads in a circle. To use constant memory, it
// compares each position with a mark that it moves ever more rarely (Brent's method).
type progressCheck struct {
	at, mark       string
	steps, between int
}

// advance moves to the next position, or returns an error that wraps [ErrNoProgress].
func (c *progressCheck) advance(next string) error {
	if next == "" {
		return fmt.Errorf("%w: no entry of the full page after %q has an ID to continue from", ErrNoProgress, c.at)
	}
	if next == c.at || next == c.mark {
		return fmt.Errorf("%w: paging keeps coming back to %q", ErrNoProgress, next)
	}
	c.at = next
	if c.steps++; c.steps > c.between {
		c.mark, c.steps, c.between = next, 0, 2*c.between+1
	}
	return nil
}
