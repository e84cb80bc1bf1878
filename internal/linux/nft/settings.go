package nft

import (
	"math"
	"slices"

	"github.com/fairlead-lb/fairlead/internal/model"
)

// Settings are all that the rules depend on.
type Settings struct {
	model.RuleSettings
	// Staging leaves new connections to a previous proxy's DNAT rules.
	Staging bool
}

// Equal reports whether both give the same rules.
func (s Settings) Equal(other Settings) bool {
	return slices.Equal(s.PodCIDRs, other.PodCIDRs) && s.PodLink == other.PodLink &&
		s.MasqueradeAll == other.MasqueradeAll && s.NodePorts == other.NodePorts && s.Staging == other.Staging &&
		s.IPv6Source.Equal(other.IPv6Source) && s.HandBack == other.HandBack
}

// sourcePorts is the wider stretch of unprivileged ports beside the NodePorts.
// A reply to a source port among those would be taken for a new client.
func (s Settings) sourcePorts() model.PortRange {
	const minPort = 1024
	below := int(s.NodePorts.First) - minPort
	above := math.MaxUint16 - int(s.NodePorts.Last)
	if above >= below {
		return model.PortRange{First: max(s.NodePorts.Last+1, minPort), Last: math.MaxUint16}
	}
	return model.PortRange{First: minPort, Last: s.NodePorts.First - 1}
}
