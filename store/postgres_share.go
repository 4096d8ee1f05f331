package store

import (
	"context"
	"errors"
	"strconv"
)

// A member is one of the processes that forward a source. They all hold its forwarding lock
// shared, which is how they see each other. Each works only while it also has the lock of every slot in its share.
type member struct {
	holder
	key   int64
	slots [forwardingSlots]int64
}

func (pg *postgres) shareForwarding(ctx context.Context, source string, work func(context.Context, Share) error) (err error) {
	m := member{key: pg.lockKey(forwarding, source)}
	for slot := range m.slots {
		m.slots[slot] = pg.lockKey("slot "+strconv.Itoa(slot), source)
	}
	if m.holder, err = pg.acquire(ctx, "pg_try_advisory_lock_shared", m.key, true); err != nil {
		return err
	}
	defer m.close()
	for {
		if err := m.workOnShare(ctx, work); !errors.Is(err, errSharesChanged) {
			return err
		}
		if err := m.idle(ctx, lockPoll); err != nil {
			return err
		}
	}
}

func (m *member) workOnShare(ctx context.Context, work func(context.Context, Share) error) (err error) {
	share, err := m.share()
	if err != nil {
		return err
	}
	var wanted, got []int64
	for slot := share.rank; slot < forwardingSlots; slot += share.Parts() {
		wanted = append(wanted, m.slots[slot])
	}
	if err := m.ask(appendTo(&got), `SELECT key FROM unnest($1::bigint[]) AS key WHERE pg_try_advisory_lock(key)`, wanted); err != nil {
		return err
	}
	// Should this fail, the connection is gone, and its locks with it.
	defer func() {
		_ = m.ask(countInto(new(int)), `SELECT pg_advisory_unlock(key) FROM unnest($1::bigint[]) AS key`, got)
	}()
	if len(got) < len(wanted) {
		return errSharesChanged // another member has yet to notice, or to finish
	}

	held, stop := m.watch(ctx, func() error {
		now, err := m.share()
		if err == nil && now != share {
			return errSharesChanged
		}
		return err
	})
	defer stop()
	if err = work(held, share); held.Err() != nil && ctx.Err() == nil {
		return context.Cause(held)
	}
	return err
}

func (m *member) share() (share Share, _ error) {
	err := m.ask(into(&share.rank, &share.others), `SELECT count(*) FILTER (WHERE pid < pg_backend_pid()), count(*) - 1 FROM pg_locks
		WHERE locktype = 'advisory' AND granted AND objsubid = 1 AND (classid::bigint << 32 | objid::bigint) = $1
			AND database = (SELECT oid FROM pg_database WHERE datname = current_database())`, m.key)
	return share, err
}
