package watchertest

import (
	"io"
	"net/http"
	"net/http/httptest"
	"strconv"
)

// A Fault answers a request for the log in the server's place. It may call on
// sound for the answer that the server would have given.
type Fault func(w http.ResponseWriter, r *http.Request, sound http.Handler)

// Answer is the fault of a fixed status and body.
func Answer(status int, body string) Fault {
	return func(w http.ResponseWriter, _ *http.Request, _ http.Handler) {
		w.WriteHeader(status)
		_, _ = io.WriteString(w, body)
	}
}

// CutBody is the fault of a connection that breaks half way through the answer.
func CutBody(w http.ResponseWriter, r *http.Request, sound http.Handler) {
	answer := httptest.NewRecorder()
	sound.ServeHTTP(answer, r)
	w.Header().Set("Content-Length", strconv.Itoa(answer.Body.Len()))
	w.WriteHeader(answer.Code)
	_, _ = w.Write(answer.Body.Bytes()[:answer.Body.Len()/2])
}

// HangUp is the fault of a connection that closes with no answer.
func HangUp(http.ResponseWriter, *http.Request, http.Handler) {
	panic(http.ErrAbortHandler)
}

// Stall is the fault of an answer that never comes.
func Stall(_ http.ResponseWriter, r *http.Request, _ http.Handler) {
	<-r.Context().Done()
}

// IgnoreAfter is the fault of a server that always serves the first page.
func IgnoreAfter(w http.ResponseWriter, r *http.Request, sound http.Handler) {
	query := r.URL.Query()
	query.Del("after")
	r.URL.RawQuery = query.Encode()
	sound.ServeHTTP(w, r)
}
