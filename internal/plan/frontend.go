package plan

import (
	"cmp"
	"net/netip"
	"slices"

	"github.com/fairlead-lb/fairlead/internal/model"
)

// compareClaims puts first the frontend with the better right to their common key.
func compareClaims(a, b *model.Frontend) int {
	if a.Retiring != b.Retiring {
		return map[bool]int{true: 1, false: -1}[a.Retiring]
	}
	return cmp.Or(cmp.Compare(a.Kind, b.Kind), a.Service.CompareAge(b.Service))
}

// portPlan is one port of a Service in one family, from which its frontends are cut.
type portPlan struct {
	svc       *model.Service
	port      model.Port
	scheduler model.Scheduler
	backends  [2]model.Backends // by Policy
	readiness model.MaxReadiness
}

func (pp *portPlan) frontend(kind model.FrontendKind, at placement, number uint16) *model.Frontend {
	policy := pp.svc.Policy(kind)
	f := &model.Frontend{
		Key:       model.FrontendKey{netip.AddrPortFrom(at.addr, number), pp.port.Protocol},
		Service:   pp.svc,
		Kind:      kind,
		Virtual:   at.virtual,
		Policy:    policy,
		Scheduler: pp.scheduler,
		Affinity:  pp.svc.Affinity,
		Backends:  pp.backends[policy],
		Readiness: pp.readiness,
		Retiring:  at.retiring,
	}
	switch {
	case kind == model.DetourPort || !pp.backends[model.PolicyCluster].Usable():
		f.Verdict = model.Refuse
	case !f.Backends.Usable():
		f.Verdict = model.Drop
	}
	if kind == model.LoadBalancerIP {
		f.Sources = model.Sources{pp.svc.Sources.Restricted, pp.svc.Sources.Ranges.Of(model.FamilyOf(at.addr))}
		f.HealthPort = pp.svc.HealthPort
	}
	return f
}

// frontends returns the port's frontends at the given addresses.
func (pp *portPlan) frontends(at placements) []*model.Frontend {
	var external []*model.Frontend
	for _, kind := range []model.FrontendKind{model.NodePort, model.LoadBalancerIP, model.ExternalIP} {
		number := pp.port.Port
		if kind == model.NodePort {
			number = pp.port.NodePort
		}
		for _, place := range at[kind] {
			if number != 0 {
				external = append(external, pp.frontend(kind, place, number))
			}
		}
	}
	if len(at[model.ClusterIP]) == 0 {
		return external
	}

	clusterIP := at[model.ClusterIP][0]
	internal := []*model.Frontend{pp.frontend(model.ClusterIP, clusterIP, pp.port.Port)}
	if pp.svc.ExternalPolicy == model.PolicyCluster || len(external) == 0 {
		return append(internal, external...)
	}
	if pp.svc.InternalPolicy == model.PolicyLocal {
		internal = append(internal, pp.frontend(model.DetourPort, clusterIP, detourPort(pp.svc, pp.port)))
	}
	if clusterWide := internal[len(internal)-1]; clusterWide.Backends.Usable() {
		for _, f := range external {
			f.Detour = clusterWide
		}
	}
	return append(internal, external...)
}

// detourPort picks a port of the ClusterIP that the Service does not use. It is
// derived from the port's own number, so that it is the same after a restart
// and seldom moves when other ports come and go.
func detourPort(s *model.Service, of model.Port) uint16 {
	taken := map[uint16]bool{0: true}
	var peers []uint16
	for _, p := range s.Ports {
		if p.Protocol == of.Protocol {
			taken[p.Port] = true
			peers = append(peers, p.Port)
		}
	}
	slices.Sort(peers)
	var spare uint16
	for _, port := range peers[:slices.Index(peers, of.Port)+1] {
		spare = port ^ 0x8000
		for tries := 0; taken[spare] && tries < 1<<16; tries++ {
			spare++
		}
		taken[spare] = true
	}
	return spare
}
