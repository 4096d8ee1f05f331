package config

import (
	"errors"
	"io"
	"os"
	"strings"

	"golang.org/x/term"

	"github.com/catchup/catchup/schema/bom"
)

const maxTextSize = 1 << 20

// readText reads a small file that an editor saved. Its errors leave out the path.
func readText(path string) (text string, _ error) {
	file, err := os.Open(path)
	if err == nil {
		defer file.Close()
		text, err = decodeText(file)
	}
	if failure, ok := errors.AsType[*os.PathError](err); ok {
		return "", failure.Err
	}
	return text, err
}

// WordsFromStdin reads the words that are piped in. There is at least one, or an error.
func WordsFromStdin() ([]string, error) {
	if term.IsTerminal(int(os.Stdin.Fd())) {
		return nil, errors.New("nothing is piped in")
	}
	text, err := decodeText(os.Stdin)
	words := strings.Fields(text)
	if err == nil && len(words) == 0 {
		err = ErrEmpty
	}
	return words, err
}

func decodeText(r io.Reader) (string, error) {
	content, err := io.ReadAll(io.LimitReader(bom.NewReader(r), maxTextSize+1))
	if len(content) > maxTextSize {
		return "", errors.New("it is over 1 MiB")
	}
	return string(content), err
}
