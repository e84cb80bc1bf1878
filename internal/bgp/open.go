package bgp

import (
	"encoding/binary"
	"math"
	"net/netip"
	"os"
	"slices"
	"time"

	packet "github.com/osrg/gobgp/v3/pkg/packet/bgp"

	"github.com/fairlead-lb/fairlead/internal/model"
)

const (
	bgpVersion = 4
	// extendedParameters, as the first parameter's type, says that lengths have two bytes (RFC 9072).
	extendedParameters = 255
	// nextHopTupleSize is that of an AFI, a SAFI of two bytes and the next hop's AFI (RFC 8950).
	nextHopTupleSize = 6
)

var routeFamilies = model.PerFamily[packet.RouteFamily]{packet.RF_IPv4_UC, packet.RF_IPv6_UC}

// unicastFamily returns the family that an AFI and a SAFI name, if it is one of ours.
func unicastFamily(afi uint16, safi uint8) (family model.Family, ok bool) {
	at := slices.Index(routeFamilies[:], packet.AfiSafiToRouteFamily(afi, safi))
	return model.Family(at), at >= 0
}

// routerOpen is what we use of a router's OPEN. We read it ourselves, so that GoBGP parses no byte of the router's.
type routerOpen struct {
	asn      uint32
	holdTime uint16
	id       netip.Addr

	multiprotocol   bool // it names its families
	families        model.PerFamily[bool]
	fourByteASN     bool
	gracefulRestart bool
	ipv6NextHops    bool // it takes them for IPv4 routes
}

// negotiatedHoldTime is 0 if the router wants none.
func (o routerOpen) negotiatedHoldTime(ours time.Duration) time.Duration {
	return min(ours, time.Duration(o.holdTime)*time.Second)
}

// parseOpen follows RFC 4271, section 6.2.
func parseOpen(m message, session model.Session) (routerOpen, error) {
	body := m.body()
	if body[0] != bgpVersion {
		return routerOpen{}, refusal(unsupportedVersion, []byte{0, bgpVersion}, "BGP version %d", body[0])
	}
	open := routerOpen{
		asn:      uint32(binary.BigEndian.Uint16(body[1:])),
		holdTime: binary.BigEndian.Uint16(body[3:]),
		id:       netip.AddrFrom4([4]byte(body[5:])),
	}
	if err := open.readParameters(body[9:]); err != nil {
		return routerOpen{}, err
	}
	if !open.multiprotocol {
		open.families[model.IPv4] = true
	}
	switch {
	case session.ASN == 0 && (open.asn == 0 || open.asn == session.LocalASN):
		return routerOpen{}, refusal(badPeerAS, nil, "expected an external one, received %d", open.asn)
	case session.ASN != 0 && open.asn != session.ASN:
		return routerOpen{}, refusal(badPeerAS, nil, "expected %d, received %d", session.ASN, open.asn)
	case open.id.IsUnspecified(), session.IsIBGP() && open.id == session.RouterID:
		return routerOpen{}, refusal(badIdentifier, nil, "the identifier %s is zero or this node's own", open.id)
	case open.holdTime == 1, open.holdTime == 2:
		return routerOpen{}, refusal(unacceptableHoldTime, nil, "a hold time of %d seconds", open.holdTime)
	}
	return open, nil
}

// readParameters takes the optional parameters, with their length in front.
func (o *routerOpen) readParameters(field []byte) error {
	lengthSize := 1
	if len(field) > 1 && field[0] != 0 && field[1] == extendedParameters {
		lengthSize = 2
		field = field[2:]
	}
	parameters, rest, ok := cutValue(field, lengthSize)
	if !ok || len(rest) > 0 {
		return refusal(malformedOpen, nil, "the parameters' length is not the message's")
	}
	for len(parameters) > 0 {
		if parameters[0] != packet.BGP_OPT_CAPABILITY {
			return refusal(unsupportedParameter, nil, "a parameter of the unknown type %d", parameters[0])
		}
		var capabilities []byte
		capabilities, parameters, ok = cutValue(parameters[1:], lengthSize)
		if !ok {
			return refusal(malformedOpen, nil, "a parameter is cut short")
		}
		if err := o.readCapabilities(capabilities); err != nil {
			return err
		}
	}
	return nil
}

func (o *routerOpen) readCapabilities(list []byte) error {
	for len(list) > 0 {
		code := packet.BGPCapabilityCode(list[0])
		value, rest, ok := cutValue(list[1:], 1)
		if !ok || !o.readCapability(code, value) {
			return refusal(malformedOpen, nil, "capability %d has a wrong length", code)
		}
		list = rest
	}
	return nil
}

