package agent

import (
	"context"
	"net/netip"
	"slices"

	"go.uber.org/zap"

	"github.com/fairlead-lb/fairlead/internal/dataplane"
	"github.com/fairlead-lb/fairlead/internal/model"
)

// Predecessor is what a proxy that has stopped left on the node.
type Predecessor struct {
	Present bool
	// VIPs are the addresses that it bound for IPVS. A proxy that used DNAT has none.
	VIPs map[netip.Addr]bool
}

// inheritance parts other programs' virtual servers into the predecessor's, and those that stay theirs.
func (a *Agent) inheritance(foreign []model.FrontendKey) (inherited, others []model.FrontendKey) {
	if len(a.Predecessor.VIPs) == 0 {
		return nil, foreign
	}
	a.planner.Settle()
	for _, key := range foreign {
		// kube-router puts NodePorts on loopback too.
		onNode := slices.Contains(a.sessions.input.Network.Addrs, key.Addr()) || !key.Addr().IsGlobalUnicast()
		if a.Predecessor.VIPs[key.Addr()] || onNode && (a.config.Rules.NodePorts.Contains(key.Port()) || a.planner.Frontend(key) != nil) {
			inherited = append(inherited, key)
		} else {
			others = append(others, key)
		}
	}
	return inherited, others
}

// adopt reads the kernel, after making the predecessor's virtual servers ours with their connections.
func (a *Agent) adopt() (dataplane.Adopted, error) {
	adopted, err := a.Dataplane.Adopt()
	inherited, others := a.inheritance(adopted.Foreign)
	if err != nil || len(inherited) == 0 {
		return adopted, err
	}
	a.Log.Info("Adopting the previous proxy's virtual servers", zap.Int("count", len(inherited)))
	adopted.Ours, adopted.Foreign = append(adopted.Ours, inherited...), others
	return adopted, a.Dataplane.Inherit(inherited)
}

// stage fills IPVS while the predecessor's DNAT rules still take every new
// connection. The first pass then takes them all over in one transaction.
func (a *Agent) stage(ctx context.Context) {
	a.planner.Settle()
	node := a.node()
	node.Rules.Staging = true
	a.Dataplane.Apply(ctx, node, a.changes(a.planner.Keys()), a.Now(), func(model.FrontendKey, error) {}) // the first pass meets any failure again
}
