package watchertest

import (
	"crypto/hmac"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"slices"
	"sync"
	"time"
)

// An Application is someone's existing receiver of Watcher's webhooks, on
// loopback. It refuses what isn't freshly signed with [Secret].
type Application struct {
	// URL is its endpoint.
	URL string

	http *httptest.Server

	mu       sync.Mutex
	accepted [][]byte
	status   func(r *http.Request) int
}

// NewApplication starts an Application that accepts every signed event.
func NewApplication() *Application {
	a := &Application{}
	a.http = httptest.NewServer(http.HandlerFunc(a.receive))
	a.URL = a.http.URL
	return a
}

// Close stops the application.
func (a *Application) Close() {
	a.http.CloseClientConnections()
	a.http.Close()
}

// Answer has status choose the answer to each later signed request. Nil means 200.
func (a *Application) Answer(status func(r *http.Request) int) {
	a.mu.Lock()
	defer a.mu.Unlock()
	a.status = status
}

// Accepted returns the bodies that got a 200, in order.
func (a *Application) Accepted() [][]byte {
	a.mu.Lock()
	defer a.mu.Unlock()
	return slices.Clone(a.accepted)
}

func (a *Application) receive(w http.ResponseWriter, r *http.Request) {
	body, err := io.ReadAll(r.Body)
	header := r.Header.Get("oex-signature")
	var seconds int64
	_, _ = fmt.Sscanf(header, "t=%d,", &seconds)
	signedAt := time.Unix(seconds, 0)
	if err != nil || time.Since(signedAt).Abs() > 5*time.Minute || !hmac.Equal([]byte(header), []byte(Signature(Secret, signedAt, body))) {
		http.Error(w, "bad signature", http.StatusUnauthorized)
		return
	}

	a.mu.Lock()
	choose := a.status
	a.mu.Unlock()
	if choose != nil {
		if status := choose(r); status != http.StatusOK {
			http.Error(w, "not now", status)
			return
		}
	}
	a.mu.Lock()
	defer a.mu.Unlock()
	a.accepted = append(a.accepted, body)
}
