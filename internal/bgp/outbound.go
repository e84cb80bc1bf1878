package bgp

import (
	"cmp"
	"context"
	"time"

	packet "github.com/osrg/gobgp/v3/pkg/packet/bgp"

	"github.com/fairlead-lb/fairlead/internal/model"
)

// outbound is the half of a relay that writes to the router.
type outbound struct {
	*relay
	stalled          *time.Timer // runs during a write
	keepaliveArrived bool
	endOfRIBSent     model.PerFamily[bool]
	stale            staleRoutes
}

// begin sends our OPEN, unless an earlier agent has.
func (o *outbound) begin() error {
	if o.resumed != nil {
		o.noteKeepaliveArrived()
		o.endOfRIBSent = model.PerFamily[bool]{true, true}
		o.stale = newStaleRoutes(o.resumed)
		return nil
	}
	open, err := ourOpen(o.session, o.flags)
	if err != nil {
		return err
	}
	return o.write(open)
}

// send passes on what GoBGP writes, and returns why the session must end.
func (o *outbound) send(ctx context.Context) error {
	messages := newMessageReader(o.gobgp)
	for {
		m, err := messages.next()
		if err != nil {
			return errGoBGPClosed
		}
		switch m.kind() {
		case packet.BGP_MSG_KEEPALIVE:
			err = o.sendKeepalive(ctx, m)
		case packet.BGP_MSG_UPDATE:
			o.backlog.noteUpdate()
			err = o.sendUpdate(m)
		case packet.BGP_MSG_NOTIFICATION:
			err = endingFor(m)
		}
		if err != nil {
			return err
		}
	}
}

// sendKeepalive makes sure that the first one arrives, since the router has no session until then. One that
// requires a TTL of 255 may take our OPEN before it starts to check, and then send all that a session needs.
func (o *outbound) sendKeepalive(ctx context.Context, m message) error {
	if err := o.write(m); err != nil || o.keepaliveArrived {
		return err
	}
	ours := o.session.HoldTime
	timeout := cmp.Or(o.open.Load().negotiatedHoldTime(ours), ours)
	if err := awaitAcknowledgement(ctx, o.router, timeout); err != nil {
		return err
	}
	o.noteKeepaliveArrived()
	return nil
}

func (o *outbound) noteKeepaliveArrived() {
	o.keepaliveArrived = true
	signal(o.acknowledged)
}

// endingFor turns GoBGP's NOTIFICATION into the cause of the relay's end.
func endingFor(m message) error {
	code, data := splitNotification(m)
	if code == administrativeReset { // see server.beginGracefulRestart
		return errAllSent
	}
	return refusal(code, data, "we sent a NOTIFICATION with %s", code)
}

func (o *outbound) sendUpdate(m message) error {
	open := o.open.Load()
	if err := o.writeAll(o.early.take(open.families)); err != nil {
		return err
	}
	repeatsWithdrawal := o.early.reconcile(m)
	family, isEndOfRIB := endOfRIB(m)
	switch {
	case repeatsWithdrawal:
		return nil
	case isEndOfRIB:
		signal(o.tableSent[family])
		if err := o.writeAll(o.stale.withdrawals(family)); err != nil {
			return err
		}
		if o.endOfRIBSent[family] || o.session.RestartTime == 0 || !open.gracefulRestart {
			return nil
		}
		o.endOfRIBSent[family] = true
	case !open.ipv6NextHops && hasIPv4RoutesByIPv6(m):
		return nil // GoBGP does not look for that capability
	default:
		o.stale.refresh(m)
	}
	return o.write(m)
}

func (o *outbound) writeAll(messages []message) error {
	for _, m := range messages {
		if err := o.write(m); err != nil {
			return err
		}
	}
	return nil
}

func (o *outbound) write(m message) error {
	o.stalled.Reset(o.session.HoldTime)
	defer o.stalled.Stop()
	_, err := o.router.Write(m)
	return describeSocketError(err)
}
