package bgp

import (
	"context"
	"encoding/binary"
	"time"

	packet "github.com/osrg/gobgp/v3/pkg/packet/bgp"

	"github.com/fairlead-lb/fairlead/internal/model"
)

const (
	// minKeepaliveGap is all that a flood costs GoBGP, and small beside the least hold time.
	minKeepaliveGap = 100 * time.Millisecond
	// minRefreshGap is the pause between two tables that a router asks for.
	minRefreshGap = time.Second
)

var keepalive = newMessage(packet.BGP_MSG_KEEPALIVE)

// receive reads what the router sends, and returns why the session must end.
func (r *relay) receive() error {
	if err := r.establish(r.fromRouter); err != nil {
		return err
	}
	r.tellGoBGP(keepalive)
	return r.receiveEstablished(r.fromRouter)
}

// establish waits for the router's OPEN and first KEEPALIVE, unless an earlier agent has had them.
func (r *relay) establish(messages messageReader) error {
	if r.resumed != nil {
		return r.acceptOpen(r.resumed.routerOpen())
	}
	m, err := expectMessage(messages, packet.BGP_MSG_OPEN, unexpectedInOpenSent)
	if err != nil {
		return err
	}
	open, err := parseOpen(m, r.session)
	if err != nil {
		return err
	}
	if err := r.acceptOpen(open); err != nil {
		return err
	}
	_, err = expectMessage(messages, packet.BGP_MSG_KEEPALIVE, unexpectedInOpenConfirm)
	return err
}

func (r *relay) acceptOpen(open routerOpen) error {
	r.open.Store(&open)
	m, err := open.forGoBGP()
	if err != nil {
		return err
	}
	r.tellGoBGP(m)
	return nil
}

func (r *relay) receiveEstablished(messages messageReader) error {
	var lastKeepalive time.Time
	for {
		m, err := nextFromRouter(messages)
		if err != nil {
			return err
		}
		switch m.kind() {
		case packet.BGP_MSG_OPEN:
			return refusal(unexpectedInEstablished, []byte{m.kind()}, "the router sent a second OPEN")
		case packet.BGP_MSG_ROUTE_REFRESH:
			r.noteRefresh(m)
		}
		// All that an UPDATE tells us is that the router lives. One that sends them need send no KEEPALIVE.
		if time.Since(lastKeepalive) >= minKeepaliveGap {
			lastKeepalive = time.Now()
			r.tellGoBGP(keepalive)
		}
	}
}

// nextFromRouter returns a NOTIFICATION as an error.
func nextFromRouter(messages messageReader) (message, error) {
	m, err := messages.next()
	switch {
	case err != nil:
		return nil, describeSocketError(err)
	case m.kind() == packet.BGP_MSG_NOTIFICATION:
		return nil, parseRouterNotification(m)
	}
	return m, nil
}

func expectMessage(messages messageReader, kind uint8, otherwise errorCode) (message, error) {
	m, err := nextFromRouter(messages)
	if err == nil && m.kind() != kind {
		return nil, refusal(otherwise, []byte{m.kind()},
			"the router sent a message of type %d before the session was up", m.kind())
	}
	return m, err
}

// tellGoBGP can fail only if GoBGP has closed its end. The other direction then knows why, and ends the relay.
func (r *relay) tellGoBGP(m message) { _, _ = r.gobgp.Write(m) }

// noteRefresh ignores another family, as RFC 2918 asks, and the subtypes of RFC 7313, which we do not offer.
func (r *relay) noteRefresh(m message) {
	body := m.body()
	subtype := body[2]
	family, ok := unicastFamily(binary.BigEndian.Uint16(body), body[3])
	if ok && subtype == 0 {
		signal(r.refreshWanted[family])
	}
}

// paceRefreshes asks GoBGP for a table only once the last has been sent, since it would queue them without limit.
// All the requests that come meanwhile are answered by one table. A family that was not negotiated has none.
func (r *relay) paceRefreshes(ctx context.Context, family model.Family) {
	afi, safi := packet.RouteFamilyToAfiSafi(routeFamilies[family])
	refresh := newMessage(packet.BGP_MSG_ROUTE_REFRESH, byte(afi>>8), byte(afi), 0, safi)
	for await(ctx, r.tableSent[family]) && await(ctx, r.refreshWanted[family]) {
		r.tellGoBGP(refresh)
		await(ctx, time.After(minRefreshGap))
	}
}

// await reports whether the event came before the end of ctx.
func await[T any](ctx context.Context, event <-chan T) bool {
	select {
	case <-ctx.Done():
		return false
	case <-event:
		return ctx.Err() == nil
	}
}
