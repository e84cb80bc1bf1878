package l2

import (
	"bytes"
	"encoding/binary"
	"net/netip"

	"github.com/mdlayher/ndp"
	"golang.org/x/net/bpf"
	"golang.org/x/net/icmp"
	"golang.org/x/net/ipv6"
	"golang.org/x/sys/unix"

	"github.com/fairlead-lb/fairlead/internal/model"
)

const (
	// onLinkHopLimit shows that no router has forwarded a message (RFC 4861, section 7.1).
	onLinkHopLimit   = 255
	nextHeaderOffset = 6
	// neighborMessageSize is that of a solicitation or an advertisement, up to its options.
	neighborMessageSize = 24
)

var solicitedNodeGroups = netip.MustParsePrefix("ff02::1:ff00:0/104")

// onlyNeighborDiscovery drops all IPv6 but solicitations and advertisements, so the node's traffic stays in the kernel.
var onlyNeighborDiscovery = []bpf.Instruction{
	bpf.LoadAbsolute{Off: nextHeaderOffset, Size: 1},
	bpf.JumpIf{Cond: bpf.JumpNotEqual, Val: unix.IPPROTO_ICMPV6, SkipTrue: 3},
	bpf.LoadAbsolute{Off: ipv6.HeaderLen, Size: 1},
	bpf.JumpIf{Cond: bpf.JumpEqual, Val: uint32(ipv6.ICMPTypeNeighborSolicitation), SkipTrue: 2},
	bpf.JumpIf{Cond: bpf.JumpEqual, Val: uint32(ipv6.ICMPTypeNeighborAdvertisement), SkipTrue: 1},
	bpf.RetConstant{Val: 0},
}

// parseNDP makes the checks of RFC 4861, section 7.1, since a packet socket has the frame before the kernel does.
// It reads no option: the frame has the sender's address, and an option that is unknown must be ignored.
func parseNDP(payload []byte, source model.MAC) (Message, bool) {
	header, err := ipv6.ParseHeader(payload)
	if err != nil || header.HopLimit != onLinkHopLimit ||
		header.PayloadLen < neighborMessageSize || header.PayloadLen > len(payload)-ipv6.HeaderLen {
		return Message{}, false
	}
	body := payload[ipv6.HeaderLen:][:header.PayloadLen]
	parsed, err := ndp.ParseMessage(body[:neighborMessageSize])
	if err != nil || !isIntact(body, header) {
		return Message{}, false
	}
	switch message := parsed.(type) {
	case *ndp.NeighborSolicitation:
		m := Message{MAC: source, Wanted: message.TargetAddress}
		if header.Src.IsUnspecified() {
			return m, solicitedNodeGroups.Contains(netip.AddrFrom16([16]byte(header.Dst)))
		}
		m.Sender = netip.AddrFrom16([16]byte(header.Src))
		return m, true
	case *ndp.NeighborAdvertisement:
		return Message{MAC: source, Sender: message.TargetAddress}, true
	}
	return Message{}, false
}

// isIntact reports whether an ICMPv6 message has the code 0 and the right checksum.
func isIntact(body []byte, header *ipv6.Header) bool {
	const headerSize = 4
	message := icmp.Message{Type: ipv6.ICMPType(body[0]), Body: &icmp.RawBody{Data: body[headerSize:]}}
	want, err := message.Marshal(icmp.IPv6PseudoHeader(header.Src, header.Dst))
	return err == nil && bytes.Equal(want, body)
}

// answerNDP answers duplicate address detection to all nodes, since its sender has no address yet (RFC 4861, 7.2.4).
func (p *Port) answerNDP(asked Message, mac model.MAC) error {
	if !asked.Sender.IsValid() {
		return p.advertiseToAll(asked.Wanted, mac)
	}
	message := advertisement(asked.Wanted, mac)
	message.Solicited = true
	return p.sendNDP(message, asked.Wanted, asked.Sender, asked.MAC)
}

func (p *Port) advertiseToAll(vip netip.Addr, mac model.MAC) error {
	allNodes := model.MAC{0x33, 0x33, 0, 0, 0, 1}
	return p.sendNDP(advertisement(vip, mac), vip, netip.IPv6LinkLocalAllNodes(), allNodes)
}

// advertisement overrides, or a neighbour would keep the address that it has.
func advertisement(vip netip.Addr, mac model.MAC) *ndp.NeighborAdvertisement {
	return &ndp.NeighborAdvertisement{
		Override:      true,
		TargetAddress: vip,
		Options:       []ndp.Option{&ndp.LinkLayerAddress{Direction: ndp.Target, Addr: mac[:]}},
	}
}

func (p *Port) probeNDP(mac model.MAC, wanted, from netip.Addr) error {
	message := &ndp.NeighborSolicitation{
		TargetAddress: wanted,
		Options:       []ndp.Option{&ndp.LinkLayerAddress{Direction: ndp.Source, Addr: p.link.MAC[:]}},
	}
	return p.sendNDP(message, from, wanted, mac)
}

func (p *Port) sendNDP(message ndp.Message, source, destination netip.Addr, to model.MAC) error {
	body, err := ndp.MarshalMessageChecksum(message, source, destination)
	if err != nil {
		return err
	}
	payload := []byte{ipv6.Version << 4, 0, 0, 0}
	payload = binary.BigEndian.AppendUint16(payload, uint16(len(body)))
	payload = append(payload, unix.IPPROTO_ICMPV6, onLinkHopLimit)
	payload = append(payload, source.AsSlice()...)
	payload = append(payload, destination.AsSlice()...)
	return send(p.ndp, append(payload, body...), to)
}
