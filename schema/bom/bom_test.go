package bom_test

import (
	"io"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/catchup/catchup/schema/bom"
)

func TestAFileIsReadAsItsMarkSaysAndOtherwiseUnchanged(t *testing.T) {
	for file, want := range map[string]string{"\uFEFFé": "é", "\xff\xfe\xe9\x00": "é", "\xfe\xff\x00\xe9": "é", "caf\xe9": "caf\xe9", "": ""} {
		got, err := io.ReadAll(bom.NewReader(strings.NewReader(file)))
		require.NoError(t, err)
		assert.Equal(t, want, string(got))
	}
}

func TestTrimCopiesNothing(t *testing.T) {
	page := []byte("\uFEFF{}")
	assert.Same(t, &page[3], &bom.Trim(page)[0])
}
