// Package payload fetches the payloads that a log leaves out, and looks into stored ones as leniently as they were taken in.
package payload

import (
	"bytes"
	"slices"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/catchup/catchup/schema/bom"
)

var lenientJSON = json.JoinOptions(jsontext.AllowDuplicateNames(true), jsontext.AllowInvalidUTF8(true))

// Member returns the JSON text of one of a payload's members, or "" if it has none, or null, by that name.
func Member(payload []byte, name string) string {
	var members map[string]jsontext.Value
	if name == "" || json.Unmarshal(bom.Trim(payload), &members, lenientJSON) != nil || members[name].Kind() == 'n' {
		return ""
	}
	return string(members[name])
}

// Same compares some members of two payloads or, if none are named, the whole.
func Same(a, b []byte, members []string) bool {
	if a, b = bom.Trim(a), bom.Trim(b); bytes.Equal(a, b) {
		return true
	}
	var inA, inB map[string]jsontext.Value
	if len(members) == 0 || json.Unmarshal(a, &inA, lenientJSON) != nil || json.Unmarshal(b, &inB, lenientJSON) != nil {
		return sameJSON(a, b)
	}
	return !slices.ContainsFunc(members, func(name string) bool { return !sameJSON(inA[name], inB[name]) })
}

// sameJSON disregards spacing, escapes, the order of members and how a number is spelt.
func sameJSON(a, b []byte) bool {
	canonical := func(text []byte) []byte {
		value := jsontext.Value(bytes.Clone(text))
		// Where it fails the value stays as it is. Integers stay exact, however long.
		_ = value.Canonicalize(jsontext.CanonicalizeRawInts(false), lenientJSON)
		return value
	}
	return bytes.Equal(a, b) || bytes.Equal(canonical(a), canonical(b))
}
