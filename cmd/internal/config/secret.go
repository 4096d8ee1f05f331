package config

import (
	"errors"
	"fmt"
	"log/slog"
	"os"
	"slices"
	"strings"
	"sync"
	"time"
	"unicode"
)

// rereadEvery is how stale a secret from a file may get.
const rereadEvery = time.Second

// A Secret says where a secret is. It never holds or prints the secret, nor even
// the file's path, where people paste the secret by mistake.
type Secret struct {
	// Name is what the user set, or could set.
	Name string
	// Path is the file that holds the secret, if one does.
	Path string

	variable string
	problem  error
}

// secretOf finds a source's secret from its keys KEY-env and KEY-file, or else in the usual variable, if it has one.
func secretOf(source string, own layer, key, usual string) Secret {
	variable, inVariable := own[key+"-env"]
	path, inFile := own[key+"-file"]
	switch {
	case inVariable && inFile:
		return Secret{Name: variable.origin, problem: fmt.Errorf("set %s-env or %[1]s-file, not both", key)}
	case inFile:
		return Secret{Name: path.origin, Path: path.text}
	case inVariable:
		secret := secretIn(variable.text)
		if !secret.IsSet() {
			secret = Secret{Name: variable.origin, problem: errors.New("the variable that it names is not set")}
		}
		return secret
	case usual != "":
		return secretIn(usual)
	}
	return Secret{Name: fmt.Sprintf("sources.%s.%s-file", source, key)}
}

// secretIn finds a secret in the variable name, or in the file that name_FILE names.
func secretIn(name string) Secret {
	path, inFile := variable(name + "_FILE").Lookup()
	text, inVariable := os.LookupEnv(name)
	switch {
	case inFile && strings.TrimSpace(text) != "":
		return Secret{Name: name, problem: fmt.Errorf("%s_FILE is set too; keep one of them", name)}
	case inFile:
		return Secret{Name: name + "_FILE", Path: path}
	case inVariable:
		return Secret{Name: name, variable: name}
	}
	return Secret{Name: name}
}

// IsSet reports whether the user gave the secret, soundly or not.
func (s Secret) IsSet() bool {
	return s.variable != "" || s.Path != "" || s.problem != nil
}

// Lines reads the secrets, one a line. There is at least one, or an error.
func (s Secret) Lines() ([]string, error) {
	lines, err := s.read()
	if err != nil {
		return nil, fmt.Errorf("%s: %w", s.Name, err)
	}
	return lines, nil
}

func (s Secret) read() (lines []string, err error) {
	text := os.Getenv(s.variable)
	switch {
	case s.problem != nil:
		return nil, s.problem
	case !s.IsSet():
		return nil, errors.New("it is not set")
	case s.Path != "":
		if text, err = readText(s.Path); err != nil {
			return nil, err
		}
	}
	for line := range strings.FieldsFuncSeq(text, func(r rune) bool { return r == '\n' || r == '\r' }) {
		if line = strings.TrimSpace(line); strings.ContainsFunc(line, unicode.IsControl) {
			return nil, errors.New("it holds a control character; save it as plain UTF-8 text")
		} else if line != "" {
			lines = append(lines, line)
		}
	}
	if len(lines) == 0 {
		return nil, errors.New("it is empty")
	}
	return lines, nil
}

// Watch reads the secrets, and returns a function for the current ones. A file that
// changes is noticed within a second; one that turns empty or unreadable changes nothing.
func (s Secret) Watch(logger *slog.Logger) (func() []string, error) {
	return s.watch(logger, s.Lines)
}

// WatchOne is Watch for a secret of which there is only one, such as an API key.
func (s Secret) WatchOne(logger *slog.Logger) (func() string, error) {
	current, err := s.watch(logger, func() ([]string, error) {
		lines, err := s.Lines()
		if len(lines) > 1 {
			return nil, fmt.Errorf("%s: it has %d lines, and should hold the key alone", s.Name, len(lines))
		}
		return lines, err
	})
	return func() string { return current()[0] }, err
}

func (s Secret) watch(logger *slog.Logger, read func() ([]string, error)) (func() []string, error) {
	good, err := read()
	if err != nil || s.Path == "" {
		return func() []string { return good }, err
	}
	var mu sync.Mutex
	readAt, failing := time.Now(), false
	return func() []string {
		mu.Lock()
		defer mu.Unlock()
		if time.Since(readAt) < rereadEvery {
			return good
		}
		lines, err := read()
		if err != nil && !failing {
			logger.Warn("keeping the last good secrets", "error", err)
		} else if err == nil && !slices.Equal(lines, good) {
			logger.Info("secrets changed", "setting", s.Name, "count", len(lines))
			good = lines
		}
		readAt, failing = time.Now(), err != nil
		return good
	}, nil
}
