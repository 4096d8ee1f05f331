package reconcile_test

import (
	"bytes"
	"context"
	"fmt"
	"math/rand/v2"
	"net/http"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/catchup/catchup/reconcile"
)

// Once the trouble is over, everything must arrive within a few seconds of when it is due. A lost wake-up would take a minute.
func TestUnderAnyTroubleEachEventArrivesAndSoDoesEachReplay(t *testing.T) {
	for seed := range uint64(troubleSeeds) {
		t.Run(fmt.Sprint(seed), func(t *testing.T) {
			inBubble(t, func(t *testing.T, h *forwarding) {
				trouble := &trouble{forwarding: h, random: rand.New(rand.NewPCG(seed, 0)), wantedSince: map[string]time.Time{}, acceptedAt: map[string]time.Time{}}
				h.dispatcher.Concurrency, h.dispatcher.RetryWaits = 1+trouble.random.IntN(8), slices.Repeat([]time.Duration{time.Second}, 1000)
				trouble.mend()
				trouble.stop = h.keepRunning()
				for range 25 {
					trouble.step()
					pass(time.Duration(trouble.random.IntN(1500)) * time.Millisecond)
				}
				trouble.mend()
				require.NoError(t, h.queue().Enable(t.Context()))
				pass(15 * time.Second)
				trouble.stop()

				for id, since := range trouble.wantedSince {
					assert.False(t, trouble.acceptedAt[id].Before(since), "%s was wanted since %v", id, since)
				}
				assert.Equal(t, []string{"0"}, h.column(`SELECT pending + waiting + dead FROM destinations`))
			})
		})
	}
}

const troubleSeeds = 3

// A trouble does random things to a running dispatcher, and notes what the destination should get and what it got.
type trouble struct {
	*forwarding
	random *rand.Rand
	stop   func()

	stored      int
	wantedSince map[string]time.Time

	notes      sync.Mutex
	acceptedAt map[string]time.Time // when the attempt began
	busy       sync.Map
}

func (r *trouble) step() {
	switch some := r.random.IntN(3); r.random.IntN(10) {
	case 0, 1, 2:
		r.arrive()
	case 3:
		if r.stored > 0 {
			id := name(r.random.IntN(r.stored))
			r.wantedSince[id] = time.Now()
			r.replay(id)
		}
	case 4:
		r.stop()
		r.stop = r.keepRunning()
	case 5:
		r.fail(unavailable, func(reconcile.Delivery) bool { return true })
	case 6:
		r.fail(unavailable, func(d reconcile.Delivery) bool {
			return d.Type == fmt.Sprint("a.", some) || d.Subject == fmt.Sprint("usr_", some)
		})
	case 7:
		refusal := &reconcile.StatusError{Code: []int{http.StatusGone, http.StatusTooManyRequests, http.StatusConflict}[some], RetryAfter: 2 * time.Second}
		r.fail(refusal, func(d reconcile.Delivery) bool { return number(d.ID)%3 == some })
	case 8:
		require.NoError(r.t, r.queue().Enable(r.t.Context()))
	case 9:
		r.mend()
	}
}

// arrive stores events that may be older than those before them. Some are large, so that they overflow what is read ahead.
func (r *trouble) arrive() {
	all := entries(r.stored, r.stored+1+r.random.IntN(30), 1+r.random.IntN(6))
	for i := range all {
		all[i].Type, all[i].CreatedAt = fmt.Sprint("a.", r.random.IntN(2)), time.Now().Add(time.Duration(r.random.IntN(100)-90)*time.Minute)
		if r.random.IntN(5) == 0 {
			all[i].Payload = bytes.Repeat([]byte("x"), 500_000)
		}
		r.wantedSince[all[i].ID] = time.Now()
	}
	r.stored += len(all)
	r.put(all...)
}

func (r *trouble) mend() { r.fail(nil, func(reconcile.Delivery) bool { return false }) }

func (r *trouble) fail(failure error, fails func(reconcile.Delivery) bool) {
	r.answerWith(func(_ context.Context, d reconcile.Delivery) error {
		began := time.Now()
		_, wasBusy := r.busy.LoadOrStore(d.Subject, true)
		assert.False(r.t, wasBusy, "two at once for %s", d.Subject)
		defer r.busy.Delete(d.Subject)
		if time.Sleep(20 * time.Millisecond); fails(d) {
			return failure
		}
		r.notes.Lock()
		defer r.notes.Unlock()
		r.acceptedAt[d.ID] = began
		return nil
	})
}
