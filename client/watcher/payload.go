package watcher

import (
	"encoding/json"
	"time"
)

// A Payload is the part of a webhook body that Watcher documents, for [json.Unmarshal].
type Payload struct {
	ID        string    `json:"id"`
	Type      string    `json:"type"`
	CreatedAt time.Time `json:"created_at"`
	Data      Data      `json:"data"`
}

// Data is what happened. Every event has a user; the rest depends on its type.
type Data struct {
	UserID  string `json:"user_id"`
	Watch   *Watch `json:"watch"`
	Current *Price `json:"current"`
}

// A Watch is the price watch that an event is about.
type Watch struct {
	ID     string `json:"id"`
	Status string `json:"status"`
}

// A Price is an offer for a room.
type Price struct {
	// Total is the decimal as Watcher wrote it. A float would round it.
	Total      json.Number `json:"total"`
	Currency   string      `json:"currency"`
	RoomType   string      `json:"room_type"`
	Board      string      `json:"board"`
	Refundable *bool       `json:"refundable"`
}
