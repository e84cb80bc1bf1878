package nft

import (
	"encoding/binary"
	"fmt"
	"net/netip"
	"slices"
	"time"

	"github.com/mdlayher/netlink"
	"golang.org/x/sys/unix"

	"github.com/fairlead-lb/fairlead/internal/model"
)

// Hand-back's sets. They are no part of a [Table], so writing one leaves their elements alone.

const (
	// queuedSet has the protocols whose strays go to the agent.
	queuedSet = "queued"
	// QueueingLasts is how long they stay there. It covers a restart; a node whose agent has gone then resets again.
	QueueingLasts = 30 * time.Second
	// pinLasts is for a node whose agent has gone. An agent deletes a pin when its connection ends,
	// and asks again for one that outlasts this.
	pinLasts = 24 * time.Hour

	attrSetExpression = 17 // package unix lacks it
)

var queuedProtocols = []model.Protocol{model.TCP, icmpProtocols[model.IPv4], icmpProtocols[model.IPv6]}

// pinMap takes a segment's two ends, as it arrives, to its new destination.
type pinMap struct {
	direction model.PinDirection
	family    model.Family
}

func pinMapOf(pin model.Pin) pinMap { return pinMap{pin.Direction, pin.Family()} }

func (m pinMap) name() string {
	return m.direction.String() + model.PerFamily[string]{"4", "6"}[m.family]
}

// key gives the types alone. A pin is no [Element].
func (pinMap) key() concatenation { return concatenation{keyAddr{}, keyPort{}, keyAddr{}, keyPort{}} }
func (m pinMap) keySize() int     { return m.key().size(m.family) }

func declareHandBackSets() script {
	var s script
	for _, family := range model.Families {
		s = append(s, addPinMap(pinMap{model.Away, family}), addPinMap(pinMap{model.Home, family}))
	}
	// So that a node which has only just begun to serve resets no stray.
	return append(s, addQueuedSet(), addQueuedProtocols())
}

func addPinMap(m pinMap) command {
	value := addrTypes[m.family]
	text := fmt.Sprintf("add map %s %s { type %s : %s ; flags timeout ; timeout %s ; size %d ; counter ; }",
		ourTable, m.name(), m.key().typeText(m.family), value.name, pinLasts, model.MaxPins)
	body := attributes{}.
		withUint32(unix.NFTA_SET_ID, namedSetID).
		withUint32(unix.NFTA_SET_FLAGS, unix.NFT_SET_MAP|unix.NFT_SET_TIMEOUT).
		with(unix.NFTA_SET_TIMEOUT, encodeTimeout(pinLasts)).
		withUint32(unix.NFTA_SET_KEY_TYPE, m.key().typeID(m.family)).
		withUint32(unix.NFTA_SET_KEY_LEN, uint32(m.keySize())).
		withUint32(unix.NFTA_SET_DATA_TYPE, value.id).
		withUint32(unix.NFTA_SET_DATA_LEN, uint32(value.size)).
		withNested(unix.NFTA_SET_DESC, attributes{}.withUint32(unix.NFTA_SET_DESC_SIZE, model.MaxPins)).
		withNested(attrSetExpression, attributes{}.withString(unix.NFTA_EXPR_NAME, "counter")).
		with(unix.NFTA_SET_USERDATA, setNotes())
	return newCommand(text, setRequest(unix.NFT_MSG_NEWSET, netlink.Create, m.name(), body))
}

func addQueuedSet() command {
	text := fmt.Sprintf("add set %s %s { type %s ; flags timeout ; timeout %s ; }",
		ourTable, queuedSet, protocolType.name, QueueingLasts)
	body := attributes{}.
		withUint32(unix.NFTA_SET_ID, namedSetID).
		withUint32(unix.NFTA_SET_FLAGS, unix.NFT_SET_TIMEOUT).
		withUint32(unix.NFTA_SET_KEY_TYPE, protocolType.id).
		withUint32(unix.NFTA_SET_KEY_LEN, uint32(protocolType.size)).
		with(unix.NFTA_SET_TIMEOUT, encodeTimeout(QueueingLasts)).
		with(unix.NFTA_SET_USERDATA, setNotes())
	return newCommand(text, setRequest(unix.NFT_MSG_NEWSET, netlink.Create, queuedSet, body))
}

func encodeTimeout(d time.Duration) []byte {
	return binary.BigEndian.AppendUint64(nil, uint64(d.Milliseconds()))
}

func addQueuedProtocols() command {
	var elements []rawElement
	for _, protocol := range queuedProtocols {
		elements = append(elements, rawElement{key: string([]byte{byte(protocol)})})
	}
	numbers := listText(queuedProtocols, func(p model.Protocol) string { return fmt.Sprint(uint8(p)) })
	text := fmt.Sprintf("add element %s %s %s", ourTable, queuedSet, numbers)
	return newCommand(text, addElements(queuedSet, elements)...)
}

func encodePin(pin model.Pin) rawElement {
	arriving := pin.Connection
	target := pin.Owner
	if pin.Direction == model.Home {
		arriving = pin.To(pin.Owner)
		target = pin.Frontend.Addr()
	}
	return rawElement{key: encodeEnds(arriving), value: string(target.AsSlice())}
}

func encodeEnds(c model.Connection) string {
	padding := make([]byte, portType.paddedSize()-portType.size)
	return string(slices.Concat(
		c.Client.Addr().AsSlice(), encodePort(c.Client.Port()), padding,
		c.Frontend.Addr().AsSlice(), encodePort(c.Frontend.Port()), padding))
}

// decode fails for a catch-all element, which Fairlead never writes.
func (m pinMap) decode(element attributes) (model.Pin, bool) {
	raw := unmarshalElement(element)
	if len(raw.key) != m.keySize() {
		return model.Pin{}, false
	}
	key := []byte(raw.key)
	arriving := model.Connection{Client: m.decodeEnd(key), Frontend: m.decodeEnd(key[len(key)/2:])}
	target := decodeAddr([]byte(raw.value))

	pin := model.Pin{Connection: arriving, Direction: m.direction, Owner: target}
	if m.direction == model.Home {
		pin.Connection = arriving.To(target)
		pin.Owner = arriving.Frontend.Addr()
	}
	packets := element.get(unix.NFTA_SET_ELEM_EXPR).get(unix.NFTA_EXPR_DATA).get(unix.NFTA_COUNTER_PACKETS)
	if packets != nil {
		pin.Segments = binary.BigEndian.Uint64(packets)
	}
	return pin, true
}

func (m pinMap) decodeEnd(data []byte) netip.AddrPort {
	size := addrTypes[m.family].size
	return netip.AddrPortFrom(decodeAddr(data[:size]), binary.BigEndian.Uint16(data[size:]))
}
