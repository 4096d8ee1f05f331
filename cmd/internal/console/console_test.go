package console

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestPrintableEscapesWhatATerminalWouldObey(t *testing.T) {
	assert.Equal(t, `Hôtel '東京' \x1b[2J\r\n\u009b\u202e`+"\ufffd", Printable("Hôtel '東京' \x1b[2J\r\n\u009b\u202e\x9b"))
}

func TestJSONOnATerminalEscapesWhatJSONLeavesRaw(t *testing.T) {
	const payload = "{\"a\":\"\u009b2J\x7f\u202e\U000e0001é\"}"
	for onTerminal, want := range map[bool]string{false: payload, true: `{"a":"\u009b2J\u007f\u202e\udb40\udc01é"}` + "\n"} {
		var out strings.Builder
		require.NoError(t, (&Console{stdout: &out, onTerminal: onTerminal}).Raw([]byte(payload)))
		assert.Equal(t, want, out.String())
	}
}
