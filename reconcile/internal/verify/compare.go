package verify

import (
	"github.com/catchup/catchup/reconcile/internal/payload"
	"github.com/catchup/catchup/schema"
	"github.com/catchup/catchup/store/ingest"
)

// compare says how the store's copy differs from an entry, which may be ahead of the cursor.
func compare(entry schema.Entry, ours ingest.Copy, ahead bool, members []string) finding {
	switch {
	case ours.Stored && entry.Defect == "" && entry.Payload != nil && ours.Payload != nil && !payload.Same(entry.Payload, ours.Payload, members):
		return different
	case ours.Stored || entry.Unwanted:
		return present
	case ours.Quarantined:
		return quarantined
	case ahead:
		return newer
	}
	return missing
}
