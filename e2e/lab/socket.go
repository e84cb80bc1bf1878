package lab

import (
	"context"
	"errors"
	"fmt"
	"net"
	"net/netip"
	"os"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"time"

	"golang.org/x/sys/unix"
	corev1 "k8s.io/api/core/v1"
)

// Protocol is a transport protocol, as Kubernetes spells it.
type Protocol = corev1.Protocol

// The transport protocols.
const (
	TCP  = corev1.ProtocolTCP
	UDP  = corev1.ProtocolUDP
	SCTP = corev1.ProtocolSCTP
)

// Protocols lists all three protocols, for loops.
var Protocols = []Protocol{TCP, UDP, SCTP}

const (
	defaultTimeout = 5 * time.Second
	// noKeepAlive lets an idle connection be idle on the wire too.
	noKeepAlive = -1
)

// DialOption changes how a connection is made.
type DialOption func(*dialSettings)

type dialSettings struct {
	bound   bool
	port    uint16
	timeout time.Duration
}

// FromPort fixes the source port. With 0 the kernel picks one, and gives it to no other connection meanwhile.
func FromPort(port uint16) DialOption { return func(s *dialSettings) { s.bound, s.port = true, port } }

// Within replaces the 5 s that connecting, and then each answer, may take.
func Within(timeout time.Duration) DialOption { return func(s *dialSettings) { s.timeout = timeout } }

func dialSettingsOf(options []DialOption) dialSettings {
	settings := dialSettings{timeout: defaultTimeout}
	for _, option := range options {
		option(&settings)
	}
	return settings
}

// Dial connects from the host.
func (h *Host) Dial(protocol Protocol, to netip.AddrPort, options ...DialOption) (net.Conn, error) {
	var conn net.Conn
	err := h.Do(func() (err error) {
		conn, err = dialSettingsOf(options).dial(protocol, to)
		return err
	})
	if err != nil {
		return nil, fmt.Errorf("%s: %s to %s: %w", h.Name, protocol, to, classify(err))
	}
	return conn, nil
}

func (s dialSettings) dial(protocol Protocol, to netip.AddrPort) (net.Conn, error) {
	dialer := net.Dialer{Timeout: s.timeout, KeepAlive: noKeepAlive}
	network := "tcp"
	switch protocol {
	case SCTP:
		return dialSCTP(to, s)
	case UDP:
		// Nothing is sent, so a timeout could only catch a busy machine.
		network, dialer.LocalAddr, dialer.Timeout = "udp", &net.UDPAddr{Port: int(s.port)}, 0
	case TCP:
		if s.bound {
			dialer.LocalAddr, dialer.Control = &net.TCPAddr{Port: int(s.port)}, reuseAddress
		}
	default:
		return nil, errors.New("unknown protocol")
	}
	return dialer.Dial(network, to.String())
}

func reuseAddress(_, _ string, conn syscall.RawConn) error {
	var err error
	controlErr := conn.Control(func(fd uintptr) {
		err = unix.SetsockoptInt(int(fd), unix.SOL_SOCKET, unix.SO_REUSEADDR, 1)
	})
	return errors.Join(controlErr, err)
}

// Listen listens on the host with TCP or SCTP.
func (h *Host) Listen(protocol Protocol, at netip.AddrPort) (net.Listener, error) {
	config := net.ListenConfig{KeepAlive: noKeepAlive}
	config.SetMultipathTCP(false)
	var listener net.Listener
	err := h.Do(func() (err error) {
		switch protocol {
		case TCP:
			listener, err = config.Listen(context.Background(), "tcp", at.String())
		case SCTP:
			listener, err = listenSCTP(at)
		default:
			err = fmt.Errorf("%s has no connections to accept", protocol)
		}
		return err
	})
	return listener, err
}

// ListenUDP listens on the host with UDP.
func (h *Host) ListenUDP(at netip.AddrPort) (*net.UDPConn, error) {
	var socket *net.UDPConn
	err := h.Do(func() (err error) {
		socket, err = net.ListenUDP("udp", net.UDPAddrFromAddrPort(at))
		return err
	})
	return socket, err
}

// SynRetransmits counts the times that the host has had to send a SYN again. Each is a stall of a second or more.
func (h *Host) SynRetransmits() (int, error) {
	var text []byte
	err := h.Do(func() (err error) {
		text, err = os.ReadFile("/proc/thread-self/net/netstat")
		return err
	})
	if err != nil {
		return 0, err
	}
	lines := strings.Split(string(text), "\n")
	return strconv.Atoi(strings.Fields(lines[1])[slices.Index(strings.Fields(lines[0]), "TCPSynRetrans")])
}
