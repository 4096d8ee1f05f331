package store

import (
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/catchup/catchup/store/internal/db"
)

// A dry run asks Selects of entries that aren't stored, and must promise what routing then does.
func TestAFilterSelectsTheSameEntriesAsItsSQL(t *testing.T) {
	onEachEngine(t, func(t *testing.T, s *Store) {
		random, letters := rand.New(rand.NewPCG(20, 27)), []rune("aA.[]^-\\%_/\n*?é€😀")
		word := func() (text []rune) {
			for range random.IntN(5) {
				text = append(text, letters[random.IntN(len(letters))])
			}
			return text
		}
		page := step(0, 199)
		entries := page.Page.Entries
		for i := range entries {
			entries[i].Type, entries[i].Test, entries[i].Status = string(word()), i%13 == 0, []string{"delivered", "failed", ""}[i%3]
		}
		entries[1].Type, entries[2].CreatedAt = "a"+strings.Repeat("é", db.MaxLabel)+".", time.Time{}
		commit(t, s, page)

		// Each is a stored type with some wildcards, so that most match something.
		globs := func() (all []string) {
			for range random.IntN(3) {
				var glob strings.Builder
				for _, letter := range entries[3+random.IntN(len(entries)-3)].Type {
					glob.WriteString([]string{string(letter), string(letter), string(letter), "?", "*", "*?", "*" + string(letter)}[random.IntN(7)])
				}
				all = append(all, glob.String())
			}
			return all
		}
		narrowed := 0
		for range 400 {
			filter := Filter{Types: globs(), ExceptTypes: globs(), SkipDelivered: random.IntN(4) == 0, OnRequest: random.IntN(30) == 0}
			if random.IntN(4) == 0 {
				filter.Since = event(random.IntN(len(entries))).CreatedAt
			}
			var args db.Args
			condition := filter.Condition(&args)
			selected := column[string](t, s, `SELECT id FROM events e WHERE `+condition, args...)
			for _, entry := range entries {
				if bySQL := slices.Contains(selected, entry.ID); filter.Selects(entry) != bySQL {
					require.FailNow(t, "they disagree", "the SQL says %v of the type %q, in %s, under %#v", bySQL, entry.Type, entry.ID, filter)
				}
			}
			if len(filter.Types) > 0 && len(selected) > 0 {
				narrowed++
			}
		}
		assert.Greater(t, narrowed, 100, "the globs must match something to show anything")
	})
}
