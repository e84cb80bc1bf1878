package plan

import (
	"cmp"
	"net/netip"
	"slices"

	"github.com/fairlead-lb/fairlead/internal/model"
)

// claim is a frontend that a Service asks for. Another may have a better right to its key.
type claim struct {
	*model.Frontend
	owner     *model.Service
	readiness model.MaxReadiness
	retiring  bool
}

// compareClaims puts first the claim with the better right to their common key.
func compareClaims(a, b *claim) int {
	switch {
	case a.retiring && !b.retiring:
		return 1
	case b.retiring && !a.retiring:
		return -1
	}
	return cmp.Or(cmp.Compare(a.Kind, b.Kind), a.owner.CompareAge(b.owner))
}

// portPlan is one port of a Service in one family, from which its frontends are made.
type portPlan struct {
	portEndpoints
	service   *model.Service
	clusterIP netip.Addr
	port      model.Port
	scheduler model.Scheduler
}

func (p *portPlan) claim(kind model.FrontendKind, at placement, number uint16) *claim {
	policy := p.service.Policy(kind)
	f := &model.Frontend{
		Key:            model.KeyOf(netip.AddrPortFrom(at.addr, number), p.port.Protocol),
		Service:        p.service.Name,
		Kind:           kind,
		Binding:        at.binding,
		Policy:         policy,
		Scheduler:      p.scheduler,
		HashSourceOnly: p.service.HashSourceOnly,
		Affinity:       p.service.Affinity,
		Backends:       p.backends[policy],
	}
	switch {
	case kind == model.DetourPort || p.readiness.Anywhere == model.NotServing:
		f.Verdict = model.Refuse
	case !f.Backends.Usable():
		f.Verdict = model.Drop
	}
	if at.binding == model.Intercepted {
		f.Via = p.clusterIP
	}
	if kind == model.LoadBalancerIP {
		f.Sources.Restricted = p.service.Sources.Restricted
		f.Sources.Ranges = p.service.Sources.Ranges.Of(model.FamilyOf(at.addr))
		f.HealthPort = p.service.HealthPort
	}
	return &claim{Frontend: f, owner: p.service, readiness: p.readiness, retiring: at.retiring}
}

// claims returns the port's frontends at the given addresses.
func (p *portPlan) claims(at placements) []*claim {
	var external []*claim
	for _, kind := range []model.FrontendKind{model.NodePort, model.LoadBalancerIP, model.ExternalIP} {
		number := p.port.Port
		if kind == model.NodePort {
			number = p.port.NodePort
		}
		if number == 0 {
			continue
		}
		for _, place := range at[kind] {
			external = append(external, p.claim(kind, place, number))
		}
	}
	if len(at[model.ClusterIP]) == 0 {
		return external
	}

	clusterIP := at[model.ClusterIP][0]
	internal := []*claim{p.claim(model.ClusterIP, clusterIP, p.port.Port)}
	if p.service.ExternalPolicy == model.PolicyCluster || len(external) == 0 {
		return append(internal, external...)
	}
	if p.service.InternalPolicy == model.PolicyLocal {
		internal = append(internal, p.claim(model.DetourPort, clusterIP, detourPort(p.service, p.port)))
	}
	if clusterWide := internal[len(internal)-1]; clusterWide.Backends.Usable() {
		for _, c := range external {
			c.Detour = clusterWide.Frontend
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
