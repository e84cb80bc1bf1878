package agent

import (
	"net/netip"
	"slices"

	"github.com/fairlead-lb/fairlead/internal/model"
	"github.com/fairlead-lb/fairlead/internal/status"
)

// checkOtherProxy tells of one that costs the node its routes.
func (a *Agent) checkOtherProxy() []model.Issue {
	if !a.forwarder.OtherProxyFailed {
		return nil
	}
	return []model.Issue{model.Issuef(model.OtherProxyUnhealthy,
		"node %s announces nothing, as %v; see that proxy's log, or set --other-proxy-healthz to its address, "+
			"or to empty if it has none", a.options.Plan.NodeName, a.forwarder.OtherProxyErr)}
}

// describeOtherProxy returns nil if the agent is the node's proxy.
func (r *Reporter) describeOtherProxy() *status.OtherProxy {
	if r.OtherProxy == nil {
		return nil
	}
	return new(r.OtherProxy())
}

// omitOwnForwarding leaves out of a description what only Fairlead's own proxy would do.
func omitOwnForwarding(service *status.Service) {
	service.HealthPorts = []status.HealthPort{}
	service.Frontends = slices.DeleteFunc(service.Frontends, func(f status.Frontend) bool {
		return f.Kind == model.DetourPort.String()
	})
	for i := range service.Frontends {
		f := &service.Frontends[i]
		f.Scheduler = ""
		f.Detour = netip.AddrPort{}
	}
}
