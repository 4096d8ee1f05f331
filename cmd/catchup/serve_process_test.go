//go:build unix

package main

import (
	"bytes"
	"crypto/ed25519"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"encoding/pem"
	"io"
	"net"
	"net/http"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/catchup/catchup/client/watcher/watchertest"
)

var (
	listening = regexp.MustCompile(`msg=listening address=(\S+)`)
	senders   = &http.Client{Timeout: time.Minute, Transport: &http.Transport{MaxIdleConnsPerHost: 64}}
)

// serve starts a receiver on a free port, and returns its address.
func (s *site) serve(args ...string) (*process, string) {
	s.t.Helper()
	for flag, value := range map[string]string{"--listen": "127.0.0.1:0", "--admin-listen": "off"} {
		if !slices.Contains(args, flag) {
			args = append(args, flag, value)
		}
	}
	return s.awaitListening(s.start("catchup", append([]string{"serve"}, args...)...))
}

func (s *site) awaitListening(p *process) (*process, string) {
	s.t.Helper()
	s.eventually("serve listens", func() bool { return listening.MatchString(p.said()) || strings.Contains(p.said(), "catchup: ") })
	require.Regexp(s.t, listening, p.said())
	return p, listening.FindStringSubmatch(p.said())[1]
}

func (s *site) write(name, content string) {
	require.NoError(s.t, os.WriteFile(filepath.Join(s.dir, name), []byte(content), 0o600))
}

func (s *site) read(name string) string {
	content, err := os.ReadFile(filepath.Join(s.dir, name))
	require.NoError(s.t, err)
	return string(content)
}

// post returns the status of a Watcher delivery, or 0 if there was no answer.
func post(url, secret string, body []byte) int {
	request, err := http.NewRequest(http.MethodPost, "http://"+url, bytes.NewReader(body))
	if err != nil {
		return 0
	}
	request.Header.Set("oex-signature", watchertest.Signature(secret, time.Now(), body))
	response, err := senders.Do(request)
	if err != nil {
		return 0
	}
	defer response.Body.Close()
	_, _ = io.Copy(io.Discard, response.Body)
	return response.StatusCode
}

func deliver(address string, n int) int {
	return post(address+"/webhooks/watcher", watchertest.Secret, watchertest.NewEntry(n, epoch).Payload)
}

func TestWhateverWasAcknowledgedSurvivesAStop(t *testing.T) {
	t.Parallel()
	for signal, code := range map[syscall.Signal]int{syscall.SIGKILL: -1, syscall.SIGTERM: 0} {
		s := newSite(t, "OEX_WEBHOOK_SECRET="+watchertest.Secret)
		p, address := s.serve()
		var acknowledged sync.Map
		var next atomic.Int64
		var group sync.WaitGroup
		for range 16 {
			group.Go(func() {
				for n := int(next.Add(1)); n < 50_000 && deliver(address, n) == http.StatusOK; n = int(next.Add(1)) {
					acknowledged.Store(watchertest.NewEntry(n, epoch).ID, true)
				}
			})
		}
		s.eventually("300 deliveries", func() bool { return next.Load() > 300 })
		require.NoError(t, p.Process.Signal(signal))
		group.Wait()
		senders.CloseIdleConnections()
		s.requireExit(p, code)

		for _, id := range s.column(`SELECT id FROM events`) {
			acknowledged.Delete(id)
		}
		for id := range acknowledged.Range {
			t.Errorf("%s was acknowledged and lost", id)
		}
	}
}

