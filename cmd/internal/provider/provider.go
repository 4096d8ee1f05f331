// Package provider is the table of the providers that the command knows.
package provider

import (
	"github.com/catchup/catchup/client"
	"github.com/catchup/catchup/client/watcher"
	"github.com/catchup/catchup/reconcile"
)

// Default is the provider that --base-url is for when no --source is given.
const Default = "watcher"

// A Provider is a service that sends webhooks.
type Provider struct {
	Name string
	// KeyVariable and SecretVariable are where a source named after the provider
	// finds its API key and its webhook secrets.
	KeyVariable, SecretVariable string
	// NewLog is nil for a provider that has no event log.
	NewLog func(Access) reconcile.Log
}

// Access is what it takes to call a provider's API.
type Access struct {
	Key, BaseURL string
	Client       client.Client
}

// All lists the providers.
var All = []Provider{
	{"watcher", "OEX_API_KEY", "OEX_WEBHOOK_SECRET", watcherLog},
}

func watcherLog(a Access) reconcile.Log {
	return &watcher.API{Key: a.Key, BaseURL: a.BaseURL, Client: a.Client}
}
