package l2

import (
	"fmt"
	"iter"
	"net"
	"net/netip"
	"sync"

	"github.com/mdlayher/ndp"
	"golang.org/x/sys/unix"
)

// groupsPerSocket keeps below net.core.optmem_max, which before Linux 6.9 ends a socket's joins at about 360.
const groupsPerSocket = 128

// groups are the solicited-node groups that the host has joined for VIPs.
// Without the join, its card and any switch that snoops MLD drop the solicitations.
type groups struct {
	link int

	mu      sync.Mutex
	closed  bool
	sockets []*groupSocket
	joined  map[netip.Addr]*groupSocket
}

// groupSocket is bound to no port, and only holds memberships.
type groupSocket struct {
	fd    int
	count int
}

// SetGroups joins the solicited-node groups of the IPv6 addresses among vips, and leaves any others.
// It returns why it could not for some.
func (p *Port) SetGroups(vips iter.Seq[netip.Addr]) map[netip.Addr]error {
	g := &p.groups
	g.mu.Lock()
	defer g.mu.Unlock()
	wanted := map[netip.Addr]bool{}
	failed := map[netip.Addr]error{}
	for vip := range vips {
		if vip.Is4() {
			continue
		}
		group, err := ndp.SolicitedNodeMulticast(vip)
		if err == nil {
			wanted[group] = true
			err = g.join(group)
		}
		if err != nil {
			failed[vip] = fmt.Errorf("join its solicited-node group on %s: %w", p.link.Name, err)
		}
	}
	for group, socket := range g.joined {
		if !wanted[group] {
			_ = g.setMembership(socket, unix.IPV6_LEAVE_GROUP, group) // it fails only if the link has gone
			socket.count--
			delete(g.joined, group)
		}
	}
	return failed
}

func (g *groups) join(group netip.Addr) error {
	if g.joined[group] != nil {
		return nil
	}
	socket, err := g.socketWithRoom()
	if err != nil {
		return err
	}
	if err := g.setMembership(socket, unix.IPV6_JOIN_GROUP, group); err != nil {
		return err
	}
	socket.count++
	g.joined[group] = socket
	return nil
}

func (g *groups) socketWithRoom() (*groupSocket, error) {
	if g.closed {
		return nil, net.ErrClosed
	}
	for _, socket := range g.sockets {
		if socket.count < groupsPerSocket {
			return socket, nil
		}
	}
	fd, err := unix.Socket(unix.AF_INET6, unix.SOCK_DGRAM|unix.SOCK_CLOEXEC, 0)
	if err != nil {
		return nil, err
	}
	socket := &groupSocket{fd: fd}
	g.sockets = append(g.sockets, socket)
	return socket, nil
}

func (g *groups) setMembership(socket *groupSocket, option int, group netip.Addr) error {
	request := unix.IPv6Mreq{Multiaddr: group.As16(), Interface: uint32(g.link)}
	return unix.SetsockoptIPv6Mreq(socket.fd, unix.IPPROTO_IPV6, option, &request)
}

func (g *groups) close() {
	g.mu.Lock()
	defer g.mu.Unlock()
	for _, socket := range g.sockets {
		_ = unix.Close(socket.fd)
	}
	g.closed = true
	g.sockets = nil
	clear(g.joined)
}
