package l2

import (
	"net/netip"

	"github.com/mdlayher/arp"
	"golang.org/x/sys/unix"

	"github.com/fairlead-lb/fairlead/internal/model"
)

func parseARP(payload []byte, _ model.MAC) (Message, bool) {
	var p arp.Packet
	var m Message
	if p.UnmarshalBinary(payload) != nil || p.ProtocolType != unix.ETH_P_IP || !p.SenderIP.Is4() ||
		len(p.SenderHardwareAddr) != len(m.MAC) {
		return Message{}, false
	}
	m.MAC = model.MAC(p.SenderHardwareAddr)
	if !p.SenderIP.IsUnspecified() {
		m.Sender = p.SenderIP
	}
	// A request for the sender's own address is an announcement.
	if p.Operation == arp.OperationRequest && p.TargetIP != p.SenderIP {
		m.Wanted = p.TargetIP
	}
	return m, true
}

// arpEnd is the sender or the target of an ARP packet.
type arpEnd struct {
	mac  model.MAC
	addr netip.Addr
}

func (p *Port) answerARP(asked Message, mac model.MAC) error {
	target := arpEnd{asked.MAC, asked.Sender}
	if !asked.Sender.IsValid() {
		target.addr = netip.IPv4Unspecified()
	}
	return p.sendARP(arp.OperationReply, arpEnd{mac, asked.Wanted}, target, asked.MAC)
}

// announceARP takes turns between the request that RFC 5227 prescribes and a reply, which alone some devices heed.
func (p *Port) announceARP(vip netip.Addr, round int) error {
	own := arpEnd{p.link.MAC, vip}
	if round%2 == 0 {
		return p.sendARP(arp.OperationRequest, own, arpEnd{addr: vip}, broadcast)
	}
	return p.sendARP(arp.OperationReply, own, own, broadcast)
}

// probeARP has no sender's address (RFC 5227), so it needs none on the link and changes no cache.
func (p *Port) probeARP(mac model.MAC, wanted netip.Addr) error {
	return p.sendARP(arp.OperationRequest, arpEnd{p.link.MAC, netip.IPv4Unspecified()}, arpEnd{addr: wanted}, mac)
}

func (p *Port) sendARP(operation arp.Operation, sender, target arpEnd, to model.MAC) error {
	message, err := arp.NewPacket(operation, sender.mac[:], sender.addr, target.mac[:], target.addr)
	if err != nil {
		return err
	}
	payload, err := message.MarshalBinary()
	if err != nil {
		return err
	}
	return send(p.arp, payload, to)
}
