package handback

import (
	"errors"
	"maps"
	"slices"
	"time"

	"github.com/fairlead-lb/fairlead/internal/linux/nfqueue"
	"github.com/fairlead-lb/fairlead/internal/model"
)

// owner is the half that answers. Conntrack says what the node owns, and nftables
// what it has pinned. So it can answer as soon as the agent starts, for the connections of an earlier one too.
type owner struct {
	connections connectionTable
	pins        pinTable
	counts      *counters

	// uses has when each pin's count was first seen at its present value.
	uses map[model.Connection]use
}

type use struct {
	segments uint64
	since    time.Time
}

// answer pins the connections that the node owns. If the kernel cannot be asked, it fails: that is no "no".
func (o *owner) answer(a ask) ([]answer, error) {
	answers := make([]answer, len(a.connections))
	// fresh has the pins to write, by the ends that their segments will arrive with.
	fresh := map[model.Connection]model.Pin{}
	for i, c := range a.connections {
		var err error
		answers[i], err = o.consider(model.Pin{Connection: c, Direction: model.Home, Owner: a.owner[c.Family()]}, fresh)
		if err != nil {
			return nil, err
		}
	}

	err := o.pins.Add(slices.Collect(maps.Values(fresh))...)
	switch {
	case errors.Is(err, model.ErrNoRoomForPins):
		for i, c := range a.connections {
			if fresh[c.To(a.owner[c.Family()])].Connection == c {
				answers[i].result = unpinnable
			}
		}
	case err != nil:
		return nil, err
	default:
		o.counts.pins[model.Home].Add(int64(len(fresh)))
	}
	return answers, nil
}

// consider returns the answer for one connection, and adds its pin to fresh if that has yet to be written.
func (o *owner) consider(pin model.Pin, fresh map[model.Connection]model.Pin) (answer, error) {
	state, err := o.connections.State(pin.Connection)
	if err != nil || !state.Live() {
		return answer{result: notOwned}, err
	}
	if !pin.Owner.IsValid() {
		return answer{result: unpinnable}, nil
	}

	// A handed-back segment has lost its VIP, so one client port's connections to one port of two VIPs look alike.
	arriving := pin.To(pin.Owner)
	holder, held := fresh[arriving]
	if !held {
		holder, held, err = o.pins.Match(model.Home, arriving)
	}
	if err != nil {
		return answer{}, err
	}
	if held && holder.Connection == pin.Connection {
		delivered, err := o.pins.Delivered(pin.Connection)
		return answer{result: pinned, segments: delivered}, err
	}
	free, err := o.freeKey(pin, holder)
	if !free {
		return answer{result: unpinnable}, err
	}
	fresh[arriving] = pin
	return answer{result: pinned}, err
}

// freeKey reports whether a pin would take no other connection's segments. It deletes a holder that is out of date.
func (o *owner) freeKey(pin, holder model.Pin) (free bool, err error) {
	toNode, err := o.connections.State(pin.To(pin.Owner))
	if err != nil || toNode.Live() {
		return false, err
	}
	if holder == (model.Pin{}) {
		return true, nil
	}
	other, err := o.connections.State(holder.Connection)
	if err != nil || other.Live() {
		return false, err
	}
	return true, o.delete(holder)
}

func (o *owner) delete(pins ...model.Pin) error {
	if err := o.pins.Delete(pins...); err != nil {
		return err
	}
	for _, pin := range pins {
		o.counts.pins[pin.Direction].Add(-1)
	}
	return nil
}

// sweep deletes the pins that are idle, or whose connections have ended. It calls pause now and then, for the asks.
func (o *owner) sweep(now time.Time, pause func()) error {
	pins, err := o.pins.List(model.Home)
	if err != nil {
		return err
	}
	o.counts.pins[model.Home].Store(int64(len(pins)))
	uses := make(map[model.Connection]use, len(pins))
	for chunk := range slices.Chunk(pins, maxPerDeletion) {
		var ended []model.Pin
		for _, pin := range chunk {
			last, known := o.uses[pin.Connection]
			if !known || last.segments != pin.Segments {
				last = use{segments: pin.Segments, since: now}
			}
			state, err := o.connections.State(pin.Connection)
			if err != nil {
				return err
			}
			if state.Live() && now.Sub(last.since) < homeIdleLimit {
				uses[pin.Connection] = last
			} else {
				ended = append(ended, pin)
			}
		}
		_ = o.delete(ended...) // the next sweep tries again
		pause()
	}
	o.uses = uses
	return nil
}

// route decides on a packet of [model.RoutingQueue]. Each goes on, whatever fails.
func (o *owner) route(queued nfqueue.Packet, queue verdicts) {
	p, understood := parsePacket(queued)
	switch {
	case understood && !p.tooBig:
		o.unpin(p.connection)
	case understood && o.isPassedOn(p):
		queue.Replace(p.addressedTo(p.connection.Frontend.Addr()))
		return
	}
	queue.Accept(queued.ID)
}

// unpin deletes the pins that would take the segments of a connection which is just beginning.
func (o *owner) unpin(beginning model.Connection) {
	for _, direction := range model.PinDirections {
		pin, held, _ := o.pins.Match(direction, beginning)
		if held {
			_ = o.delete(pin) // the next check of the pin would find its connection gone
		}
	}
}

// isPassedOn reports whether an ICMP error has come by a pin.
func (o *owner) isPassedOn(p packet) bool {
	pin, held, _ := o.pins.Match(model.Home, p.connection.To(p.dest))
	return held && pin.Connection == p.connection
}
