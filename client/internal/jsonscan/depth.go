package jsonscan

import (
	"bytes"
	"errors"
)

// ErrTooDeep is the error for JSON nested past the decoder's limit.
var ErrTooDeep = errors.New("the JSON is nested about 10,000 deep, or more")

const maxDepth = 10_000

// Shallow returns a copy of text that a Scanner can get through: whatever is
// inside the deepest arrays and objects that it may enter is replaced by spaces.
func Shallow(text []byte) []byte {
	shallow := bytes.Clone(text)
	depth, inString, escaped := 0, false, false
	for i, b := range text {
		before := depth
		switch {
		case escaped:
			escaped = false
		case inString:
			escaped, inString = b == '\\', b != '"'
		case b == '"':
			inString = true
		case b == '[' || b == '{':
			depth++
		case b == ']' || b == '}':
			depth--
		}
		if min(before, depth) >= maxDepth {
			shallow[i] = ' '
		}
	}
	return shallow
}
