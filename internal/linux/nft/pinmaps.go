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
	// pinningSet has the same protocols while the node has any pin.
	pinningSet = "pinning"
	// QueueingLasts is how long an element stays in queuedSet. It covers a restart.
	// A node whose agent has gone then resets again.
	QueueingLasts = 30 * time.Second
	// pinLasts is for a node whose agent has gone. An agent deletes a pin when its connection ends,
	// and asks again for one that outlasts this.
	pinLasts = 24 * time.Hour

	attrSetExpression = 17 // package unix lacks it
)

var handBackProtocols = []model.Protocol{model.TCP, icmpProtocols[model.IPv4], icmpProtocols[model.IPv6]}

// pinMap takes a segment's two ends, as it arrives, to its new destination.
type pinMap struct {
	direction model.PinDirection
	family    model.Family
}

func pinMapOf(pin model.Pin) pinMap { return pinMap{pin.Direction, pin.Family()} }

func (m pinMap) name() string {
	return m.direction.String() + model.PerFamily[string]{"4", "6"}[m.family]
}

// deliveredSet has the connections that are pinned home, and counts their segments where IPVS gets them.
func deliveredSet(family model.Family) string {
	return "delivered" + model.PerFamily[string]{"4", "6"}[family]
}

// endsKey gives the types alone of a key with both ends of a connection. A pin is no [Element].
var endsKey = concatenation{keyAddr{}, keyPort{}, keyAddr{}, keyPort{}}

func declareHandBackSets() script {
	var s script
	for _, family := range model.Families {
		for _, direction := range model.PinDirections {
			s = append(s, addSetOfEnds(pinMap{direction, family}.name(), family, new(addrTypes[family])))
		}
		s = append(s, addSetOfEnds(deliveredSet(family), family, nil))
	}
	s = append(s, addProtocolSet(pinningSet, 0), addProtocolSet(queuedSet, QueueingLasts))
	// So that a node which has only just begun to serve resets no stray.
	return append(s, addProtocols(queuedSet))
}

// addSetOfEnds declares a map if there is a value.
func addSetOfEnds(name string, family model.Family, value *dataType) command {
	kind := "set"
	types := endsKey.typeText(family)
	flags := uint32(unix.NFT_SET_TIMEOUT)
	body := attributes{}.
		WithBigEndian32(unix.NFTA_SET_ID, namedSetID).
		With(unix.NFTA_SET_TIMEOUT, encodeTimeout(pinLasts)).
		WithBigEndian32(unix.NFTA_SET_KEY_TYPE, endsKey.typeID(family)).
		WithBigEndian32(unix.NFTA_SET_KEY_LEN, uint32(endsKey.size(family))).
		WithNested(unix.NFTA_SET_DESC, attributes{}.WithBigEndian32(unix.NFTA_SET_DESC_SIZE, model.MaxPins)).
		WithNested(attrSetExpression, attributes{}.WithString(unix.NFTA_EXPR_NAME, "counter")).
		With(unix.NFTA_SET_USERDATA, setNotes())
	if value != nil {
		kind = "map"
		types += " : " + value.name
		flags |= unix.NFT_SET_MAP
		body = body.WithBigEndian32(unix.NFTA_SET_DATA_TYPE, value.id).
			WithBigEndian32(unix.NFTA_SET_DATA_LEN, uint32(value.size))
	}
	text := fmt.Sprintf("add %s %s %s { type %s ; flags timeout ; timeout %s ; size %d ; counter ; }",
		kind, ourTable, name, types, pinLasts, model.MaxPins)
	body = body.WithBigEndian32(unix.NFTA_SET_FLAGS, flags)
	return newCommand(text, setRequest(unix.NFT_MSG_NEWSET, netlink.Create, name, body))
}

// addProtocolSet takes 0 for elements that last for ever.
func addProtocolSet(name string, timeout time.Duration) command {
	properties := "type " + protocolType.name
	body := attributes{}.
		WithBigEndian32(unix.NFTA_SET_ID, namedSetID).
		WithBigEndian32(unix.NFTA_SET_KEY_TYPE, protocolType.id).
		WithBigEndian32(unix.NFTA_SET_KEY_LEN, uint32(protocolType.size)).
		With(unix.NFTA_SET_USERDATA, setNotes())
	if timeout > 0 {
		properties += " ; flags timeout ; timeout " + timeout.String()
		body = body.
			WithBigEndian32(unix.NFTA_SET_FLAGS, unix.NFT_SET_TIMEOUT).
			With(unix.NFTA_SET_TIMEOUT, encodeTimeout(timeout))
	}
	text := fmt.Sprintf("add set %s %s { %s ; }", ourTable, name, properties)
	return newCommand(text, setRequest(unix.NFT_MSG_NEWSET, netlink.Create, name, body))
}

func encodeTimeout(d time.Duration) []byte {
	return binary.BigEndian.AppendUint64(nil, uint64(d.Milliseconds()))
}

func addProtocols(set string) command {
	var elements []rawElement
	for _, protocol := range handBackProtocols {
		elements = append(elements, rawElement{key: string([]byte{byte(protocol)})})
	}
	numbers := listText(handBackProtocols, func(p model.Protocol) string { return fmt.Sprint(uint8(p)) })
	return newCommand(fmt.Sprintf("add element %s %s %s", ourTable, set, numbers), addElements(set, elements)...)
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
	if len(raw.key) != endsKey.size(m.family) {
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
	pin.Segments = packetsOf(element)
	return pin, true
}

func packetsOf(element attributes) uint64 {
	packets := element.Get(unix.NFTA_SET_ELEM_EXPR).Get(unix.NFTA_EXPR_DATA).Get(unix.NFTA_COUNTER_PACKETS)
	if packets == nil {
		return 0
	}
	return binary.BigEndian.Uint64(packets)
}

func (m pinMap) decodeEnd(data []byte) netip.AddrPort {
	size := addrTypes[m.family].size
	return netip.AddrPortFrom(decodeAddr(data[:size]), binary.BigEndian.Uint16(data[size:]))
}
