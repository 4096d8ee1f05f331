package confirm

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"
	"sync/atomic"
	"time"

	"github.com/catchup/catchup/schema"
	"github.com/catchup/catchup/store/queue"
)

const (
	// Batch is how many events the records are asked about at once.
	Batch = 10_000
	// Rounds that run at the same time share the memory of fullBatches, but each asks about leastBatch events at least.
	fullBatches, leastBatch = 4, 200
	// answerTimeout is how long they may take.
	answerTimeout = 30 * time.Second
	// IDs longer than maxCounterLength aren't counters, so two sources share either nearly all
	// of them or none. Comparing longIDsCompared in every Batch of them is enough.
	maxCounterLength, longIDsCompared = 19, 10
)

// The errors of asking. With each, nothing that needs the records is sent.
var (
	ErrUnchecked = errors.New("the application's records can't be checked")
	ErrSetUp     = errors.New("a setting is wrong")
	// errLostMeanwhile means that a recently confirmed event vanished during the
	// round. The next round finds out what else is gone.
	errLostMeanwhile = errors.New("an event that they had a moment ago is gone")
)

// A Checker asks one destination's records about one source's events.
type Checker struct {
	Queue    queue.Queue
	Settings queue.Settings
	// Have returns those of the IDs that the records have, and perhaps more.
	Have func(ctx context.Context, ids []string) ([]string, error)
	// Running counts the rounds under way that share their memory. [Checker.Run] needs it.
	Running *atomic.Int32
}

// batchSize is [Batch], or less while many rounds are under way.
func (c Checker) batchSize() int {
	return min(max(fullBatches*Batch/int(c.Running.Load()), leastBatch), Batch)
}

// An asker asks on behalf of one round.
type asker struct {
	Checker
	// recent holds recently confirmed IDs, which are added to every batch. If one is
	// gone, the application was restored during the round.
	recent []string
	// firstWithKey maps each key to the first event seen with it, to find shared
	// keys among the events whose keys aren't saved.
	firstWithKey map[string]int64
	// longIDs counts those that were asked about, to compare only some with other sources'.
	longIDs int
}

// ask reports which of some events the records have.
func (a *asker) ask(ctx context.Context, events []queue.Facts) (present []bool, _ error) {
	if err := a.ReadKeys(ctx, events); err != nil {
		return nil, err
	}
	ids := make([]string, 0, len(events)+len(a.recent))
	for i := range events {
		if id := a.idOf(&events[i]); id != "" {
			ids = append(ids, id)
		}
	}
	present = make([]bool, len(events))
	if len(ids) == 0 {
		return present, nil
	}
	if err := a.checkIDsAreOwn(ctx, events); err != nil {
		return nil, err
	}
	had, err := a.have(ctx, append(ids, a.recent...))
	if err != nil {
		return nil, err
	}
	if slices.ContainsFunc(a.recent, func(id string) bool { return !had[schema.FoldUUID(id)] }) {
		return nil, fmt.Errorf("%w: %w", ErrUnchecked, errLostMeanwhile)
	}
	for i := range events {
		id := a.idOf(&events[i])
		present[i] = id != "" && had[schema.FoldUUID(id)]
	}
	return present, nil
}

func (a *asker) have(ctx context.Context, ids []string) (map[string]bool, error) {
	limited, cancel := context.WithTimeout(ctx, answerTimeout)
	defer cancel()
	answer, err := a.Have(limited, ids)
	switch {
	case ctx.Err() != nil:
		return nil, context.Cause(ctx)
	case limited.Err() != nil:
		return nil, fmt.Errorf("%w: they gave no answer within %v", ErrUnchecked, answerTimeout)
	case err != nil:
		return nil, fmt.Errorf("%w: %w", ErrUnchecked, err)
	}
	had := make(map[string]bool, len(answer))
	for _, id := range answer {
		had[schema.FoldUUID(id)] = true
	}
	return had, nil
}

// idOf returns what is looked for in the records, or "" if the event has no key.
func (a *asker) idOf(f *queue.Facts) string {
	if a.Settings.Records.Key != "" {
		return f.Key
	}
	return f.ID
}

// checkIDsAreOwn fails if another source with the same records has one of the IDs, as the records couldn't say whose
// event they have. Confirmed events have passed this already. With a key it does nothing, because events with shared keys are held.
func (a *asker) checkIDsAreOwn(ctx context.Context, events []queue.Facts) error {
	var ids []string
	for i := range events {
		switch f := &events[i]; {
		case f.State == queue.Confirmed:
		case len(f.ID) <= maxCounterLength:
			ids = append(ids, f.ID)
		default:
			if a.longIDs%Batch < longIDsCompared {
				ids = append(ids, f.ID)
			}
			a.longIDs++
		}
	}
	if a.Settings.Records.Key != "" || len(ids) == 0 {
		return nil
	}
	other, err := a.Queue.SourceWithSameID(ctx, a.Settings.Records.Name, ids)
	if other != "" {
		return fmt.Errorf("%w: %w: the source %s has some of the same IDs, so they can't tell whose event they have; give each source a destination with a query of its own",
			ErrUnchecked, ErrSetUp, other)
	}
	return err
}

// ReadKeys reads from the payloads the keys that aren't saved yet.
func (a *asker) ReadKeys(ctx context.Context, events []queue.Facts) error {
	keyless := map[int64]*queue.Facts{}
	for i := range events {
		if a.Settings.Records.Key != "" && !events[i].KeyRead {
			keyless[events[i].Seq] = &events[i]
		}
	}
	if len(keyless) == 0 {
		return nil
	}
	return a.Queue.EachPayload(ctx, slices.Sorted(maps.Keys(keyless)), func(seq int64, payload []byte) { a.ReadKey(keyless[seq], payload) })
}

// ReadKey finds one event's key.
func (a *asker) ReadKey(f *queue.Facts, payload []byte) {
	if a.Settings.Records.Key == "" {
		return
	}
	f.Key, f.KeyRead = a.keyOf(payload), true
	if a.firstWithKey[f.Key] == 0 {
		a.firstWithKey[f.Key] = f.Seq
	}
	f.KeyShared = a.firstWithKey[f.Key] != f.Seq
}

// maxKey is the most bytes that a key may have. PostgreSQL can't index long text.
const maxKey = 512

// keyOf returns the text or the number at the key's path, or "".
func (a *asker) keyOf(payload []byte) string {
	value := json.RawMessage(payload)
	for step := range strings.SplitSeq(a.Settings.Records.Key, ".") {
		var members map[string]json.RawMessage
		var elements []json.RawMessage
		if at, err := strconv.Atoi(step); err == nil && json.Unmarshal(value, &elements) == nil && at >= 0 && at < len(elements) {
			value = elements[at]
		} else if json.Unmarshal(value, &members) == nil {
			value = members[step]
		} else {
			return ""
		}
	}
	var key string
	if json.Unmarshal(value, &key) != nil {
		var number json.Number
		_ = json.Unmarshal(value, &number) // anything else is no key
		key = number.String()
	}
	if len(key) > maxKey {
		return ""
	}
	return key
}
