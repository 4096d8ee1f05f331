package console

import (
	"testing"

	"github.com/stretchr/testify/assert"
)

func TestPrintableEscapesWhatATerminalWouldObey(t *testing.T) {
	assert.Equal(t, `Hôtel '東京' \x1b[2J\r\n\u009b\u202e`+"\ufffd", Printable("Hôtel '東京' \x1b[2J\r\n\u009b\u202e\x9b"))
}
