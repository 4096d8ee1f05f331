// Package jsonscan picks members out of a provider's JSON in one pass.
//
// It is strict about syntax and lenient about all else: a value of an unexpected
// kind reads as empty, and repeated names and bad UTF-8 pass. One odd payload
// must not make a whole page unreadable.
package jsonscan

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/catchup/catchup/schema/bom"
)

// maxIDLength is in bytes.
const maxIDLength = 1024

// IsID reports whether text can serve as an event ID.
func IsID(text string) bool { return text != "" && len(text) <= maxIDLength && utf8.ValidString(text) }

// A Scanner reads one JSON text. After an error it reads everything as empty,
// and Finish returns the error.
type Scanner struct {
	text    []byte
	decoder *jsontext.Decoder
	err     error
}

// New returns a Scanner at the start of text. What it returns may point into text.
func New(text []byte) *Scanner {
	text = bom.Trim(text)
	decoder := jsontext.NewDecoder(bytes.NewBuffer(text), jsontext.AllowDuplicateNames(true), jsontext.AllowInvalidUTF8(true))
	return &Scanner{text: text, decoder: decoder}
}

// Object calls member with each name of the next value, and reports whether that
// was an object. A value that member doesn't read is skipped.
func (s *Scanner) Object(member func(name []byte)) bool {
	return s.within('{', '}', func() {
		name, _ := unquote(s.value())
		before := s.decoder.InputOffset()
		member(name)
		if s.decoder.InputOffset() == before {
			s.value()
		}
	})
}

// Array calls element, which must read one value, for each element of the next
// value, and reports whether that was an array.
func (s *Scanner) Array(element func()) bool {
	return s.within('[', ']', element)
}

func (s *Scanner) within(opening, closing jsontext.Kind, each func()) bool {
	if s.err != nil || s.decoder.PeekKind() != opening {
		s.value()
		return false
	}
	for _, s.err = s.decoder.ReadToken(); s.err == nil && s.decoder.PeekKind() != closing; {
		each()
	}
	if s.err == nil {
		_, s.err = s.decoder.ReadToken()
	}
	return s.err == nil
}

// Raw returns the exact bytes of the value that read reads.
func (s *Scanner) Raw(read func()) []byte {
	start := s.decoder.InputOffset()
	read()
	end := s.decoder.InputOffset()
	return bytes.TrimLeft(s.text[start:end:end], ":, \t\r\n")
}

// Text reads a string.
func (s *Scanner) Text() string {
	text, _ := unquote(s.value())
	return string(text)
}

// Label reads a string, or a number as it is written.
func (s *Scanner) Label() string {
	value := s.value()
	if value.Kind() == '0' {
		return string(value)
	}
	text, _ := unquote(value)
	return string(text)
}

// LabelOf reads an object, and returns the Label of one of its members.
func (s *Scanner) LabelOf(member string) (label string) {
	s.Object(func(name []byte) {
		if string(name) == member {
			label = s.Label()
		}
	})
	return label
}

// FirstOf reads an object, and returns what the first of the named members that
// it has refers to: the member's Label, or that of its "id" if it is an object.
func (s *Scanner) FirstOf(members ...string) (label string) {
	best := len(members)
	s.Object(func(name []byte) {
		at := slices.Index(members[:best], string(name))
		if at < 0 {
			return
		}
		var found string
		if s.Kind() == '{' {
			found = s.LabelOf("id")
		} else {
			found = s.Label()
		}
		if found != "" {
			label, best = found, at
		}
	})
	return label
}

// Kind returns the kind of the next value, without reading it.
func (s *Scanner) Kind() jsontext.Kind { return s.decoder.PeekKind() }

// True reads a value, and reports whether it is true.
func (s *Scanner) True() bool { return s.value().Kind() == 't' }

// ID reads a string that can serve as an event ID, and reports whether anything
// but null stood there. Bad Unicode can't serve: mending it could make two IDs one.
func (s *Scanner) ID() (id string, present bool) {
	value := s.value()
	if text, exact := unquote(value); exact && len(text) <= maxIDLength {
		return string(text), true
	}
	return "", value.Kind() != 'n'
}

// Finish returns the first error, or one for anything after the value. The
// error quotes none of the text, which may hold payloads.
func (s *Scanner) Finish() error {
	offset := s.decoder.InputOffset()
	if s.err == nil && len(bytes.TrimLeft(s.text[offset:], " \t\r\n")) == 0 {
		return nil
	}
	if errors.Is(s.err, io.EOF) || errors.Is(s.err, io.ErrUnexpectedEOF) {
		return fmt.Errorf("the JSON stops after %d bytes: %w", len(s.text), io.ErrUnexpectedEOF)
	}
	if syntax, ok := errors.AsType[*jsontext.SyntacticError](s.err); ok {
		// The library has no exported error for this.
		if strings.Contains(syntax.Err.Error(), "exceeded max depth") {
			return ErrTooDeep
		}
		offset = syntax.ByteOffset
	}
	return fmt.Errorf("invalid JSON at byte %d", offset)
}

func (s *Scanner) value() (value jsontext.Value) {
	if s.err == nil {
		value, s.err = s.decoder.ReadValue()
	}
	return value
}

// unquote returns a string's text, and whether it was a string of valid Unicode.
func unquote(value jsontext.Value) (text []byte, exact bool) {
	if value.Kind() != '"' {
		return nil, false
	}
	if inner := value[1 : len(value)-1]; isPlain(inner) {
		return inner, true
	}
	text, err := jsontext.AppendUnquote(nil, value)
	return text, err == nil
}

func isPlain(text []byte) bool {
	for _, b := range text {
		if b == '\\' || b >= 0x80 {
			return false
		}
	}
	return true
}
