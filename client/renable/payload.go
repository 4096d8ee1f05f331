package renable

import (
	"encoding/json"
	"time"
)

// A Payload is version 1 of Renable's message, for [json.Unmarshal]. Members whose
// shape the document doesn't give are left as JSON.
type Payload struct {
	ID         string    `json:"id"`
	Type       string    `json:"type"`
	Version    int       `json:"version"`
	Test       bool      `json:"test"`
	OccurredAt time.Time `json:"occurredAt"`
	Trigger    string    `json:"trigger"`

	Organization Organization `json:"organization"`
	Monitor      Reference    `json:"monitor"`
	Project      *Reference   `json:"project"`
	// A message has either a Catalog or a Channel.
	Catalog *Reference `json:"catalog"`
	Channel *Reference `json:"channel"`
	Run     *Run       `json:"run"`

	// Observed holds numbers, booleans and strings. What couldn't be measured is absent.
	Observed     map[string]json.RawMessage `json:"observed"`
	Event        *json.RawMessage           `json:"event"`
	Truncated    *json.RawMessage           `json:"truncated"`
	PublishHeld  *json.RawMessage           `json:"publishHeld"`
	ErrorSummary *json.RawMessage           `json:"errorSummary"`
}

// An Organization owns the monitor. Its name may be empty.
type Organization struct {
	ID   int64  `json:"id"`
	Name string `json:"name"`
}

// A Reference points at a monitor, project, catalog or channel. Its name may be empty.
type Reference struct {
	ID   string `json:"id"`
	Name string `json:"name"`
	Link string `json:"link"`
}

// A Run is the import or channel run that a message reports on.
type Run struct {
	ID         string    `json:"id"`
	Kind       string    `json:"kind"`
	Status     string    `json:"status"`
	Trigger    string    `json:"trigger"`
	StartedAt  time.Time `json:"startedAt"`
	FinishedAt time.Time `json:"finishedAt"`
	Link       string    `json:"link"`
	// Counters differ by kind, and are partial after a failed run.
	Counters map[string]json.Number `json:"counters"`
}
