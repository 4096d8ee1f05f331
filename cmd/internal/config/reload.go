package config

import (
	"crypto/tls"
	"errors"
	"fmt"
	"log/slog"
	"reflect"
	"sync"
	"time"
)

// rereadEvery is how stale something from a file may get.
const rereadEvery = time.Second

// reloading reads a value, and returns a function for the current one. Looking at
// the content, not for file events, sees a change however it was made.
func reloading[T any](logger *slog.Logger, setting string, read func() (T, error)) (func() T, error) {
	good, err := read()
	var mu sync.Mutex
	readAt, failing := time.Now(), false
	return func() T {
		mu.Lock()
		defer mu.Unlock()
		if time.Since(readAt) < rereadEvery {
			return good
		}
		current, err := read()
		if err != nil && !failing {
			logger.Warn("keeping the last good value", "error", err)
		} else if err == nil && !reflect.DeepEqual(current, good) {
			logger.Info("picked up a change", "setting", setting)
			good = current
		}
		readAt, failing = time.Now(), err != nil
		return good
	}, err
}

// WatchCertificate returns a function for the current certificate, or nil without
// TLS. While a renewal has replaced only one of the two files, the old pair stays.
func (c *Config) WatchCertificate(logger *slog.Logger) (func() *tls.Certificate, error) {
	if c.TLSCert == "" && c.TLSKey == "" {
		return nil, nil
	}
	if c.TLSCert == "" || c.TLSKey == "" {
		return nil, errors.New("--tls-cert and --tls-key go together")
	}
	return reloading(logger, "--tls-cert", func() (*tls.Certificate, error) {
		certificate, certErr := readText(c.TLSCert)
		key, keyErr := readText(c.TLSKey)
		pair, err := tls.X509KeyPair([]byte(certificate), []byte(key))
		switch {
		case certErr != nil:
			return nil, fmt.Errorf("--tls-cert: %w", certErr)
		case keyErr != nil:
			return nil, fmt.Errorf("--tls-key: %w", keyErr)
		case err != nil:
			return nil, fmt.Errorf("--tls-cert and --tls-key: %w", err)
		}
		return &pair, nil
	})
}
