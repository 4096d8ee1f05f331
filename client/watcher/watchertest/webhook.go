package watchertest

import (
	"bytes"
	"context"
	"crypto/hmac"
	"crypto/sha256"
	"fmt"
	"io"
	"net/http"
	"time"
)

// Secret is the signing secret of the fake's deliveries.
const Secret = "whsec_test_8b41f07c92ae"

// Signature returns the value of the oex-signature header for a body.
func Signature(secret string, at time.Time, body []byte) string {
	mac := hmac.New(sha256.New, []byte(secret))
	fmt.Fprintf(mac, "%d.%s", at.Unix(), body)
	return fmt.Sprintf("t=%d,v1=%x", at.Unix(), mac.Sum(nil))
}

// Deliver sends an entry's webhook to endpoint, once, and then logs the entry as
// delivered or failed. It reports whether the endpoint accepted it.
func (s *Server) Deliver(ctx context.Context, endpoint string, entry Entry) (accepted bool) {
	entry.Status = "failed"
	if accepted = s.post(ctx, endpoint, entry.Payload); accepted {
		entry.Status = "delivered"
	}
	s.Append(entry)
	return accepted
}

func (s *Server) post(ctx context.Context, endpoint string, body []byte) bool {
	ctx, cancel := context.WithTimeout(ctx, 10*time.Second)
	defer cancel()
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, endpoint, bytes.NewReader(body))
	if err != nil {
		return false
	}
	request.Header.Set("content-type", "application/json")
	request.Header.Set("oex-signature", Signature(Secret, time.Now(), body))
	response, err := s.http.Client().Do(request)
	if err != nil {
		return false
	}
	defer response.Body.Close()
	_, _ = io.Copy(io.Discard, response.Body)
	return response.StatusCode/100 == 2
}
