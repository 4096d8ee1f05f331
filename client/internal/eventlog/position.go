package eventlog

import (
	"errors"
	"fmt"
	"maps"
	"net/url"
	"slices"
	"sync"
	"time"

	"github.com/catchup/catchup/client"
	"github.com/catchup/catchup/schema"
)

// Query returns a query with one parameter, or with none if the value is empty, as at the start of a log.
func Query(name, value string) url.Values {
	if value == "" {
		return url.Values{}
	}
	return url.Values{name: {value}}
}

// Unknown returns the error for a position that the log doesn't hold.
func Unknown(after string) error {
	return fmt.Errorf("reading after %q: %w", after, schema.ErrUnknownPosition)
}

// HasStatus reports whether err is an answer with one of the statuses.
func HasStatus(err error, statuses ...int) bool {
	answer, ok := errors.AsType[*client.StatusError](err)
	return ok && slices.Contains(statuses, answer.Code)
}

// freshFor is how long an entry that was served is taken to be still in the log.
const freshFor = time.Minute

// Served remembers where recent pages ended. Some providers answer for a position that they no longer
// hold, so it takes another request to check one. A position that was just served needs no check.
type Served struct {
	mu   sync.Mutex
	ends map[string]time.Time
}

// Note remembers the end of a page, if another follows.
func (s *Served) Note(page schema.Page) {
	if !page.Last {
		s.Trust(page.End())
	}
}

// Trust remembers a position that the log is known to hold.
func (s *Served) Trust(id string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.ends == nil {
		s.ends = map[string]time.Time{}
	}
	maps.DeleteFunc(s.ends, func(_ string, at time.Time) bool { return time.Since(at) > freshFor })
	s.ends[id] = time.Now()
}

// Take reports whether a recent page ended at id, and forgets it.
func (s *Served) Take(id string) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	at := s.ends[id]
	delete(s.ends, id)
	return time.Since(at) <= freshFor
}
