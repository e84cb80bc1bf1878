package bfd

import (
	"context"
	"errors"
	"math/rand/v2"
	"net"
	"net/netip"
	"syscall"

	"golang.org/x/sys/unix"

	"github.com/fairlead-lb/fairlead/internal/model"
)

// scope is what one listener hears: a family, in a VRF or outside all.
type scope struct {
	family model.Family
	vrf    string
}

// socketOption is an integer option of a socket.
type socketOption struct{ level, name, value int }

// openSender binds a port of the range that RFC 5881 prescribes.
func (s scope) openSender(source netip.Addr) (conn *net.UDPConn, err error) {
	f := families[s.family]
	for range 100 {
		at := netip.AddrPortFrom(source, firstSourcePort+rand.N[uint16](1<<16-firstSourcePort))
		conn, err = s.open(at, socketOption{f.level, f.ttl, oneHop}, socketOption{f.level, f.class, networkControl})
		if !errors.Is(err, syscall.EADDRINUSE) {
			break
		}
	}
	return conn, err
}

// openListener shares the port with our listeners in other VRFs. The kernel allows that only with SO_REUSEADDR on
// both, which is set for the moment alone, so that another BFD program still finds the port taken.
func (s scope) openListener(others []*net.UDPConn) (*net.UDPConn, error) {
	f := families[s.family]
	at := netip.AddrPortFrom(netip.Addr{}, controlPort)
	receiveTTL := socketOption{f.level, f.receiveTTL, 1}
	if len(others) == 0 {
		return s.open(at, receiveTTL)
	}
	share := socketOption{unix.SOL_SOCKET, unix.SO_REUSEADDR, 1}
	unshare := socketOption{unix.SOL_SOCKET, unix.SO_REUSEADDR, 0}
	share.setOn(others...)
	defer unshare.setOn(others...)
	listener, err := s.open(at, receiveTTL, share)
	if err == nil {
		unshare.setOn(listener)
	}
	return listener, err
}

func (s scope) open(at netip.AddrPort, options ...socketOption) (*net.UDPConn, error) {
	config := net.ListenConfig{Control: func(_, _ string, raw syscall.RawConn) error {
		var results []error
		err := raw.Control(func(fd uintptr) {
			if s.vrf != "" {
				results = append(results, unix.BindToDevice(int(fd), s.vrf))
			}
			for _, option := range options {
				results = append(results, option.set(fd))
			}
		})
		return errors.Join(append(results, err)...)
	}}
	address := net.UDPAddrFromAddrPort(at).String() // which leaves out an address that is not valid
	conn, err := config.ListenPacket(context.Background(), families[s.family].network, address)
	if err != nil {
		return nil, err
	}
	return conn.(*net.UDPConn), nil
}

func (o socketOption) set(fd uintptr) error {
	return unix.SetsockoptInt(int(fd), o.level, o.name, o.value)
}

// setOn can fail only on a socket that is closed.
func (o socketOption) setOn(conns ...*net.UDPConn) {
	for _, conn := range conns {
		if raw, err := conn.SyscallConn(); err == nil {
			_ = raw.Control(func(fd uintptr) { _ = o.set(fd) })
		}
	}
}

// scopeOf returns that of a listener which an earlier agent opened.
func scopeOf(listener *net.UDPConn) (scope, error) {
	s := scope{family: model.FamilyOf(listener.LocalAddr().(*net.UDPAddr).AddrPort().Addr().Unmap())}
	raw, err := listener.SyscallConn()
	if err != nil {
		return s, err
	}
	controlErr := raw.Control(func(fd uintptr) {
		s.vrf, err = unix.GetsockoptString(int(fd), unix.SOL_SOCKET, unix.SO_BINDTODEVICE)
	})
	return s, errors.Join(err, controlErr)
}