func TestServeMountsNamedSourcesSyncsAndCompletesOthersRows(t *testing.T) {
	t.Parallel()
	const token = "0123456789abcdef0123456789abcdef"
	s := newSite(t, "RENABLE_WEBHOOK_TOKEN="+token, "EU_SECRET=whsec_eu")
	s.write("catchup.toml", `
		[sources.watcher]
		[sources.renable]
		[sources.eu]
		provider = "watcher"
		webhook-secret-env = "EU_SECRET"`)
	s.fake.Append(watchertest.History(epoch, 0, 3)...)
	p, address := s.serve("--config", "catchup.toml")

	first := watchertest.NewEntry(0, epoch).Payload
	assert.Equal(t, http.StatusOK, post(address+"/webhooks/eu", "whsec_eu", first))
	assert.Equal(t, http.StatusNotFound, post(address+"/webhooks/watcher", "whsec_eu", first))
	assert.Equal(t, http.StatusOK, post(address+"/webhooks/renable/"+token, "", []byte(`{"id":"66f2","version":1}`)))
	assert.Equal(t, http.StatusUnauthorized, post(address+"/webhooks/renable/"+token+"0", "", first))
	assert.Equal(t, http.StatusNotFound, post(address+"/webhooks/renabel/"+token, "", first))
	s.column(`INSERT INTO events (source, id, type, payload) VALUES ('eu', 'theirs', 'a.b', '{"data":{"user_id":"usr_own"}}')`)

	s.eventually("the sync, and the parsing of the outside row", func() bool {
		return len(s.column(`SELECT id FROM events WHERE source = 'watcher' OR subject = 'usr_own'`)) == 4
	})
	assert.Equal(t, []string{"eu 2", "renable 1", "watcher 3"}, s.column(`SELECT source || ' ' || count(*) FROM events GROUP BY source`))
	require.NoError(t, p.Process.Signal(syscall.SIGTERM))
	assert.NotContains(t, s.requireExit(p, 0), token)
}

func TestAFullDiskGets503AndFailsReadiness(t *testing.T) {
	t.Parallel()
	s := newSite(t, "OEX_WEBHOOK_SECRET="+watchertest.Secret)
	s.run(0, "sync")
	_, address := s.awaitListening(s.start("sh", "-c", `trap "" XFSZ; ulimit -f 2000; exec catchup serve --listen 127.0.0.1:0 --admin-listen off`))
	accepted := 0
	for deliver(address, accepted) == http.StatusOK && accepted < 10_000 {
		accepted++
	}
	assert.Equal(t, http.StatusServiceUnavailable, deliver(address, accepted))
	assert.Len(t, s.column(`SELECT id FROM events`), accepted)
	response, err := senders.Get("http://" + address + "/readyz")
	require.NoError(t, err)
	defer response.Body.Close()
	assert.Equal(t, http.StatusServiceUnavailable, response.StatusCode)
}

// issueCertificate writes a new self-signed pair, and returns a pool that trusts it alone.
func (s *site) issueCertificate() *x509.CertPool {
	public, private, err := ed25519.GenerateKey(rand.Reader)
	require.NoError(s.t, err)
	template := &x509.Certificate{NotAfter: time.Now().Add(time.Hour), IPAddresses: []net.IP{net.IPv4(127, 0, 0, 1)}}
	certificate, err := x509.CreateCertificate(rand.Reader, template, template, public, private)
	require.NoError(s.t, err)
	key, err := x509.MarshalPKCS8PrivateKey(private)
	require.NoError(s.t, err)
	s.write("cert.pem", string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: certificate})))
	s.write("key.pem", string(pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: key})))
	pool := x509.NewCertPool()
	require.True(s.t, pool.AppendCertsFromPEM([]byte(s.read("cert.pem"))))
	return pool
}

func TestServeSpeaksHTTPSAndPicksUpARenewedCertificate(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	first := s.issueCertificate()
	_, address := s.serve("--tls-cert", "cert.pem", "--tls-key", "key.pem")
	readyUnder := func(roots *x509.CertPool) bool {
		client := http.Client{Transport: &http.Transport{TLSClientConfig: &tls.Config{RootCAs: roots}, DisableKeepAlives: true}}
		response, err := client.Get("https://" + address + "/readyz")
		return err == nil && response.Body.Close() == nil && response.StatusCode == http.StatusOK
	}
	require.True(t, readyUnder(first))
	renewed := s.issueCertificate()
	require.Eventually(t, func() bool { return readyUnder(renewed) }, time.Minute, 100*time.Millisecond)
}
