package bgp

import (
	"context"
	"errors"
	"fmt"
	"math"
	"net"
	"net/netip"
	"syscall"
	"time"

	"golang.org/x/sys/unix"

	"github.com/fairlead-lb/fairlead/internal/model"
)

// dialTimeout lets the kernel repeat the SYN once.
const dialTimeout = 2 * time.Second

// ttlOptions are the socket options of one family.
type ttlOptions struct{ level, send, leastReceived int }

var ttlOptionsOf = model.PerFamily[ttlOptions]{
	model.IPv4: {unix.IPPROTO_IP, unix.IP_TTL, unix.IP_MINTTL},
	model.IPv6: {unix.IPPROTO_IPV6, unix.IPV6_UNICAST_HOPS, unix.IPV6_MINHOPCOUNT},
}

// dial connects to the router. opened is called with the socket before it sends anything.
func dial(ctx context.Context, session model.Session, opened func(fd int)) (net.Conn, error) {
	dialer := net.Dialer{
		Timeout: dialTimeout,
		Control: beforeConnect(func(fd int) error {
			opened(fd)
			return setSocketOptions(fd, session)
		}),
	}
	if session.Source.IsValid() {
		dialer.LocalAddr = net.TCPAddrFromAddrPort(netip.AddrPortFrom(session.Source, 0))
	}
	return dialer.DialContext(ctx, "tcp", withoutZone(session.Address))
}

// withoutZone is for a socket that is bound to the link. Go remembers a zone's index, which a new link changes.
func withoutZone(router netip.AddrPort) string {
	return netip.AddrPortFrom(router.Addr().WithZone(""), router.Port()).String()
}

// beforeConnect returns a [net.Dialer]'s Control.
func beforeConnect(prepare func(fd int) error) func(_, _ string, _ syscall.RawConn) error {
	return func(_, _ string, socket syscall.RawConn) error {
		var prepareErr error
		err := socket.Control(func(fd uintptr) { prepareErr = prepare(int(fd)) })
		return errors.Join(err, prepareErr)
	}
}

func setSocketOptions(fd int, session model.Session) error {
	router := session.Address.Addr()
	if err := bindToDevice(fd, session); err != nil {
		return err
	}
	if session.Password != (model.Password{}) {
		if err := setPassword(fd, router, session.Password); err != nil {
			return fmt.Errorf("set the TCP MD5 password: %w", err)
		}
	}
	if err := setTTL(fd, session); err != nil {
		return fmt.Errorf("set the TTL: %w", err)
	}
	return nil
}

// bindToDevice needs no VRF for a link-local router, since its link is in it.
func bindToDevice(fd int, session model.Session) error {
	kind, name := "link", session.Address.Addr().Zone()
	if name == "" {
		kind, name = "VRF", session.VRF
	}
	if name == "" {
		return nil
	}
	if err := unix.BindToDevice(fd, name); err != nil {
		return fmt.Errorf("bind to the %s %s: %w", kind, name, err)
	}
	return nil
}

func setPassword(fd int, router netip.Addr, password model.Password) error {
	// Where the address lies in a sockaddr_in and a sockaddr_in6, counted from the port.
	addressAt := model.PerFamily[int]{2, 6}
	family := model.FamilyOf(router)
	var signature unix.TCPMD5Sig
	signature.Addr.Family = model.PerFamily[uint16]{unix.AF_INET, unix.AF_INET6}[family]
	copy(signature.Addr.Data[addressAt[family]:], router.AsSlice())
	signature.Keylen = uint16(copy(signature.Key[:], password.Reveal()))
	return unix.SetsockoptTCPMD5Sig(fd, unix.IPPROTO_TCP, unix.TCP_MD5SIG, &signature)
}

func setTTL(fd int, session model.Session) error {
	options := ttlOptionsOf[model.FamilyOf(session.Address.Addr())]
	hops := max(1, int(session.Multihop))
	switch {
	case session.TTLSecurity: // RFC 5082
		return errors.Join(
			unix.SetsockoptInt(fd, options.level, options.send, math.MaxUint8),
			unix.SetsockoptInt(fd, options.level, options.leastReceived, math.MaxUint8+1-hops),
		)
	case session.IsIBGP():
		return nil
	}
	return unix.SetsockoptInt(fd, options.level, options.send, hops)
}

// sourceOf returns the address that a session would come from, without a zone. It sends nothing.
func sourceOf(session model.Session) (netip.Addr, error) {
	if session.Source.IsValid() {
		return session.Source, nil
	}
	dialer := net.Dialer{Control: beforeConnect(func(fd int) error { return bindToDevice(fd, session) })}
	probe, err := dialer.Dial("udp", withoutZone(session.Address))
	if err != nil {
		return netip.Addr{}, err
	}
	source := probe.LocalAddr().(*net.UDPAddr).AddrPort().Addr()
	return source.Unmap().WithZone(""), probe.Close()
}
