package nft

import (
	"crypto/sha256"
	"encoding/binary"
	"net/netip"
	"slices"

	"github.com/fairlead-lb/fairlead/internal/model"
)

// The node sends to a frontend by the loopback link, whose MTU is 64 KiB, and so fragments nothing. IPVS then
// drops what is too big for the way to the backend, where the kernel's own output path would fragment it.
const (
	// largeDatagram is the least MTU of IPv6. Anything longer may need fragments.
	largeDatagram = 1280
	// largeFirstDatagram lies above the first packets of QUIC, which IPVS should spread, and below most tunnels' MTU.
	largeFirstDatagram = 1400
)

func largeDatagramRules() []rule {
	isLarge := rule{protocolIs{model.UDP}, longerThan{largeDatagram}}
	return []rule{append(isLarge, isOriginal{}, goTo{chainLargeDatagram})}
}

func toAnyFrontendRules(verdict part) []rule {
	return slices.Concat(
		when(toFrontendIn(Internal), verdict),
		when(toFrontendIn(Cluster), verdict),
		when(toFrontendIn(Local), verdict),
	)
}

// In IPv4, IPVS passes what may be fragmented.
// IPv6 has no such flag, so the datagram goes round IPVS to its flow's backend.
func allowFragmentsRules() []rule {
	toBackend := setDestAddr{model.IPv6, replySourceAddr{model.IPv6}}
	return []rule{
		{clearDontFragment{}},
		{protocolIs{model.UDP}, toBackend, setUDPDestPort{replySourcePort{}}},
	}
}

// A flow that begins with such a datagram has no backend yet.
func firstLargeDatagramRule() rule {
	toTarget := dnatByMap{frontend(model.IPv6), familySet{DatagramTargets, model.IPv6}}
	return rule{protocolIs{model.UDP}, longerThan{largeFirstDatagram}, toTarget}
}

// targetScore differs between frontends, and is the same after a restart.
func targetScore(frontend model.FrontendKey, backend netip.Addr) uint64 {
	sum := sha256.Sum256(backend.AppendTo(frontend.AddrPort().AppendTo(nil)))
	return binary.BigEndian.Uint64(sum[:])
}

// datagramTarget picks that backend, and keeps to it while others come and go.
func datagramTarget(f *model.Frontend) (target netip.AddrPort, needed bool) {
	if f.Key.Protocol != model.UDP || !f.Key.Addr().Is6() {
		return netip.AddrPort{}, false
	}
	backends := f.Backends
	switch {
	case f.Detour != nil:
		backends = f.Detour.Backends
	case f.Verdict != model.Accept:
		return netip.AddrPort{}, false
	}
	var highest uint64
	for _, b := range backends {
		score := targetScore(f.Key, b.Addr.Addr())
		if b.Role.Active() && score >= highest {
			highest = score
			target = b.Addr.AddrPort()
		}
	}
	return target, target.IsValid()
}
