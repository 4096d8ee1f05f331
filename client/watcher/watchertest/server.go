// Package watchertest is a fake Watcher on loopback, for tests and demos.
//
// It follows the vendor's document and shares no code with the client, so that
// it can't share the client's mistakes.
package watchertest

import (
	"bytes"
	"net/http"
	"net/http/httptest"
	"net/url"
	"slices"
	"strconv"
	"sync"
)

// Key is the API key that a new Server accepts.
const Key = "key_test_5c1e7a90b3d2"

// A Server is one organisation's Watcher. It is safe for concurrent use.
type Server struct {
	// URL is the base URL.
	URL string

	http *httptest.Server

	mu       sync.Mutex
	key      string
	entries  []Entry
	index    map[string]int // of the first entry with each ID
	requests []url.Values
	fault    func(nth int) Fault
}

// NewServer starts a Server with an empty log.
func NewServer() *Server {
	s := &Server{key: Key, index: map[string]int{}}
	mux := http.NewServeMux()
	mux.HandleFunc("GET /v1/watcher/events", s.serveEvents)
	s.http = httptest.NewServer(mux)
	s.URL = s.http.URL
	return s
}

// Close stops the server.
func (s *Server) Close() {
	s.http.CloseClientConnections()
	s.http.Close()
}

// Append adds entries to the end of the log.
func (s *Server) Append(entries ...Entry) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.append(entries)
}

// Replace makes entries the whole log, as ageing or a late commit would change it.
func (s *Server) Replace(entries ...Entry) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.entries, s.index = nil, map[string]int{}
	s.append(entries)
}

func (s *Server) append(entries []Entry) {
	for _, entry := range entries {
		if _, taken := s.index[entry.ID]; !taken {
			s.index[entry.ID] = len(s.entries)
		}
		s.entries = append(s.entries, entry)
	}
}

// SetKey changes the API key that the server accepts.
func (s *Server) SetKey(key string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.key = key
}

// Inject makes the server ask choose about each later request for the log,
// counting from 1. A nil Fault, or a nil choose, means a sound answer.
func (s *Server) Inject(choose func(nth int) Fault) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.fault, s.requests = choose, nil
}

// Requests returns the query of each request for the log since the last Inject.
func (s *Server) Requests() []url.Values {
	s.mu.Lock()
	defer s.mu.Unlock()
	return slices.Clone(s.requests)
}

func (s *Server) serveEvents(w http.ResponseWriter, r *http.Request) {
	s.mu.Lock()
	s.requests = append(s.requests, r.URL.Query())
	nth, choose := len(s.requests), s.fault
	s.mu.Unlock()

	if choose != nil {
		if fault := choose(nth); fault != nil {
			fault(w, r, http.HandlerFunc(s.servePage))
			return
		}
	}
	s.servePage(w, r)
}

func (s *Server) servePage(w http.ResponseWriter, r *http.Request) {
	status, body := s.page(r.Header.Get("x-api-key"), r.URL.Query())
	w.Header().Set("Content-Type", "application/json")
	w.WriteHeader(status)
	_, _ = w.Write(body)
}

func (s *Server) page(key string, query url.Values) (status int, body []byte) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if key != s.key {
		return http.StatusUnauthorized, []byte(`{"error":"invalid API key"}`)
	}
	limit, start := 50, 0
	if query.Has("limit") {
		var err error
		if limit, err = strconv.Atoi(query.Get("limit")); err != nil || limit < 1 || limit > 200 {
			return http.StatusBadRequest, []byte(`{"error":"limit must be 1 to 200"}`)
		}
	}
	if query.Has("after") {
		at, ok := s.index[query.Get("after")]
		if !ok {
			return http.StatusNotFound, []byte(`{"error":"event not found"}`)
		}
		start = at + 1
	}
	var rendered [][]byte
	for _, entry := range s.entries[start:min(start+limit, len(s.entries))] {
		rendered = append(rendered, entry.render())
	}
	return http.StatusOK, slices.Concat([]byte(`{"data":[`), bytes.Join(rendered, []byte(",")), []byte("]}"))
}