// readCapability ignores those that we have no use for, whatever they hold (RFC 5492).
func (o *routerOpen) readCapability(code packet.BGPCapabilityCode, value []byte) (wellFormed bool) {
	switch code {
	case packet.BGP_CAP_MULTIPROTOCOL:
		if len(value) != 4 {
			return false
		}
		o.multiprotocol = true
		family, ok := unicastFamily(binary.BigEndian.Uint16(value), value[3])
		if ok {
			o.families[family] = true
		}
	case packet.BGP_CAP_FOUR_OCTET_AS_NUMBER:
		if len(value) != 4 {
			return false
		}
		o.fourByteASN = true
		o.asn = binary.BigEndian.Uint32(value)
	case packet.BGP_CAP_GRACEFUL_RESTART:
		o.gracefulRestart = true
	case packet.BGP_CAP_EXTENDED_NEXTHOP:
		ipv4ByIPv6 := []byte{0, packet.AFI_IP, 0, packet.SAFI_UNICAST, 0, packet.AFI_IP6}
		for tuple := range slices.Chunk(value, nextHopTupleSize) {
			o.ipv6NextHops = o.ipv6NextHops || slices.Equal(tuple, ipv4ByIPv6)
		}
	}
	return true
}

// cutValue splits off a value that has its length, of one or two bytes, in front.
func cutValue(data []byte, lengthSize int) (value, rest []byte, ok bool) {
	if len(data) < lengthSize {
		return nil, nil, false
	}
	length := int(data[0])
	if lengthSize == 2 {
		length = int(binary.BigEndian.Uint16(data))
	}
	data = data[lengthSize:]
	if len(data) < length {
		return nil, nil, false
	}
	return data[:length], data[length:], true
}

// forGoBGP returns the OPEN that GoBGP gets in place of the router's.
func (o routerOpen) forGoBGP() (message, error) {
	capabilities := []packet.ParameterCapabilityInterface{
		packet.NewCapRouteRefresh(),
		// So that it ends each table with End-of-RIB, by which the relay knows that the table has been sent.
		packet.NewCapGracefulRestart(false, false, 0, nil),
		// With no family at all it would assume IPv4. This one it never shares.
		packet.NewCapMultiProtocol(packet.RF_IPv4_MC),
	}
	for _, family := range model.Families {
		if o.families[family] {
			capabilities = append(capabilities, packet.NewCapMultiProtocol(routeFamilies[family]))
		}
	}
	if o.fourByteASN {
		capabilities = append(capabilities, packet.NewCapFourOctetASNumber(o.asn))
	}
	return newOpen(o.asn, o.holdTime, o.id, capabilities)
}

// restartFlags are what our OPEN says of the time without a session (RFC 4724).
type restartFlags struct {
	restarted      bool // this is a new agent's first session
	keptForwarding bool // the router need not drop the routes that it has kept
}

// ourOpen returns the OPEN that the router gets in place of GoBGP's. GoBGP can set the
// restart flags only together, and then sends End-of-RIB for families that were not negotiated.
func ourOpen(session model.Session, flags restartFlags) (message, error) {
	capabilities := []packet.ParameterCapabilityInterface{packet.NewCapRouteRefresh()}
	var preserved []*packet.CapGracefulRestartTuple
	for _, family := range model.Families {
		if session.Families[family] {
			routeFamily := routeFamilies[family]
			capabilities = append(capabilities, packet.NewCapMultiProtocol(routeFamily))
			preserved = append(preserved, packet.NewCapGracefulRestartTuple(routeFamily, flags.keptForwarding))
		}
	}
	capabilities = append(capabilities, packet.NewCapFourOctetASNumber(session.LocalASN), hostnameCapability())
	if session.RestartTime > 0 {
		seconds := uint16(session.RestartTime.Seconds())
		capabilities = append(capabilities, packet.NewCapGracefulRestart(flags.restarted, false, seconds, preserved))
	}
	if session.Families[model.IPv4] {
		ipv4ByIPv6 := packet.NewCapExtendedNexthopTuple(packet.RF_IPv4_UC, packet.AFI_IP6)
		capabilities = append(capabilities, packet.NewCapExtendedNexthop([]*packet.CapExtendedNexthopTuple{ipv4ByIPv6}))
	}
	return newOpen(session.LocalASN, uint16(session.HoldTime.Seconds()), session.RouterID, capabilities)
}

// hostnameCapability lets a router show the node's name beside its address.
func hostnameCapability() *packet.CapFQDN {
	name, _ := os.Hostname() // an empty one is allowed
	return packet.NewCapFQDN(name, "")
}

func newOpen(
	asn uint32, holdTime uint16, id netip.Addr, capabilities []packet.ParameterCapabilityInterface,
) (message, error) {
	if asn > math.MaxUint16 {
		asn = packet.AS_TRANS
	}
	parameters := []packet.OptionParameterInterface{packet.NewOptionParameterCapability(capabilities)}
	return packet.NewBGPOpenMessage(uint16(asn), holdTime, id.String(), parameters).Serialize()
}
