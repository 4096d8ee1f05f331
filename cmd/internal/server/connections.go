package server

import (
	"container/list"
	"crypto/tls"
	"net"
	"net/http"
	"sync"
)

const maxConnections = 2048

// connections bounds how many are open by closing the one that has stalled longest.
// Refusing the newest instead would let slow clients lock the real sender out.
type connections struct {
	limit int

	mu       sync.Mutex
	byChange list.List // the connection whose state changed last is at the back
	places   map[net.Conn]*list.Element
}

func newConnections(limit int) *connections {
	return &connections{limit: limit, places: map[net.Conn]*list.Element{}}
}

func (c *connections) track(conn net.Conn, state http.ConnState) {
	if secured, ok := conn.(*tls.Conn); ok {
		conn = secured.NetConn() // closing the TLS layer would wait for the peer
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	place, known := c.places[conn]
	switch {
	case state == http.StateNew:
		c.places[conn] = c.byChange.PushBack(conn)
		if len(c.places) > c.limit {
			c.forget(c.byChange.Front()).Close()
		}
	case !known:
	case state == http.StateActive || state == http.StateIdle:
		c.byChange.MoveToBack(place)
	default:
		c.forget(place)
	}
}

func (c *connections) forget(place *list.Element) net.Conn {
	conn := c.byChange.Remove(place).(net.Conn)
	delete(c.places, conn)
	return conn
}
