package reconcile_test

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/catchup/catchup/reconcile"
	"github.com/catchup/catchup/store"
	"github.com/catchup/catchup/store/queue"
	"github.com/catchup/catchup/store/upkeep"
)

type declaredSources = map[string]reconcile.DeclaredSource

func syncedTo(destinations ...string) reconcile.DeclaredSource {
	source := reconcile.DeclaredSource{Synced: true, Destinations: upkeep.Declared{}}
	for _, name := range destinations {
		source.Destinations[name] = store.Filter{}
	}
	return source
}

// addSource stores two events, and records destinations that have accepted neither.
func (w *world) addSource(source string, destinations ...string) {
	_, err := w.Store.Source(source).Repair(w.t.Context(), entries(0, 2, 1))
	require.NoError(w.t, err)
	for _, name := range destinations {
		require.NoError(w.t, w.Store.Queue(source, name).Configure(w.t.Context(), queue.Settings{Target: "a Go handler"}))
	}
}

func (w *world) destinations() []string {
	return w.column(`SELECT source || ' ' || name FROM destinations ORDER BY 1`)
}

func TestAnAuditCoversEachSourceThatShouldHaveItsDestination(t *testing.T) {
	w := newDatabase(t)
	_, _, err := reconcile.Scope{Store: w.Store, Declared: declaredSources{"eu": syncedTo()}}.Audited(t.Context(), "")
	require.ErrorIs(t, err, reconcile.ErrNoSources)

	w.addSource("apac")
	w.addSource("eu", "billing")
	w.addSource("us", "alerts", "billing")
	for name, row := range map[string]struct {
		only, asked string
		declared    declaredSources
		// want is the destination, and then the sources.
		want []string
		err  error
	}{
		"a named destination":             {asked: "billing", want: []string{"billing", "eu", "us"}},
		"default, which every source has": {asked: "default", want: []string{"default", "apac", "eu", "us"}},
		"the only recorded destination":   {only: "eu", want: []string{"billing", "eu"}},
		"no destination at all":           {only: "apac", want: []string{"default", "apac"}},
		"the only declared destination":   {declared: declaredSources{"apac": syncedTo("alerts")}, want: []string{"alerts", "apac", "us"}},
		"a source that was never synced":  {asked: "alerts", declared: declaredSources{"new": syncedTo("alerts"), "other": syncedTo("mail")}, want: []string{"alerts", "new", "us"}},
		"a source that has only webhooks": {asked: "default", declared: declaredSources{"new": syncedTo(), "hooks": {}}, want: []string{"default", "apac", "eu", "new", "us"}},
		"one of several declared sources": {only: "eu", declared: declaredSources{"eu": syncedTo("billing"), "us": syncedTo("alerts", "billing")}, want: []string{"billing", "eu"}},
		"several recorded destinations":   {err: reconcile.ErrWhichDestination},
		"several declared destinations":   {declared: declaredSources{"eu": syncedTo("billing", "mail")}, err: reconcile.ErrWhichDestination},
		"a misspelt destination":          {asked: "biling", err: reconcile.ErrUnknownDestination},
		"another source's destination":    {only: "eu", asked: "alerts", err: reconcile.ErrUnknownDestination},
		"a misspelt source":               {only: "ue", err: reconcile.ErrUnknownSource},
	} {
		t.Run(name, func(t *testing.T) {
			destination, sources, err := reconcile.Scope{Store: w.Store, Only: row.only, Declared: row.declared}.Audited(t.Context(), row.asked)
			if require.ErrorIs(t, err, row.err); err == nil {
				assert.Equal(t, row.want, append([]string{destination}, sources...))
			}
		})
	}
}

func TestADestinationIsDroppedNowhereUnlessEverySourceCanSpareIt(t *testing.T) {
	w := newDatabase(t)
	w.addSource("eu", "billing")
	w.addSource("us", "alerts", "billing")
	drain := func(source string, answer error) {
		d := newForwarding(w).dispatcher
		d.Source, d.Destination, d.Handler = source, "billing", always(answer)
		_, err := d.Drain(t.Context())
		require.NoError(t, err)
	}
	drain("eu", nil)
	scope := reconcile.Scope{Store: w.Store}

	_, err := scope.Drop(t.Context(), "billing", false)
	require.ErrorIs(t, err, reconcile.ErrUnaccepted)
	require.EqualError(t, err, "billing has not accepted 2 events", "they have yet to be routed")
	drain("us", reconcile.ErrDoNotRetry)
	_, err = scope.Drop(t.Context(), "billing", false)
	require.EqualError(t, err, "billing has not accepted 2 events", "they are dead")
	_, err = reconcile.Scope{Store: w.Store, Declared: declaredSources{"us": syncedTo("billing")}}.Drop(t.Context(), "billing", true)
	require.ErrorIs(t, err, reconcile.ErrStillDeclared)
	_, err = scope.Drop(t.Context(), "biling", true)
	require.ErrorIs(t, err, reconcile.ErrUnknownDestination)
	assert.Equal(t, []string{"eu billing", "us alerts", "us billing"}, w.destinations())

	dropped, err := reconcile.Scope{Store: w.Store, Only: "eu"}.Drop(t.Context(), "billing", false)
	require.NoError(t, err)
	assert.Equal(t, []string{"eu"}, dropped)
	dropped, err = scope.Drop(t.Context(), "billing", true)
	require.NoError(t, err)
	assert.Equal(t, []string{"us"}, dropped)
	assert.Equal(t, []string{"us alerts"}, w.destinations())
	assert.Len(t, w.stored(), 4)
}

func TestADestinationThatIsBeingForwardedToIsNotDropped(t *testing.T) {
	w := newDatabase(t)
	w.addSource("eu", "billing")
	_, unlock, err := w.Store.Queue("eu", "billing").Lock(t.Context())
	require.NoError(t, err)
	defer unlock()

	_, err = reconcile.Scope{Store: w.Store}.Drop(t.Context(), "billing", true)
	require.ErrorIs(t, err, store.ErrLocked)
	assert.Equal(t, []string{"eu billing"}, w.destinations())
}
