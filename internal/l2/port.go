// Package l2 sends and receives ARP, NDP and the agents' heartbeats on one link, and lists the host's links.
// It decides nothing.
//
// It uses packet sockets, which need NET_RAW. They see a frame before the host's firewall does, and need no address.
package l2

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"net"
	"net/netip"
	"time"

	"github.com/mdlayher/packet"
	"golang.org/x/net/bpf"
	"golang.org/x/sync/errgroup"
	"golang.org/x/sys/unix"

	"github.com/fairlead-lb/fairlead/internal/model"
)

const (
	// HeartbeatType is the first EtherType that IEEE 802 sets aside for local use.
	HeartbeatType = 0x88b5

	maxFrameSize = 1500
	// readBufferSize holds a second of heartbeats from 100 nodes.
	readBufferSize = 2 << 20
	sendTimeout    = 100 * time.Millisecond
	backlog        = 256
)

var (
	// heartbeatGroup is locally administered. Switches flood it, and other hosts' cards ignore it.
	heartbeatGroup = model.MAC{0x03, 0x46, 0x4c, 0x00, 0x00, 0x01}
	broadcast      = model.MAC{0xff, 0xff, 0xff, 0xff, 0xff, 0xff}
)

// Message is an ARP or NDP message. It can both ask for one address and show its sender to use another.
type Message struct {
	MAC model.MAC // the sender's
	// Sender is the address that it uses. It is not valid in a probe, as for duplicate address detection.
	Sender netip.Addr
	// Wanted is the address that it asks for, if it asks.
	Wanted netip.Addr
}

// Port is this node's sockets on a link.
type Port struct {
	link   Link
	groups groups

	arp, ndp, heartbeat *packet.Conn

	messages   chan Message
	heartbeats chan []byte
}

// Open wraps [os.ErrPermission] if the process lacks NET_RAW.
func Open(link Link) (_ *Port, err error) {
	p := &Port{
		link:       link,
		groups:     groups{link: link.Index, joined: map[netip.Addr]*groupSocket{}},
		messages:   make(chan Message, backlog),
		heartbeats: make(chan []byte, backlog),
	}
	defer func() {
		if err != nil {
			p.Close()
			err = fmt.Errorf("open a packet socket on %s: %w", link.Name, err)
		}
	}()
	p.arp, err = listen(link, unix.ETH_P_ARP, nil)
	if err != nil {
		return nil, err
	}
	p.ndp, err = listen(link, unix.ETH_P_IPV6, onlyNeighborDiscovery)
	if err != nil {
		return nil, err
	}
	p.heartbeat, err = listen(link, HeartbeatType, nil)
	if err != nil {
		return nil, err
	}
	return p, p.joinHeartbeatGroup()
}

// listen opens a socket for the frames of one EtherType that pass a filter, if there is one.
//
// The kernel would also give it those of the link's VLANs, of the bond or bridge that it is a port of,
// and of VLANs that the host is not on. To answer those is to answer on the wrong link.
func listen(link Link, etherType int, filter []bpf.Instruction) (*packet.Conn, error) {
	program := []bpf.Instruction{
		bpf.LoadExtension{Num: bpf.ExtInterfaceIndex},
		bpf.JumpIf{Cond: bpf.JumpNotEqual, Val: uint32(link.Index), SkipTrue: 2},
		bpf.LoadExtension{Num: bpf.ExtType},
		bpf.JumpIf{Cond: bpf.JumpLessThan, Val: unix.PACKET_OTHERHOST, SkipTrue: 1},
		bpf.RetConstant{Val: 0},
	}
	program = append(program, filter...)
	program = append(program, bpf.RetConstant{Val: maxFrameSize})
	assembled, err := bpf.Assemble(program)
	if err != nil {
		return nil, err
	}
	config := &packet.Config{Filter: assembled}
	return packet.Listen(&net.Interface{Index: link.Index}, packet.Datagram, etherType, config)
}

