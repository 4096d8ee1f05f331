package schema

import "errors"

// Errors that a provider wraps to say why a webhook isn't authentic.
var (
	// ErrUnsigned means that the signature or token is missing or malformed.
	ErrUnsigned = errors.New("no well-formed signature or token")
	// ErrWrongSecret means that the signature or token matches none of the secrets.
	ErrWrongSecret = errors.New("wrong secret, or a body that changed on its way")
	// ErrClockSkew means that the signature is right, but its time is too far from ours.
	ErrClockSkew = errors.New("clock skew, or a replayed request")
)
