package store

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/catchup/catchup/store/internal/postgres"
	"github.com/catchup/catchup/store/query"
	"github.com/catchup/catchup/store/queue"
)

func marksOf(t *testing.T, s *Store) query.Marks {
	t.Helper()
	marks, err := s.Query().Marks(t.Context())
	require.NoError(t, err)
	return marks
}

func arrived(t *testing.T, s *Store, q query.Query, since, upTo query.Marks) (ids []string) {
	t.Helper()
	require.NoError(t, s.Query().Arrivals(t.Context(), q, since, upTo, func(r query.Record) error { ids = append(ids, r.ID); return nil }))
	return ids
}

func TestEventsOfSeveralSourcesArriveOnceEachAndInOrder(t *testing.T) {
	onEachEngine(t, func(t *testing.T, s *Store) {
		receiveAll(t, s, "a", event(0))
		receiveAll(t, s, "b", event(1))
		first := marksOf(t, s)
		assert.Equal(t, first, marksOf(t, s))
		receiveAll(t, s, "b", event(9))
		receiveAll(t, s, "odd &=name", event(8))
		// A jump longer than one read, as a busy source's duplicates make.
		execute(t, outsiderOf(t, s), map[bool]string{
			false: `UPDATE sqlite_sequence SET seq = 200000 WHERE name = 'events'`, true: `SELECT setval('event_arrivals', 200000)`,
		}[postgres.IsURL(locationOf(s))])
		receiveAll(t, s, "a", event(7))
		receiveAll(t, s, "b", event(6))
		second := marksOf(t, s)
		receiveAll(t, s, "a", event(5))

		assert.Equal(t, idsOf(9, 8, 7, 6), arrived(t, s, query.Query{}, first, second))
		assert.Equal(t, idsOf(9, 6), arrived(t, s, query.Query{Source: "b"}, first, second))
		assert.Equal(t, idsOf(5), arrived(t, s, query.Query{}, second, marksOf(t, s)))
	})
}

func TestAWatcherHearsOfAnotherProcessesChangesToItsSource(t *testing.T) {
	onEachEngine(t, func(t *testing.T, s *Store) {
		t.Parallel()
		other := openAt(t, locationOf(s))
		forward(t, app(other), Filter{})
		changed, stop := s.Source(source).Watch()
		defer stop()
		bystander, stopBystander := s.Source("bystander").Watch()
		defer stopBystander()
		await := func(changed <-chan struct{}, what string) {
			select {
			case <-changed:
			case <-time.After(time.Minute):
				require.FailNow(t, "not told of "+what)
			}
		}
		await(changed, "the first look")
		await(bystander, "the first look")

		receiveAll(t, other, source, event(0))
		await(changed, "a webhook")
		execute(t, outsiderOf(t, s), ownInsert, source, id(1), "a.b", "{}")
		await(changed, "an outside row")
		replay(t, other, query.Query{IDs: idsOf(0)})
		await(changed, "a replay")
		attempt(t, app(other), 0, queue.Outcome{RetryAt: epoch, Disable: true})
		await(changed, "a 410")
		assert.Empty(t, bystander)
	})
}

func TestAWatcherHearsOfItsOwnStoresCommitAtOnce(t *testing.T) {
	onEachEngine(t, func(t *testing.T, s *Store) {
		changed, stop := s.Source(source).Watch()
		defer stop()
		receiveAll(t, s, source, event(0))
		assert.Len(t, changed, 1)
	})
}

func TestMarksComeBackFromTheirTextAndDamagedTextIsRefused(t *testing.T) {
	s := newSQLite(t)
	receiveAll(t, s, source, event(0), event(1))
	receiveAll(t, s, "odd &=\nname", event(2))
	for _, marks := range []query.Marks{{}, marksOf(t, s)} {
		text, err := marks.MarshalText()
		require.NoError(t, err)
		for _, saved := range []string{string(text), " " + string(text) + "\r\n"} {
			read := query.Marks{"stale": 1}
			require.NoError(t, read.UnmarshalText([]byte(saved)))
			assert.Equal(t, marks, read)
		}
	}
	for _, damaged := range []string{"", "120", "arrivals:watcher=12", "arrivals:watcher=12 en", "arrivals:watcher=12 erasures:", "arrivals:watcher=x erasures:0", "arrivals:watcher=-1 erasures:0", "arrivals:%zz=1 erasures:0"} {
		assert.ErrorContains(t, new(query.Marks).UnmarshalText([]byte(damaged)), "not a position", damaged)
	}
}

func TestAFollowerGoesOnFromTheTextThatFormat2Saved(t *testing.T) {
	onEachEngine(t, func(t *testing.T, s *Store) {
		commit(t, s, step(0, 121))
		for _, saved := range []string{"arrivals:watcher=120 erasures:0", "arrivals:watcher=120 erasures:37\n"} {
			var marks query.Marks
			require.NoError(t, marks.UnmarshalText([]byte(saved)))
			assert.Equal(t, query.Marks{source: 120}, marks)
			assert.Equal(t, idsOf(120, 121), arrived(t, s, query.Query{}, marks, marksOf(t, s)))
		}
	})
}
