package handback

import (
	"errors"
	"slices"

	"github.com/fairlead-lb/fairlead/internal/linux/nfqueue"
	"github.com/fairlead-lb/fairlead/internal/model"
)

// owner is the half that answers. It remembers nothing: conntrack says what the node owns, and nftables
// what it has pinned. So it can answer as soon as the agent starts, for the connections of an earlier one too.
type owner struct {
	connections connectionTable
	pins        pinTable
	counts      *counters
}

// answer pins the connections that the node owns. If conntrack cannot be read, it fails: that is no "no".
func (o *owner) answer(a ask) ([]answer, error) {
	answers := make([]answer, len(a.connections))
	var fresh []model.Pin
	var freshAnswers []*answer
	for i, c := range a.connections {
		state, err := o.connections.State(c)
		if err != nil {
			return nil, err
		}
		if !state.Live() {
			continue
		}
		answers[i].result = unpinnable
		pin := model.Pin{Connection: c, Direction: model.Home, Owner: a.owner[c.Family()]}
		if !pin.Owner.IsValid() || slices.ContainsFunc(fresh, sharesKeyWith(pin)) {
			continue
		}
		holder, held, err := o.pins.Match(model.Home, pin.To(pin.Owner))
		if err != nil {
			return nil, err
		}
		if held && holder.Connection == c {
			answers[i] = answer{result: pinned, segments: holder.Segments}
			continue
		}
		free, err := o.freeKey(pin, holder)
		if err != nil {
			return nil, err
		}
		if free {
			fresh = append(fresh, pin)
			freshAnswers = append(freshAnswers, &answers[i])
		}
	}

	if err := o.pins.Add(fresh...); err != nil {
		return unlessFull(answers, err)
	}
	o.counts.pins[model.Home].Add(int64(len(fresh)))
	for _, a := range freshAnswers {
		a.result = pinned
	}
	return answers, nil
}

// unlessFull gives no answer if the pins may be written at the next try, as while the table is being repaired.
func unlessFull(answers []answer, err error) ([]answer, error) {
	if errors.Is(err, model.ErrNoRoomForPins) {
		return answers, nil
	}
	return nil, err
}

// A handed-back segment has lost its VIP, so two connections from one client port to one port of two VIPs look alike.
func sharesKeyWith(pin model.Pin) func(model.Pin) bool {
	return func(other model.Pin) bool { return other.To(other.Owner) == pin.To(pin.Owner) }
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

// sweep deletes the pins of connections that have ended. It calls pause now and then, so that asks need not wait.
func (o *owner) sweep(pause func()) error {
	pins, err := o.pins.List(model.Home)
	if err != nil {
		return err
	}
	o.counts.pins[model.Home].Store(int64(len(pins)))
	for chunk := range slices.Chunk(pins, maxPerDeletion) {
		var ended []model.Pin
		for _, pin := range chunk {
			state, err := o.connections.State(pin.Connection)
			if err != nil {
				return err
			}
			if !state.Live() {
				ended = append(ended, pin)
			}
		}
		_ = o.delete(ended...) // if one has gone meanwhile, the next sweep has the others
		pause()
	}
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
