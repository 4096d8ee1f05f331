package github

import (
	"errors"
	"strings"
	"sync"
	"time"

	"github.com/golang-jwt/jwt/v5"
)

// An appToken is the JWT by which an app proves who it is.
type appToken struct {
	mu       sync.Mutex
	signed   string
	signedAt time.Time
}

// current signs a new token each minute, so that a request's token is still valid after a wait for a rate limit.
func (t *appToken) current(appID, privateKey string) (string, error) {
	t.mu.Lock()
	defer t.mu.Unlock()
	now := time.Now()
	if now.Sub(t.signedAt) < time.Minute {
		return t.signed, nil
	}
	// In a file of variables, a key's line breaks are often written as \n.
	key, err := jwt.ParseRSAPrivateKeyFromPEM([]byte(strings.ReplaceAll(privateKey, `\n`, "\n")))
	if err != nil {
		return "", errors.New("an app's key must be its private key in PEM form, which begins with -----BEGIN RSA PRIVATE KEY-----")
	}
	// GitHub allows ten minutes by its own clock, which may be a minute from ours either way.
	claims := jwt.RegisteredClaims{Issuer: appID, IssuedAt: jwt.NewNumericDate(now.Add(-time.Minute)), ExpiresAt: jwt.NewNumericDate(now.Add(9 * time.Minute))}
	if t.signed, err = jwt.NewWithClaims(jwt.SigningMethodRS256, claims).SignedString(key); err == nil {
		t.signedAt = now
	}
	return t.signed, err
}
