package plan

import (
	"cmp"
	"iter"
	"net/netip"
	"slices"

	"github.com/fairlead-lb/fairlead/internal/model"
)

// Address is what the plan has at one address.
type Address struct {
	Named  bool // some Service names it
	OfNode bool // it is a node's own, and so no VIP
	// Users are the Services with the strongest kind of claim on it, oldest first. So an
	// external IP, which anyone can write, never has a say beside a load balancer IP.
	Users []VIPUser
}

// VIPUser is a Service that this node serves at a VIP.
type VIPUser struct {
	Service *model.Service
	Kind    model.FrontendKind
	// Frontends are its ports there, but for those that another Service has a better right to.
	Frontends []model.FrontendKey
	// Blocked says that another program has one of its ports. That one may work on other nodes.
	Blocked bool

	Readiness     model.MaxReadiness // of those ports' endpoints
	ReadyHere     int                // distinct addresses
	ReadiestNodes []string           // sorted; only when a policy is Local
	// TerminatingNodes are the others whose endpoints still serve.
	TerminatingNodes []string
	// OnHost says that an endpoint which serves is in this node's own network.
	OnHost bool
}

// Local reports whether only this node's endpoints serve it.
func (u VIPUser) Local() bool { return u.Service.Policy(u.Kind) == model.PolicyLocal }

// SingleNode reports whether its affinity needs one node to carry the VIP.
func (u VIPUser) SingleNode() bool {
	return u.Service.SingleNode && u.Service.Affinity > 0 && u.Local()
}

// Address returns what the plan has at addr.
func (p *Planner) Address(addr netip.Addr) Address {
	services := p.byAddr.Get(addr)
	address := Address{
		Named:  len(services) > 0,
		OfNode: p.onLink(addr) || p.nodeAddrs[addr] > 0 && !p.isClusterIP(addr),
	}
	if address.OfNode {
		return address
	}
	var users []VIPUser
	for _, service := range services {
		if user := p.userAt(addr, service); len(user.Frontends) > 0 || user.Blocked {
			users = append(users, user)
		}
	}
	slices.SortFunc(users, func(a, b VIPUser) int {
		return cmp.Or(cmp.Compare(a.Kind, b.Kind), a.Service.CompareAge(b.Service))
	})
	address.Users = filter(users, func(user VIPUser) bool { return user.Kind == users[0].Kind })
	return address
}

// AddrsIn yields the addresses that the Services of some namespaces name.
func (p *Planner) AddrsIn(namespaces Set[string]) iter.Seq[netip.Addr] {
	return func(yield func(netip.Addr) bool) {
		for name, service := range p.services {
			if !namespaces.Has(name.Namespace) {
				continue
			}
			for _, addr := range service.Addrs() {
				if !yield(addr) {
					return
				}
			}
		}
	}
}

func (p *Planner) userAt(addr netip.Addr, service *plannedService) VIPUser {
	endpoints := service.endpoints[model.FamilyOf(addr)]
	user := VIPUser{
		Service:   service.Service,
		Kind:      model.ExternalIP,
		ReadyHere: endpoints.readyHere,
		OnHost:    endpoints.onHost,
	}
	if endpoints.nodes != nil {
		user.ReadiestNodes = endpoints.nodes.readiest
		user.TerminatingNodes = endpoints.nodes.terminating
	}
	include := func(c *claim) {
		user.Kind = min(user.Kind, c.Kind)
		user.Readiness = user.Readiness.Max(c.readiness)
	}
	for _, c := range service.claims {
		if c.Key.Addr() == addr && p.winner(c.Key) == c {
			include(c)
			user.Frontends = append(user.Frontends, c.Key)
		}
	}
	for _, c := range service.blocked {
		if c.Key.Addr() == addr {
			include(c)
			user.Blocked = true
		}
	}
	return user
}