func (p *Port) joinHeartbeatGroup() error {
	request := unix.PacketMreq{
		Ifindex: int32(p.link.Index),
		Type:    unix.PACKET_MR_MULTICAST,
		Alen:    uint16(len(heartbeatGroup)),
	}
	copy(request.Address[:], heartbeatGroup[:])
	raw, err := p.heartbeat.SyscallConn()
	if err != nil {
		return err
	}
	var joinErr error
	err = raw.Control(func(fd uintptr) {
		joinErr = unix.SetsockoptPacketMreq(int(fd), unix.SOL_PACKET, unix.PACKET_ADD_MEMBERSHIP, &request)
		// With less, more are lost in a stall, and sent again.
		_ = unix.SetsockoptInt(int(fd), unix.SOL_SOCKET, unix.SO_RCVBUFFORCE, readBufferSize)
	})
	return errors.Join(err, joinErr)
}

// Close leaves the multicast groups too.
func (p *Port) Close() {
	for _, conn := range []*packet.Conn{p.arp, p.ndp, p.heartbeat} {
		if conn != nil {
			_ = conn.Close()
		}
	}
	p.groups.close()
}

// Messages yields the ARP and NDP that [Port.Receive] reads.
func (p *Port) Messages() <-chan Message { return p.messages }

// Heartbeats yields the heartbeats. They have a socket and a queue of their own, so no flood of ARP crowds them out.
func (p *Port) Heartbeats() <-chan []byte { return p.heartbeats }

// Receive reads the sockets until ctx ends or one fails, as when the link goes down.
func (p *Port) Receive(ctx context.Context) error {
	readers, ctx := errgroup.WithContext(ctx)
	readers.Go(func() error { return receive(ctx, p.arp, parseARP, p.messages) })
	readers.Go(func() error { return receive(ctx, p.ndp, parseNDP, p.messages) })
	readers.Go(func() error { return receive(ctx, p.heartbeat, copyHeartbeat, p.heartbeats) })
	return readers.Wait()
}

func receive[T Message | []byte](
	ctx context.Context, conn *packet.Conn, parse func([]byte, model.MAC) (T, bool), into chan<- T,
) error {
	defer context.AfterFunc(ctx, func() { _ = conn.SetReadDeadline(time.Now()) })()
	buffer := make([]byte, maxFrameSize)
	for {
		size, from, err := conn.ReadFrom(buffer)
		if ctx.Err() != nil {
			return nil
		}
		if err != nil {
			return err
		}
		var source model.MAC
		copy(source[:], from.(*packet.Addr).HardwareAddr)
		item, ok := parse(buffer[:size], source)
		if !ok {
			continue
		}
		select {
		case into <- item:
		case <-ctx.Done():
		}
	}
}

func copyHeartbeat(payload []byte, _ model.MAC) ([]byte, bool) { return bytes.Clone(payload), true }

// SendHeartbeat sends one to every agent on the link.
func (p *Port) SendHeartbeat(datagram []byte) error {
	return send(p.heartbeat, datagram, heartbeatGroup)
}

// Answer tells the sender of a message that the address it wants is at mac.
// The frame is from this link whatever mac is, so no switch learns a wrong port.
func (p *Port) Answer(asked Message, mac model.MAC) error {
	if asked.Wanted.Is4() {
		return p.answerARP(asked, mac)
	}
	return p.answerNDP(asked, mac)
}

// Announce tells all neighbours that vip is at this link's address. Rounds count a VIP's announcements from 0.
func (p *Port) Announce(vip netip.Addr, round int) error {
	if vip.Is4() {
		return p.announceARP(vip, round)
	}
	return p.advertiseToAll(vip, p.link.MAC)
}

// Probe asks the host at mac for an address of its own. In IPv6 that takes one of this link's, from.
func (p *Port) Probe(mac model.MAC, wanted, from netip.Addr) error {
	if wanted.Is4() {
		return p.probeARP(mac, wanted)
	}
	return p.probeNDP(mac, wanted, from)
}

func send(conn *packet.Conn, payload []byte, to model.MAC) error {
	if err := conn.SetWriteDeadline(time.Now().Add(sendTimeout)); err != nil {
		return err
	}
	_, err := conn.WriteTo(payload, &packet.Addr{HardwareAddr: to[:]})
	return err
}
