package startpoint

import (
	"time"

	"github.com/catchup/catchup/schema"
	"github.com/catchup/catchup/store/ingest"
)

// Facts are what a [Probe] found. It asks no more than the case needs, and leaves the other fields zero.
type Facts struct {
	// Page is what the log served when asked for what follows After. A zero After is the start of the log.
	After ingest.Position
	Page  schema.Page
	// Overlap is that of Page. It counts only where the cursor is lost or the scope is new.
	Overlap Overlap

	// AfterUnknown means that the log doesn't hold the entry that [Request.After] names.
	AfterUnknown bool
	// PositionIgnored means that the log serves its first page even for a position that it holds.
	PositionIgnored bool
	// CursorLost means that the log doesn't hold the cursor, or that its answer can't be trusted to show that it does.
	CursorLost bool
	// GapRecorded means that an earlier run recorded the loss of this cursor. It is looked up only for an empty Page.
	GapRecorded bool
	// GoneCheckpoints lists the checkpoints that were tried, and that the log no longer holds.
	GoneCheckpoints []string
	// OlderWasRead means that an entry older than the log's oldest was once read from it, so the log drops entries.
	// It is looked up only where a lookback may have aged out.
	OlderWasRead bool
	// Now is when the probe ended.
	Now time.Time
}

// An Overlap is what the store already has of a page's events.
type Overlap struct {
	// Received means that too many of them are stored for stray webhooks to explain, which
	// shows that the log is the same one. It is looked up only after a change of key or URL.
	Received bool
	// ReadBefore means that one behind the cursor was read from the log, which shows that the log
	// reaches back that far. One ahead of the cursor would not, as entries between the two may have aged out.
	ReadBefore bool
}
