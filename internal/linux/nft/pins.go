package nft

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"sync"

	"github.com/mdlayher/netlink"
	"golang.org/x/sys/unix"

	"github.com/fairlead-lb/fairlead/internal/model"
)

// Pins reads and writes hand-back's sets, in a table with [model.RuleSettings.HandBack]. It is safe for concurrent use.
type Pins struct {
	mu     sync.Mutex
	socket *socket
}

// OpenPins writes nothing, and needs no table yet.
func OpenPins() (*Pins, error) {
	socket, err := openSocket()
	if err != nil {
		return nil, err
	}
	return &Pins{socket: socket}, nil
}

// Close releases the socket.
func (p *Pins) Close() { p.socket.close() }

// Add writes all of the pins or none. One that is there already stays as it is, with its count.
func (p *Pins) Add(pins ...model.Pin) error {
	if len(pins) == 0 {
		return nil
	}
	requests := addProtocols(pinningSet).requests
	for set, elements := range elementsOfPins(pins) {
		requests = append(requests, addElements(set, elements)...)
	}

	p.mu.Lock()
	defer p.mu.Unlock()
	err := p.socket.commit(requests...)
	if errors.Is(err, unix.ENFILE) {
		return model.ErrNoRoomForPins
	}
	if err != nil {
		return fmt.Errorf("add pins to nftables: %w", err)
	}
	return nil
}

// Delete removes all of the pins or none. It adds each first, since deleting one that has gone would fail.
func (p *Pins) Delete(pins ...model.Pin) error {
	var requests []netlink.Message
	for set, elements := range elementsOfPins(pins) {
		requests = slices.Concat(requests, addElements(set, elements), deleteElements(set, elements))
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	if err := p.socket.commit(requests...); err != nil {
		return fmt.Errorf("delete pins from nftables: %w", err)
	}
	return nil
}

// elementsOfPins returns them by the name of their set, each once.
func elementsOfPins(pins []model.Pin) map[string][]rawElement {
	bySet := map[string][]rawElement{}
	for _, pin := range pins {
		name := pinMapOf(pin).name()
		bySet[name] = append(bySet[name], encodePin(pin))
		if pin.Direction == model.Home {
			name = deliveredSet(pin.Family())
			bySet[name] = append(bySet[name], rawElement{key: encodeEnds(pin.Connection)})
		}
	}
	for name, elements := range bySet {
		bySet[name] = slices.Collect(maps.Keys(members(elements)))
	}
	return bySet
}

// Match returns the pin that a segment would match which arrives with these ends.
func (p *Pins) Match(direction model.PinDirection, arriving model.Connection) (model.Pin, bool, error) {
	m := pinMap{direction, arriving.Family()}
	element, err := p.get(m.name(), arriving)
	pin, held := m.decode(element)
	return pin, held, err
}

// Delivered counts the segments of a connection that is pinned home which have come as far as IPVS.
func (p *Pins) Delivered(c model.Connection) (uint64, error) {
	element, err := p.get(deliveredSet(c.Family()), c)
	return packetsOf(element), err
}

// get returns nil for an element that is not there.
func (p *Pins) get(set string, ends model.Connection) (attributes, error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	requests := elementRequests(unix.NFT_MSG_GETSETELEM, 0, set, []rawElement{{key: encodeEnds(ends)}})
	elements, err := p.read(set, requests[0])
	if len(elements) == 0 {
		return nil, err
	}
	return elements[0], nil
}

// List returns the pins of one direction. While the kernel resizes a map, it may miss some or repeat them.
func (p *Pins) List(direction model.PinDirection) ([]model.Pin, error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.list(direction)
}

func (p *Pins) list(direction model.PinDirection) ([]model.Pin, error) {
	var pins []model.Pin
	for _, family := range model.Families {
		m := pinMap{direction, family}
		elements, err := p.dump(m.name())
		if err != nil {
			return nil, err
		}
		for _, element := range elements {
			if pin, ok := m.decode(element); ok {
				pins = append(pins, pin)
			}
		}
	}
	return pins, nil
}

func (p *Pins) dump(set string) ([]attributes, error) {
	return p.read(set, setRequest(unix.NFT_MSG_GETSETELEM, netlink.Dump, set, nil))
}

func (p *Pins) read(set string, request netlink.Message) ([]attributes, error) {
	parts, err := p.socket.query(request)
	if err != nil {
		return nil, fmt.Errorf("read the nftables set %s: %w", set, err)
	}
	var elements []attributes
	for _, part := range parts {
		for _, element := range part.Get(unix.NFTA_SET_ELEM_LIST_ELEMENTS).All() {
			elements = append(elements, element)
		}
	}
	return elements, nil
}

// KeepQueueing has strays go to the agent for [QueueingLasts] from now.
// It flushes first, since before Linux 6.12 adding an element again leaves its timeout as it was.
func (p *Pins) KeepQueueing() error {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.socket.commit(append([]netlink.Message{flushSet(queuedSet)}, addProtocols(queuedSet).requests...)...)
}

// StopLookingUp spares the packets the lookups in the maps, if those are empty. The next Add undoes it.
func (p *Pins) StopLookingUp() error {
	p.mu.Lock()
	defer p.mu.Unlock()
	protocols, err := p.dump(pinningSet)
	if len(protocols) == 0 {
		return err
	}
	for _, direction := range model.PinDirections {
		pins, err := p.list(direction)
		if err != nil || len(pins) > 0 {
			return err
		}
	}
	return p.socket.commit(flushSet(pinningSet))
}
