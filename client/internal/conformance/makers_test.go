package conformance

import (
	"fmt"
	"net/http"
	"slices"
	"strings"
	"testing"
	"time"

	standardwebhooks "github.com/standard-webhooks/standard-webhooks/libraries/go"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	stripego "github.com/stripe/stripe-go/v85"
	stripewebhook "github.com/stripe/stripe-go/v85/webhook"

	"github.com/catchup/catchup/client/standard"
	"github.com/catchup/catchup/client/stripe"
	"github.com/catchup/catchup/schema"
	"github.com/catchup/catchup/store"
	"github.com/catchup/catchup/store/queue"
)

func TestStripesIteratorAndOurClientReadTheSameEvents(t *testing.T) {
	a := newAccount(t, providerNamed("stripe"))
	a.sync(items(0, 345))
	ours := a.stored()
	sdk := stripego.NewClient(a.key, stripego.WithBackends(stripego.NewBackendsWithConfig(&stripego.BackendConfig{URL: &a.url})))
	list := func(params stripego.ListParams) (ids []string) {
		for event, err := range sdk.V1Events.List(t.Context(), &stripego.EventListParams{ListParams: params}).All(t.Context()) {
			require.NoError(t, err)
			ids = append(ids, event.ID)
		}
		return ids
	}

	assert.Equal(t, ours[18:], list(stripego.ListParams{EndingBefore: &ours[17]}))
	slices.Reverse(ours)
	assert.Equal(t, ours, list(stripego.ListParams{}))
}

func TestStripesLibrarySignsWhatWeVerifyAndVerifiesWhatWeForward(t *testing.T) {
	db, body := newStore(t), stripeBody(items(0, 1)[0])
	signedWith := func(secret string) string {
		return stripewebhook.GenerateTestSignedPayload(&stripewebhook.UnsignedPayload{Payload: []byte(body), Secret: secret}).Header
	}
	assert.Equal(t, http.StatusUnauthorized, post(db, stripe.Webhook{}, http.Header{"Stripe-Signature": {signedWith("whsec_other")}}, body))
	duringRotation := "v1=" + strings.Repeat("0", 64) + "," + signedWith(secret) + ",v0=unused"
	require.Equal(t, http.StatusOK, post(db, stripe.Webhook{}, http.Header{"Stripe-Signature": {duringRotation}}, body))

	stored, header := recordsIn(t, db)[0], http.Header{}
	require.NoError(t, stripe.Webhook{}.Sign(header, stored.Event, secret, time.Now()))
	event, err := stripewebhook.ConstructEvent(stored.Payload, header.Get("Stripe-Signature"), secret)
	require.NoError(t, err)
	assert.Equal(t, stored.ID, event.ID)
}

func TestAStripeSubjectIsTheCustomerOrElseTheObject(t *testing.T) {
	for members, want := range map[string]string{
		`"data":{"object":{"id":"in_1","customer":{"id":"cus_1"}}}`:        "cus_1",
		`"data":{"object":{"customer":null,"id":"po_1"}}`:                  "po_1",
		`"related_object":{"id":"mtr_1"},"created":"2026-08-28T10:00:00Z"`: "mtr_1",
		`"data":{"object":{"available":[]}},"created":1e99`:                "",
	} {
		event, err := stripe.Webhook{}.Parse([]byte(`{"id":"evt_1",` + members + `}`))
		require.NoError(t, err)
		assert.Equal(t, want, event.Subject)
	}
}

func TestTheStandardWebhooksLibrarySignsWhatWeVerifyAndVerifiesWhatWeForward(t *testing.T) {
	theirs, err := standardwebhooks.NewWebhook(secret)
	require.NoError(t, err)
	db := newStore(t)
	deliver := func(prefix, id, body string, at time.Time, alter func(signature string) string) int {
		signature, err := theirs.Sign(id, at, []byte(body))
		require.NoError(t, err)
		return post(db, standard.Webhook{}, http.Header{prefix + "Id": {id}, prefix + "Timestamp": {fmt.Sprint(at.Unix())}, prefix + "Signature": {alter(signature)}}, body)
	}
	const body = `{"id":"not this","type":"user.created","timestamp":"2025-08-28T10:00:00Z","data":{"id":"user_1"}}`
	now, same := time.Now(), strings.Clone
	assert.Equal(t, http.StatusOK, deliver("Webhook-", "msg_1", body, now, func(s string) string { return "v1a,AAAA v1,AAAA " + s }))
	assert.Equal(t, http.StatusOK, deliver("Svix-", "msg_1", body, now, same))
	assert.Equal(t, http.StatusOK, deliver("Svix-", "msg_2", "no JSON", now, same))
	assert.Equal(t, http.StatusOK, deliver("Svix-", "msg_3", "", now, same))
	assert.Equal(t, http.StatusUnauthorized, deliver("Webhook-", "msg_4", body, now, func(s string) string { return "v1a" + s[2:] }))
	assert.Equal(t, http.StatusUnauthorized, deliver("Webhook-", "msg_4", body, now.Add(6*time.Minute), same))
	assert.Equal(t, http.StatusBadRequest, deliver("Webhook-", strings.Repeat("x", 1025), body, now, same))

	records := recordsIn(t, db)
	require.Len(t, records, 3)
	assert.Equal(t, schema.Event{ID: "msg_1", Type: "user.created", Subject: "user_1", CreatedAt: epoch, Payload: []byte(body)}, records[0].Event)
	for _, r := range records {
		header := http.Header{}
		require.NoError(t, standard.Webhook{}.Sign(header, r.Event, secret, now))
		require.NoError(t, theirs.Verify(r.Payload, header))
	}
	backlog, err := db.Queue("source", queue.Default).Backlog(t.Context(), store.Filter{})
	require.NoError(t, err)
	assert.Equal(t, 3, backlog.Pending)
}
