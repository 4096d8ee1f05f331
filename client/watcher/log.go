// Package watcher speaks to Watcher, the price-watch service at oex.sh.
package watcher

import (
	"cmp"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"strconv"
	"strings"

	"github.com/catchup/catchup/client"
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
	query := url.Values{"limit": {strconv.Itoa(limit)}}
	if after != "" {
		query.Set("after", after)
	}
	var page schema.Page
	err := a.Client.Get(ctx, a.baseURL()+"/v1/watcher/events?"+query.Encode(), a.header(), func(answer []byte) (err error) {
		page, err = decodePage(answer)
		return err
	})

	if status, ok := errors.AsType[*client.StatusError](err); ok && status.Code == http.StatusNotFound && after != "" {
		return page, fmt.Errorf("reading after %q: %w", after, schema.ErrUnknownPosition)
	}
	if tooLarge, ok := errors.AsType[*client.TooLargeError](err); ok && limit == 1 {
		if page, ok := oversized(tooLarge); ok {
			return page, nil
		}
		return page, fmt.Errorf("the entry after %q begins with no ID to continue from: %w", after, err)
	}
	page.Last = err == nil && len(page.Entries) < limit
	return page, err
}

// MaxLimit returns the most entries that Watcher puts on a page.
func (*API) MaxLimit() int { return 200 }

// Fingerprint returns a digest of the base URL and the key.
func (a *API) Fingerprint() string {
	return fmt.Sprintf("%x", sha256.Sum256([]byte(a.baseURL()+"\n"+a.Key)))
}

// Parse finds the ID, type, subject and time in a webhook body.
func (*API) Parse(payload []byte) (schema.Event, error) { return Webhook{}.Parse(payload) }

func (a *API) baseURL() string {
	return strings.TrimRight(cmp.Or(a.BaseURL, defaultBaseURL), "/")
}

func (a *API) header() http.Header {
	return http.Header{"X-Api-Key": {a.Key}}
}
