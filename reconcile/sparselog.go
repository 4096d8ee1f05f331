package reconcile

import (
	"log/slog"
	"sync"
	"time"
)

const sparseInterval = 10 * time.Second

// A sparseLog lets through one line of each kind in an interval, and says how many it left out.
type sparseLog struct {
	logger *slog.Logger
	mu     sync.Mutex
	kinds  map[string]sparseKind
}

type sparseKind struct {
	logged  time.Time
	omitted int
}

func newSparseLog(logger *slog.Logger) *sparseLog {
	return &sparseLog{logger: logger, kinds: map[string]sparseKind{}}
}

// warn logs a line. The kinds must be few.
func (l *sparseLog) warn(kind, message string, attributes ...any) {
	l.mu.Lock()
	last := l.kinds[kind]
	due := time.Since(last.logged) >= sparseInterval
	if due {
		l.kinds[kind] = sparseKind{logged: time.Now()}
	} else {
		l.kinds[kind] = sparseKind{last.logged, last.omitted + 1}
	}
	l.mu.Unlock()

	if !due {
		return
	}
	if last.omitted > 0 {
		attributes = append(attributes, "omitted_since_last", last.omitted)
	}
	l.logger.Warn(message, attributes...)
}
