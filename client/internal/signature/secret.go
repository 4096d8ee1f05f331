package signature

import (
	"crypto/sha256"
	"crypto/subtle"

	"github.com/catchup/catchup/schema"
)

// Match returns the index of the first secret that fits, or [schema.ErrWrongSecret]. An empty secret never fits.
func Match(secrets []string, fits func(secret string) bool) (int, error) {
	for i, secret := range secrets {
		if secret != "" && fits(secret) {
			return i, nil
		}
	}
	return 0, schema.ErrWrongSecret
}

// Same compares two secrets by their digests, so that the time it takes reveals not even their length.
func Same(a, b string) bool {
	digestA, digestB := sha256.Sum256([]byte(a)), sha256.Sum256([]byte(b))
	return subtle.ConstantTimeCompare(digestA[:], digestB[:]) == 1
}
