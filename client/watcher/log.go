// Package watcher speaks to Watcher, the price-watch service at oex.sh.
package watcher

import (
	"cmp"
	"context"
	"net/http"
	"strconv"
	"strings"

	"github.com/catchup/catchup/client"
	"github.com/catchup/catchup/client/internal/eventlog"
	"github.com/catchup/catchup/schema"
)

const defaultBaseURL = "https://api.oex.sh"

// An API is one organisation's access to Watcher.
type API struct {
	// Key is the organisation's API key.
	Key string
	// BaseURL is where the API is. Empty means https://api.oex.sh.
	BaseURL string
	// Client sets the retries and timeouts. Nil means the defaults.
	Client *client.Client
}

// Page returns up to limit entries of the event log that follow the one whose
// ID is after. An empty after means the start of the log.
func (a *API) Page(ctx context.Context, after string, limit int) (schema.Page, error) {
	query := eventlog.Query("after", after)
	query.Set("limit", strconv.Itoa(limit))
	page, err := format.Get(ctx, a.Client, a.baseURL()+"/v1/watcher/events?"+query.Encode(), a.header(), limit == 1)
	if after != "" && eventlog.HasStatus(err, http.StatusNotFound) {
		return page, eventlog.Unknown(after)
	}
	page.Last = err == nil && len(page.Entries) < limit
	return page, err
}

// Traits describes the log.
func (a *API) Traits() schema.Traits {
	return schema.Traits{MaxLimit: 200, Fingerprint: eventlog.Fingerprint(a.baseURL(), a.Key)}
}

// Parse finds the ID, type, subject and time in a webhook body.
func (*API) Parse(payload []byte) (schema.Event, error) { return Webhook{}.Parse(payload) }

func (a *API) baseURL() string {
	return strings.TrimRight(cmp.Or(a.BaseURL, defaultBaseURL), "/")
}

func (a *API) header() http.Header {
	return http.Header{"X-Api-Key": {a.Key}}
}
