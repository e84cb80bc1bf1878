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
	"syscall"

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

// Port is the BFD port, which a node's sessions share. It is open only while
// there is one. The zero value is ready, and it is safe for concurrent use.
type Port struct {
	mu        sync.Mutex
	listeners model.PerFamily[*net.UDPConn]
	sessions  map[netip.Addr]*Session
}

// Open returns a session with a neighbour, which the caller must run. source may be the zero address.
func (p *Port) Open(neighbour, source netip.Addr, timers model.BFDTimers) (*Session, error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	which := model.FamilyOf(neighbour)
	sender, err := openSender(families[which], source)
	if err != nil {
		return nil, fmt.Errorf("open a BFD socket: %w", err)
	}
	if err := p.listen(which); err != nil {
		return nil, errors.Join(fmt.Errorf("open the BFD port: %w", err), sender.Close())
	}
	return p.add(neighbour, source, sender, newMachine(timers, 1+rand.N[uint32](1<<32-1))), nil
}

// add needs the lock.
func (p *Port) add(neighbour, source netip.Addr, sender *net.UDPConn, m *machine) *Session {
	// A packet that cannot be sent is one that the neighbour does not get, which is what BFD is there to notice.
	send := func(data []byte) { _, _ = sender.WriteToUDPAddrPort(data, netip.AddrPortFrom(neighbour, controlPort)) }
	var session *Session
	session = newSession(m, send, func() {
		_ = sender.Close()
		p.remove(neighbour, session)
	})
	session.neighbour = neighbour
	session.source = source
	session.sender = sender
	if p.sessions == nil {
		p.sessions = map[netip.Addr]*Session{}
	}
	p.sessions[neighbour] = session
	return session
}

func (p *Port) remove(neighbour netip.Addr, session *Session) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.sessions[neighbour] == session {
		delete(p.sessions, neighbour)
	}
	for which, listener := range p.listeners {
		if listener != nil && len(p.sessions) == 0 {
			_ = listener.Close()
			p.listeners[which] = nil
		}
	}
}

func (p *Port) listen(which model.Family) error {
	if p.listeners[which] != nil {
		return nil
	}
	f := families[which]
	listener, err := f.open(&net.UDPAddr{Port: controlPort}, map[int]int{f.receiveTTL: 1})
	if err == nil {
		p.listeners[which] = listener
		go p.read(f, listener) // until it is closed or passed on
	}
	return err
}

func (p *Port) read(f family, listener *net.UDPConn) {
	data := make([]byte, 256)
	control := make([]byte, 64)
	for {
		n, controlSize, _, from, err := listener.ReadMsgUDPAddrPort(data, control)
		if errors.Is(err, net.ErrClosed) || errors.Is(err, os.ErrDeadlineExceeded) {
			return
		}
		if err == nil {
			p.dispatch(from.Addr(), f.ttlIn(control[:controlSize]), data[:n])
		}
	}
}

func (p *Port) dispatch(from netip.Addr, ttl int, data []byte) {
	received, err := parse(data)
	if err != nil || ttl != oneHop {
		return
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	// Once the neighbour knows our discriminator, that alone picks the session (RFC 5881, 6).
	for neighbour, session := range p.sessions {
		if received.yours == session.machine.discriminator || received.yours == 0 && neighbour == from {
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

// openSender binds a port of the range that RFC 5881 prescribes.
func openSender(f family, source netip.Addr) (conn *net.UDPConn, err error) {
	for range 100 {
		at := netip.AddrPortFrom(source, firstSourcePort+rand.N[uint16](1<<16-firstSourcePort))
		conn, err = f.open(net.UDPAddrFromAddrPort(at), map[int]int{f.ttl: oneHop, f.class: networkControl})
		if !errors.Is(err, syscall.EADDRINUSE) {
			break
		}
	}
	return conn, err
}

func (f family) open(at *net.UDPAddr, options map[int]int) (*net.UDPConn, error) {
	conn, err := net.ListenUDP(f.network, at)
	if err != nil {
		return nil, err
	}
	raw, err := conn.SyscallConn()
	if err == nil {
		controlErr := raw.Control(func(fd uintptr) {
			for option, value := range options {
				err = errors.Join(err, unix.SetsockoptInt(int(fd), f.level, option, value))
			}
		})
		err = errors.Join(err, controlErr)
	}
	if err != nil {
		return nil, errors.Join(err, conn.Close())
	}
	return conn, nil
}
