package monito

import (
	"encoding/json"
	"time"
)

// A Payload is a webhook body, for [json.Unmarshal]. Data is the type that is
// named after the event's type, or [json.RawMessage] to decide later.
type Payload[Data any] struct {
	ID         string    `json:"id"`
	Type       string    `json:"type"`
	APIVersion string    `json:"apiVersion"`
	CreatedAt  time.Time `json:"createdAt"`
	TenantID   string    `json:"tenantId"`
	Data       Data      `json:"data"`
}

// ProductResolved is the data of product.resolved.
type ProductResolved struct {
	Product       Product `json:"product"`
	ObservationID string  `json:"observationId"`
}

// WatchCreated is the data of watch.created.
type WatchCreated struct {
	WatchID string `json:"watchId"`
	Watch   Watch  `json:"watch"`
}

// ChangeDetected is the data of change.detected.
type ChangeDetected struct {
	Change  Change        `json:"change"`
	Product Product       `json:"product"`
	Changes []FieldChange `json:"changes"`
}

// CheckFailed is the data of check.failed.
type CheckFailed struct {
	WatchID  string `json:"watchId"`
	RunID    string `json:"runId"`
	Category string `json:"category"`
}

// WatchDegraded is the data of watch.degraded.
type WatchDegraded struct {
	WatchID string `json:"watchId"`
}

// WatchRecovered is the data of watch.recovered.
type WatchRecovered struct {
	WatchID string `json:"watchId"`
}

// A Product is a thing for sale, as last seen. Only its ID is sure to be there.
type Product struct {
	ID              string    `json:"id"`
	ClientReference string    `json:"clientReference"`
	Title           string    `json:"title"`
	Price           *Money    `json:"price"`
	ShippingCost    *Money    `json:"shippingCost"`
	StockStatus     string    `json:"stockStatus"`
	Seller          *Seller   `json:"seller"`
	ObservedAt      time.Time `json:"observedAt"`
}

// Money is an amount in a currency's smallest unit.
type Money struct {
	AmountMinor int64  `json:"amountMinor"`
	Currency    string `json:"currency"`
	Formatted   string `json:"formatted"`
}

// A Seller is who offers a product.
type Seller struct {
	Name string `json:"name"`
}

// A Watch is a standing order to check a product.
type Watch struct {
	ID        string    `json:"id"`
	ProductID string    `json:"productId"`
	Name      string    `json:"name"`
	Status    string    `json:"status"`
	NextRunAt time.Time `json:"nextRunAt"`
}

// A Change sums up what a check found.
type Change struct {
	ID      string `json:"id"`
	Summary string `json:"summary"`
}

// A FieldChange is one member of a product that changed. The kind of its values depends on the path.
type FieldChange struct {
	Path         string          `json:"path"`
	Before       json.RawMessage `json:"before"`
	After        json.RawMessage `json:"after"`
	DeltaPercent json.Number     `json:"deltaPercent"`
}
