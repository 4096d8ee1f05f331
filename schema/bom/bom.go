// Package bom is the one place that deals with byte-order marks.
package bom

import (
	"bytes"
	"io"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// NewReader reads a text file as UTF-8. It drops a leading mark, and decodes UTF-16 if the mark says so.
func NewReader(r io.Reader) io.Reader {
	return transform.NewReader(r, unicode.BOMOverride(transform.Nop))
}

// Trim drops a leading mark from text that is already UTF-8, such as JSON.
// It copies nothing, so that what is cut from the result is still the original bytes.
func Trim(text []byte) []byte { return bytes.TrimPrefix(text, []byte("\uFEFF")) }
