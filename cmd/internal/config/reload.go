package config

import (
	"crypto/tls"
	"errors"
	"log/slog"
	"reflect"
	"sync"
	"time"
)

// rereadEvery is how often a file is read again, at most.
const rereadEvery = time.Second

// reloading reads a value, and returns a function for the current one. It compares
// the content, because file events miss some changes, such as a replaced symbolic link.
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
		certificate, err := readText(c.TLSCert)
		if err != nil {
			return nil, about("--tls-cert", err)
		}
		key, err := readText(c.TLSKey)
		if err != nil {
			return nil, about("--tls-key", err)
		}
		pair, err := tls.X509KeyPair([]byte(certificate), []byte(key))
		return &pair, about("--tls-cert and --tls-key", err)
	})
}
