package nft

import (
	"errors"
	"fmt"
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
	err := p.write(addElements, pins)
	if errors.Is(err, unix.ENFILE) {
		return model.ErrNoRoomForPins
	}
	if err != nil {
		return fmt.Errorf("add pins to nftables: %w", err)
	}
	return nil
}

// Delete removes all of the pins or none. It fails if one has gone.
func (p *Pins) Delete(pins ...model.Pin) error {
	if err := p.write(deleteElements, pins); err != nil {
		return fmt.Errorf("delete pins from nftables: %w", err)
	}
	return nil
}

func (p *Pins) write(requestsFor func(string, []rawElement) []netlink.Message, pins []model.Pin) error {
	byMap := map[pinMap][]rawElement{}
	for _, pin := range pins {
		byMap[pinMapOf(pin)] = append(byMap[pinMapOf(pin)], encodePin(pin))
	}
	var requests []netlink.Message
	for m, elements := range byMap {
		requests = append(requests, requestsFor(m.name(), elements)...)
	}
	return p.commit(requests...)
}

func (p *Pins) commit(requests ...netlink.Message) error {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.socket.commit(requests...)
}

// Match returns the pin that a segment would match which arrives with these ends.
func (p *Pins) Match(direction model.PinDirection, arriving model.Connection) (model.Pin, bool, error) {
	m := pinMap{direction, arriving.Family()}
	requests := elementRequests(unix.NFT_MSG_GETSETELEM, 0, m.name(), []rawElement{{key: encodeEnds(arriving)}})
	pins, err := p.read(m, requests[0])
	if len(pins) == 0 {
		return model.Pin{}, false, err
	}
	return pins[0], true, err
}

// List returns the pins of one direction. While others are written, it may miss some or repeat them.
func (p *Pins) List(direction model.PinDirection) ([]model.Pin, error) {
	var all []model.Pin
	for _, family := range model.Families {
		m := pinMap{direction, family}
		pins, err := p.read(m, setRequest(unix.NFT_MSG_GETSETELEM, netlink.Dump, m.name(), nil))
		if err != nil {
			return nil, err
		}
		all = append(all, pins...)
	}
	return all, nil
}

func (p *Pins) read(m pinMap, request netlink.Message) ([]model.Pin, error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	parts, err := p.socket.query(request)
	if err != nil {
		return nil, fmt.Errorf("read the nftables map %s: %w", m.name(), err)
	}
	var pins []model.Pin
	for _, part := range parts {
		for _, element := range part.get(unix.NFTA_SET_ELEM_LIST_ELEMENTS).all() {
			if pin, ok := m.decode(element); ok {
				pins = append(pins, pin)
			}
		}
	}
	return pins, nil
}

// KeepQueueing has strays go to the agent for [QueueingLasts] from now.
// It flushes first, since before Linux 6.12 adding an element again leaves its timeout as it was.
func (p *Pins) KeepQueueing() error {
	return script{newCommand("flush set "+ourTable+" "+queuedSet, flushSet(queuedSet)), addQueuedProtocols()}.
		run(p.commit)
}
