package conformance

import (
	"net/http"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/catchup/catchup/client/workos"
	"github.com/catchup/catchup/reconcile"
	"github.com/catchup/catchup/schema"
)

func TestStripesStartIsFoundInFewRequestsHoweverLongTheLog(t *testing.T) {
	a := newAccount(t, providerNamed("stripe"))
	a.hold(items(0, 100_000))
	page, err := a.Log.Page(t.Context(), "", 100)
	require.NoError(t, err)
	assert.Equal(t, "evt_000000 evt_000099", page.Entries[0].ID+" "+page.End())
	a.change(func() { assert.LessOrEqual(t, a.requests, 25) })
}

func TestNewWorkOSTypesHaveTheirHistoryRead(t *testing.T) {
	a, log := newAccount(t, providerNamed("workos ignoring an unknown ID")), items(0, 300)
	for i := range 150 {
		log[i].kind = "user.updated"
	}
	assert.Equal(t, 150, a.sync(log).Stored)

	api := a.Log.(*workos.API)
	api.Types = []string{"user.updated", "user.created"}
	_, err := a.try(reconcile.SyncOptions{After: log[200].id})
	require.ErrorIs(t, err, schema.ErrScope)
	_, err = a.Verify(t.Context(), reconcile.VerifyOptions{})
	require.ErrorIs(t, err, schema.ErrScope)
	widened := a.sync(log)
	assert.Equal(t, 150, widened.Stored)
	assert.Nil(t, widened.Gap)

	slices.Reverse(api.Types)
	assert.Zero(t, a.sync(log).Fetched, "their order is no change")
	api.Types = []string{"user.updated"}
	assert.Nil(t, a.sync(log).Gap)
}

func justNow(log []item) []item {
	for i := range log {
		log[i].created = time.Now()
	}
	return log
}

func TestWorkOSTypesThatChangeWithinItsRetentionAreNoGap(t *testing.T) {
	a, log := newAccount(t, providerNamed("workos")), justNow(items(0, 2))
	log[1].kind = "user.updated"
	a.sync(log)
	for _, kind := range []string{"user.updated", "user.deleted", "user.created"} {
		a.Log.(*workos.API).Types = []string{kind}
		assert.Nil(t, a.sync(log).Gap, kind)
	}
	assert.Equal(t, idsOf(log), a.stored())
}

func TestATypeThatWorkOSRefusesIsNotTakenForALostPosition(t *testing.T) {
	a := newAccount(t, providerNamed("workos"))
	a.hold(items(0, 2))
	a.Log.(*workos.API).Types = []string{"user.misspelt"}
	_, err := a.try(reconcile.SyncOptions{After: "evt_000000"})
	require.ErrorIs(t, err, schema.ErrScope)
}

func TestAWorkOSGapShowsThoughEventsAgeOutBetweenRequests(t *testing.T) {
	for _, expired := range []int{1, 90} {
		a := newAccount(t, providerNamed("workos comparing IDs"))
		a.sync(items(0, 10))
		a.change(func() {
			a.instead = func(_ http.ResponseWriter, request int) bool {
				if request == 2 {
					a.log = a.log[expired:]
				}
				return false
			}
		})
		assert.NotNil(t, a.sync(items(30, 200)).Gap, expired)
	}
}

func TestWhatStripeShowsAMomentLateIsFoundUnasked(t *testing.T) {
	a, log := newAccount(t, providerNamed("stripe")), justNow(items(0, 3))
	a.sync([]item{log[0], log[2]})
	assert.Equal(t, 1, a.sync(log).Stored)
}

func TestTheSearchForStripesStartSurvivesAPositionThatAgesOut(t *testing.T) {
	a := newAccount(t, providerNamed("stripe"))
	a.change(func() {
		a.instead = func(w http.ResponseWriter, request int) bool {
			if request == 2 {
				w.WriteHeader(http.StatusBadRequest)
			}
			return request == 2
		}
	})
	assert.Equal(t, 450, a.sync(items(0, 450)).Stored)
}
