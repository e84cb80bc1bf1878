package nft

import (
	"encoding/binary"
	"net/netip"
	"strconv"

	"go4.org/netipx"

	"github.com/fairlead-lb/fairlead/internal/model"
)

// dataType is one of nft's types.
type dataType struct {
	name string
	id   uint32 // nft's number for it, which the kernel only stores
	size int    // in bytes
}

var (
	addrTypes     = model.PerFamily[dataType]{{"ipv4_addr", 7, 4}, {"ipv6_addr", 8, 16}}
	protocolType  = dataType{"inet_proto", 12, 1}
	portType      = dataType{"inet_service", 13, 2}
	icmpTypeTypes = model.PerFamily[dataType]{{"icmp_type", 14, 1}, {"icmpv6_type", 29, 1}}
)

// paddedSize is the room that the type takes in a concatenation, where each field fills whole registers.
func (t dataType) paddedSize() int {
	return (t.size + registerSize - 1) / registerSize * registerSize
}

// field is a part of an [Element] as a part of a set's key or value.
type field interface {
	dataType(model.Family) dataType
	// text returns it in nft's syntax.
	text(Element) string
	// encode returns its first and last value, which differ only for a range.
	encode(Element) (first, last []byte)
	// decode is the reverse of encode. It need not notice values that encode never returns.
	decode(e *Element, first, last []byte)
}

type keyAddr struct{}

func (keyAddr) dataType(family model.Family) dataType { return addrTypes[family] }
func (keyAddr) text(e Element) string                 { return e.Key.Addr().String() }
func (keyAddr) encode(e Element) (first, last []byte) { return single(e.Key.Addr().AsSlice()) }
func (keyAddr) decode(e *Element, first, _ []byte) {
	e.Key = model.KeyOf(netip.AddrPortFrom(decodeAddr(first), e.Key.Port()), e.Key.Protocol)
}

type keyProtocol struct{}

func (keyProtocol) dataType(model.Family) dataType { return protocolType }
func (keyProtocol) text(e Element) string          { return e.Key.Protocol.String() }
func (keyProtocol) encode(e Element) (first, last []byte) {
	return single([]byte{byte(e.Key.Protocol)})
}
func (keyProtocol) decode(e *Element, first, _ []byte) { e.Key.Protocol = model.Protocol(first[0]) }

type keyPort struct{}

func (keyPort) dataType(model.Family) dataType        { return portType }
func (keyPort) text(e Element) string                 { return strconv.Itoa(int(e.Key.Port())) }
func (keyPort) encode(e Element) (first, last []byte) { return single(encodePort(e.Key.Port())) }
func (keyPort) decode(e *Element, first, _ []byte) {
	e.Key = model.KeyOf(netip.AddrPortFrom(e.Key.Addr(), binary.BigEndian.Uint16(first)), e.Key.Protocol)
}

type sourceRange struct{}

func (sourceRange) dataType(family model.Family) dataType { return addrTypes[family] }
func (sourceRange) text(e Element) string                 { return e.Range.String() }
func (sourceRange) encode(e Element) (first, last []byte) {
	return e.Range.Addr().AsSlice(), netipx.PrefixLastIP(e.Range).AsSlice()
}

func (sourceRange) decode(e *Element, first, last []byte) {
	e.Range, _ = netipx.IPRangeFrom(decodeAddr(first), decodeAddr(last)).Prefix()
}

type targetAddr struct{}

func (targetAddr) dataType(family model.Family) dataType { return addrTypes[family] }
func (targetAddr) text(e Element) string                 { return e.Target.Addr().String() }
func (targetAddr) encode(e Element) (first, last []byte) { return single(e.Target.Addr().AsSlice()) }
func (targetAddr) decode(e *Element, first, _ []byte) {
	e.Target = netip.AddrPortFrom(decodeAddr(first), e.Target.Port())
}

type targetPort struct{}

func (targetPort) dataType(model.Family) dataType        { return portType }
func (targetPort) text(e Element) string                 { return strconv.Itoa(int(e.Target.Port())) }
func (targetPort) encode(e Element) (first, last []byte) { return single(encodePort(e.Target.Port())) }
func (targetPort) decode(e *Element, first, _ []byte) {
	e.Target = netip.AddrPortFrom(e.Target.Addr(), binary.BigEndian.Uint16(first))
}

func single(value []byte) (first, last []byte) { return value, value }

func encodePort(port uint16) []byte { return binary.BigEndian.AppendUint16(nil, port) }

func decodeAddr(data []byte) netip.Addr {
	addr, _ := netip.AddrFromSlice(data) // the data type gives the length
	return addr
}
