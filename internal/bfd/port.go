package bfd

import (
	"encoding/binary"
	"errors"
	"fmt"
	"math/rand/v2"
	"net"
	"net/netip"
	"os"
	"sync"

	"golang.org/x/sys/unix"

	"github.com/fairlead-lb/fairlead/internal/model"
)

const (
	controlPort     = 3784
	firstSourcePort = 49152
	// oneHop is the TTL of every packet. No router can pass one on with it, so it cannot be forged from afar.
	oneHop = 255
	// networkControl is the DSCP CS6, in its place in the header.
	networkControl = 0xc0
)

// family is what differs between the sockets of IPv4 and IPv6.
type family struct {
	network                               string
	level, ttl, class, receiveTTL, gotTTL int
}

var families = model.PerFamily[family]{
	model.IPv4: {
		network:    "udp4",
		level:      unix.IPPROTO_IP,
		ttl:        unix.IP_TTL,
		class:      unix.IP_TOS,
		receiveTTL: unix.IP_RECVTTL,
		gotTTL:     unix.IP_TTL,
	},
	model.IPv6: {
		network:    "udp6",
		level:      unix.IPPROTO_IPV6,
		ttl:        unix.IPV6_UNICAST_HOPS,
		class:      unix.IPV6_TCLASS,
		receiveTTL: unix.IPV6_RECVHOPLIMIT,
		gotTTL:     unix.IPV6_HOPLIMIT,
	},
}

// Path is the way to a neighbour.
type Path struct {
	Neighbour netip.Addr
	Source    netip.Addr // may be the zero address
	VRF       string     // empty for none
}

func (p Path) scope() scope { return scope{model.FamilyOf(p.Neighbour), p.VRF} }

// Port is the BFD port, which a node's sessions share. It is open only in the VRFs
// that have one. The zero value is ready, and it is safe for concurrent use.
type Port struct {
	mu        sync.Mutex
	listeners map[scope]*net.UDPConn
	sessions  map[netip.Addr]*Session
}

// Open returns a session with a neighbour, which the caller must run.
func (p *Port) Open(path Path, timers model.BFDTimers) (*Session, error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	sender, err := path.scope().openSender(path.Source)
	if err != nil {
		return nil, fmt.Errorf("open a BFD socket: %w", err)
	}
	if err := p.listen(path.scope()); err != nil {
		return nil, errors.Join(fmt.Errorf("open the BFD port: %w", err), sender.Close())
	}
	return p.add(path, sender, newMachine(timers, 1+rand.N[uint32](1<<32-1))), nil
}

// add needs the lock.
func (p *Port) add(path Path, sender *net.UDPConn, m *machine) *Session {
	// A packet that cannot be sent is one that the neighbour does not get, which is what BFD is there to notice.
	to := netip.AddrPortFrom(path.Neighbour, controlPort)
	send := func(data []byte) { _, _ = sender.WriteToUDPAddrPort(data, to) }
	var session *Session
	session = newSession(m, send, func() {
		_ = sender.Close()
		p.remove(session)
	})
	session.path = path
	session.sender = sender
	if p.sessions == nil {
		p.sessions = map[netip.Addr]*Session{}
	}
	p.sessions[path.Neighbour] = session
	return session
}

func (p *Port) remove(session *Session) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.sessions[session.path.Neighbour] == session {
		delete(p.sessions, session.path.Neighbour)
	}
	for heard, listener := range p.listeners {
		if !p.hasSessionIn(heard.vrf) {
			_ = listener.Close()
			delete(p.listeners, heard)
		}
	}
}

func (p *Port) hasSessionIn(vrf string) bool {
	for _, session := range p.sessions {
		if session.path.VRF == vrf {
			return true
		}
	}
	return false
}

func (p *Port) listen(heard scope) error {
	if p.listeners[heard] != nil {
		return nil
	}
	var others []*net.UDPConn
	for other, listener := range p.listeners {
		if other.family == heard.family {
			others = append(others, listener)
		}
	}
	listener, err := heard.openListener(others)
	if err == nil {
		p.addListener(heard, listener)
	}
	return err
}

func (p *Port) addListener(heard scope, listener *net.UDPConn) {
	if p.listeners == nil {
		p.listeners = map[scope]*net.UDPConn{}
	}
	p.listeners[heard] = listener
	go p.read(heard, listener) // until it is closed or passed on
}

func (p *Port) read(heard scope, listener *net.UDPConn) {
	data := make([]byte, 256)
	control := make([]byte, 64)
	for {
		n, controlSize, _, from, err := listener.ReadMsgUDPAddrPort(data, control)
		if errors.Is(err, net.ErrClosed) || errors.Is(err, os.ErrDeadlineExceeded) {
			return
		}
		if err == nil {
			p.dispatch(heard.vrf, from.Addr(), families[heard.family].ttlIn(control[:controlSize]), data[:n])
		}
	}
}

func (p *Port) dispatch(vrf string, from netip.Addr, ttl int, data []byte) {
	received, err := parse(data)
	if err != nil || ttl != oneHop {
		return
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	// Once the neighbour knows our discriminator, that alone picks the session (RFC 5881, 6).
	for neighbour, session := range p.sessions {
		meant := received.yours == session.machine.discriminator || received.yours == 0 && neighbour == from
		if meant && session.path.VRF == vrf {
			session.deliver(received)
		}
	}
}

func (f family) ttlIn(control []byte) int {
	messages, _ := unix.ParseSocketControlMessage(control)
	for _, m := range messages {
		if int(m.Header.Level) == f.level && int(m.Header.Type) == f.gotTTL && len(m.Data) >= 4 {
			return int(binary.NativeEndian.Uint32(m.Data))
		}
	}
	return 0
}
