package parse

import (
	"math"
	"net/netip"
	"slices"
	"strings"

	"go4.org/netipx"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	netutils "k8s.io/utils/net"

	"github.com/fairlead-lb/fairlead/internal/model"
)

func nameOf(in metav1.Object) model.NamespacedName {
	return model.NamespacedName{Namespace: in.GetNamespace(), Name: in.GetName()}
}

func objectOf(kind model.ObjectKind, in metav1.Object) model.Object {
	return model.Object{Kind: kind, Name: nameOf(in), UID: string(in.GetUID())}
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
