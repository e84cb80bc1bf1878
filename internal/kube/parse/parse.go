package parse

import (
	"fmt"
	"math"
	"net/netip"
	"slices"
	"strings"

	"go4.org/netipx"
	corev1 "k8s.io/api/core/v1"
	netutils "k8s.io/utils/net"

	"github.com/fairlead-lb/fairlead/internal/model"
)

// issues gathers what is wrong with one object into one issue, so that the
// object raises one Event however many of its parts are bad.
type issues struct {
	messages []string
	more     int
}

func (f *issues) add(field, format string, args ...any) {
	const maxListed = 3
	if len(f.messages) == maxListed {
		f.more++
		return
	}
	f.messages = append(f.messages, field+": "+fmt.Sprintf(format, args...))
}

func (f *issues) empty() bool { return len(f.messages) == 0 }

func (f *issues) list(reason model.EventReason, prefix string) []model.Issue {
	if len(f.messages) == 0 {
		return nil
	}
	message := prefix + strings.Join(f.messages, ". ")
	if f.more > 0 {
		message += fmt.Sprintf(". And %d more", f.more)
	}
	return []model.Issue{{Reason: reason, Message: message}}
}

// parseAddr reads an address as the API server does, which has long let leading
// zeros through. It accepts only what can be the destination of a routed packet.
func parseAddr(text string) (netip.Addr, bool) {
	addr, err := netip.ParseAddr(text)
	if err != nil {
		addr, _ = netipx.FromStdIP(netutils.ParseIPSloppy(strings.TrimSpace(text)))
	}
	addr = addr.Unmap()
	return addr, addr.IsGlobalUnicast() && addr.Zone() == ""
}

func parsePrefix(text string) (netip.Prefix, bool) {
	_, network, err := netutils.ParseCIDRSloppy(strings.TrimSpace(text))
	if err != nil {
		return netip.Prefix{}, false
	}
	prefix, ok := netipx.FromStdIPNet(network)
	return prefix, ok && prefix.IsValid()
}

func parsePort(number int32) (uint16, bool) {
	if number < 1 || number > math.MaxUint16 {
		return 0, false
	}
	return uint16(number), true
}

func parseProtocol(protocol corev1.Protocol) (model.Protocol, bool) {
	switch protocol {
	case corev1.ProtocolTCP, "":
		return model.TCP, true
	case corev1.ProtocolUDP:
		return model.UDP, true
	case corev1.ProtocolSCTP:
		return model.SCTP, true
	}
	return 0, false
}

func appendNew[T comparable](list []T, item T) []T {
	if slices.Contains(list, item) {
		return list
	}
	return append(list, item)
}
