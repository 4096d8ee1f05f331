package watcher

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"
	"unicode"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/catchup/catchup/schema/bom"
)

// Register makes endpoint the organisation's one webhook endpoint, which ends
// the old signing secret at once. The request is never repeated.
//
// The answer holds the only copy of the new secret, and Watcher doesn't document
// its shape. So Register only copies it to answer: save that, then call [API.SecretIn].
func (a *API) Register(ctx context.Context, endpoint string, answer io.Writer) error {
	body, err := json.Marshal(map[string]string{"url": endpoint})
	if err != nil {
		return err
	}
	return a.Client.PostOnce(ctx, a.baseURL()+"/v1/watcher/webhooks", a.header(), body, answer)
}

// SecretIn finds the signing secret in Register's answer: the member named
// "secret" at any depth, or else the one string that begins with "whsec_".
func (*API) SecretIn(answer []byte) (string, error) {
	var named, prefixed []string
	decoder := jsontext.NewDecoder(bytes.NewReader(bom.Trim(answer)), jsontext.AllowDuplicateNames(true), jsontext.AllowInvalidUTF8(true))
	for {
		token, err := decoder.ReadToken()
		if errors.Is(err, io.EOF) {
			break
		} else if err != nil {
			return "", errors.New("the answer is not JSON")
		}
		within, position := decoder.StackIndex(decoder.StackDepth())
		if isName := within == '{' && position%2 == 1; isName || token.Kind() != '"' {
			continue
		}
		switch text := token.String(); {
		case text == "" || strings.ContainsFunc(text, func(r rune) bool { return r == ' ' || !unicode.IsPrint(r) }):
		case decoder.StackPointer().LastToken() == "secret":
			named = append(named, text)
		case strings.HasPrefix(text, "whsec_"):
			prefixed = append(prefixed, text)
		}
	}
	found := named
	if len(found) == 0 {
		found = prefixed
	}
	slices.Sort(found)
	if found = slices.Compact(found); len(found) != 1 {
		return "", fmt.Errorf("the answer holds %d values that look like the secret", len(found))
	}
	return found[0], nil
}
