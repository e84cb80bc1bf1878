package cluster

import (
	"net/http"
	"net/netip"
	"sync"
	"sync/atomic"
	"time"

	"github.com/fairlead-lb/fairlead/e2e/lab"
	"github.com/fairlead-lb/fairlead/e2e/lab/cluster"
)

const (
	heldCount = 300
	// heldPause spreads a round of requests over six seconds, which leaves the nodes time for the rollout.
	heldPause = 20 * time.Millisecond
)

// held is long-lived connections, which are used in turn.
type held struct {
	operator
	conns  []*heldConn
	rounds *lab.Stream
}

type heldConn struct {
	client  *http.Client
	address netip.AddrPort
	broken  atomic.Bool
}

// hold opens heldCount connections, to each of the addresses in turn.
func (o operator) hold(addresses ...netip.AddrPort) *held {
	o.Helper()
	for _, address := range addresses {
		o.eventually(func() error { return get(newConnections(), address) })
	}
	h := &held{operator: o}
	for i := range heldCount {
		conn := &heldConn{client: oneConnection(), address: addresses[i%len(addresses)]}
		o.must(get(conn.client, conn.address))
		h.conns = append(h.conns, conn)
	}
	h.rounds = lab.StartStream(o.Context(), h.round)
	return h
}

func (h *held) round() error {
	var asking sync.WaitGroup
	for _, conn := range h.conns {
		asking.Go(func() {
			if !conn.broken.Load() && get(conn.client, conn.address) != nil {
				conn.broken.Store(true)
			}
		})
		time.Sleep(heldPause)
	}
	asking.Wait()
	return nil
}

// stop uses every connection once more, closes them, and returns how many have broken.
func (h *held) stop() (broken int) {
	h.Helper()
	h.must(h.rounds.Await(cluster.Patience, 2))
	h.rounds.Stop()
	for _, conn := range h.conns {
		conn.client.CloseIdleConnections()
		if conn.broken.Load() {
			broken++
		}
	}
	h.Logf("%d of %d connections broke", broken, len(h.conns))
	return broken
}
