// Package peering works out this node's BGP sessions from flags, BGPPeers,
// Secrets and the Node. It asks the kernel only through [Network].
package peering

import (
	"cmp"
	"encoding/binary"
	"errors"
	"fmt"
	"hash/fnv"
	"net/netip"
	"slices"

	"k8s.io/apimachinery/pkg/labels"

	"github.com/fairlead-lb/fairlead/internal/model"
)

// Network is the node's view of its routers.
type Network interface {
	// Gateways returns the next hops of the default route.
	Gateways(model.Family) ([]netip.Addr, error)
	// Neighbour returns the link-local address of the router on a link.
	Neighbour(link string) (netip.Addr, error)
	// Toward returns the address that the kernel sends to a router from, and all those of that link.
	Toward(router netip.Addr) (source netip.Addr, link []netip.Addr, err error)
}

// Input is what the cluster says.
type Input struct {
	Node    *model.Node
	Links   []netip.Addr // the addresses of the node's links
	Specs   []*model.PeerSpec
	Secrets map[string]model.Secret
}

// Result is the sessions to keep.
type Result struct {
	Peers []model.Peer
	// Routers are the addresses of every node's routers, as far as this one knows.
	Routers  []netip.Addr
	Problems []model.Problem
}

// Resolver remembers enough that a link which bounces, or an address which
// comes and goes, does not by itself start a new session.
type Resolver struct {
	options model.BGPSettings
	network Network
	found   map[place][]netip.Addr
	last    []model.Peer
}

// place is where a router is looked for.
type place struct {
	link    string
	gateway model.Optional[model.Family]
}

// NewResolver returns a Resolver.
func NewResolver(options model.BGPSettings, network Network) *Resolver {
	return &Resolver{options: options, network: network, found: map[place][]netip.Addr{}}
}

// Resolve returns the node's peers. Of two for one router, a flag's wins, and then the older.
func (r *Resolver) Resolve(in Input) Result {
	var result Result
	in.Node, result.Problems = checkSources(in)
	peers := map[netip.Addr]model.Peer{}
	resources := slices.SortedFunc(slices.Values(in.Specs), func(a, b *model.PeerSpec) int {
		return cmp.Or(a.Created.Compare(b.Created), a.Origin.Name.Compare(b.Origin.Name))
	})
	for _, spec := range slices.Concat(r.options.Specs, resources) {
		origin := cmp.Or(spec.Origin, in.Node.Object())
		wanted, faults := r.resolve(spec, in)
		if len(faults) > 0 {
			// A slip in a peer that works must not take its routes from every node at once.
			wanted = slices.DeleteFunc(slices.Clone(r.last), func(p model.Peer) bool { return p.Origin != origin })
			if len(wanted) > 0 {
				faults[0].Message += ". Until then, or until the agent restarts, the peer keeps its last good settings"
			}
		}
		for _, peer := range wanted {
			router := peer.Address.Addr()
			if holder, taken := peers[router]; taken {
				faults = append(faults, model.Issuef(model.InvalidPeer, "%s is a peer already, by %s; remove one, or narrow its spec.nodeSelector",
					router, describe(holder.Origin)))
				continue
			}
			peer.Origin = origin
			peers[router], result.Peers, result.Routers = peer, append(result.Peers, peer), append(result.Routers, router)
		}
		if spec.Address.IsValid() {
			result.Routers = append(result.Routers, spec.Address)
		}
		result.Problems = append(result.Problems, origin.Problems(faults...)...)
	}
	r.last = result.Peers
	return result
}

// checkSources returns the Node without the source addresses that it does not have.
func checkSources(in Input) (*model.Node, []model.Problem) {
	node, faults := *in.Node, slices.Clone(in.Node.Issues)
	node.SourceAddrs = slices.DeleteFunc(slices.Clone(node.SourceAddrs), func(addr netip.Addr) bool {
		missing := !slices.Contains(in.Links, addr)
		if missing {
			faults = append(faults, model.Issuef(model.InvalidNode,
				"annotation fairlead.io/source-address: %s is ignored, as no link has it; add it to one", addr))
		}
		return missing
	})
	return &node, node.Object().Problems(faults...)
}

func (r *Resolver) resolve(spec *model.PeerSpec, in Input) ([]model.Peer, []model.Issue) {
	if len(spec.Issues) > 0 || spec.Selector != nil && !spec.Selector.Matches(labels.Set(in.Node.Labels)) {
		return nil, slices.Clone(spec.Issues)
	}
	routers, err := r.locate(spec, in.Node.Name)
	peers := make([]model.Peer, len(routers))
	for i := 0; i < len(routers) && err == nil; i++ {
		peers[i], err = r.peer(spec, routers[i], in)
	}
	if err != nil {
		return nil, []model.Issue{{Reason: model.InvalidPeer, Message: err.Error()}}
	}
	return peers, nil
}

func (r *Resolver) previous(router netip.Addr) (model.Peer, bool) {
	if i := slices.IndexFunc(r.last, func(p model.Peer) bool { return p.Address.Addr() == router }); i >= 0 {
		return r.last[i], true
	}
	return model.Peer{}, false
}

func describe(origin model.Object) string {
	if origin.Kind == model.NodeObject {
		return "--peer-router-ips"
	}
	return origin.String()
}

func (r *Resolver) locate(spec *model.PeerSpec, node string) (routers []netip.Addr, err error) {
	field := "spec.interface"
	switch {
	case spec.Address.IsValid():
		return []netip.Addr{spec.Address}, nil
	case spec.Gateway.Set:
		field = "spec.defaultGateway"
		routers, err = r.network.Gateways(spec.Gateway.Value)
	default:
		routers = make([]netip.Addr, 1)
		routers[0], err = r.network.Neighbour(spec.Interface)
	}
	at := place{spec.Interface, spec.Gateway}
	if err == nil {
		r.found[at] = routers
	}
	if known := r.found[at]; len(known) > 0 {
		return known, nil
	}
	return nil, fmt.Errorf("%s: node %s finds no router: %w", field, node, err)
}

func (r *Resolver) peer(spec *model.PeerSpec, router netip.Addr, in Input) (model.Peer, error) {
	peer := model.Peer{
		Session: model.Session{
			Address: netip.AddrPortFrom(router, spec.Port), ASN: spec.ASN, LocalASN: cmp.Or(in.Node.ASN, spec.LocalASN, r.options.ASN),
			RouterID: r.routerID(in), Families: spec.Families, Password: spec.Password,
			HoldTime: spec.HoldTime, Multihop: spec.Multihop, RestartTime: spec.RestartTime,
		},
		Export: model.Export{Communities: spec.Communities, Weighted: spec.Weighted, Prefixes: spec.Prefixes},
		BFD:    spec.BFD,
	}
	if peer.LocalASN == 0 {
		return peer, errors.New("spec.localASN: nothing gives the node an AS number; set this, --cluster-asn, or the Node's fairlead.io/asn")
	}
	if key := spec.Secret; key.Name != "" {
		secret, found := in.Secrets[key.Name]
		if peer.Password = secret[key.Key]; !found {
			return peer, fmt.Errorf("spec.passwordSecret: there is no Secret %s/%s; create it", r.options.Namespace, key.Name)
		} else if peer.Password == (model.Password{}) {
			return peer, fmt.Errorf("spec.passwordSecret: Secret %s/%s has no key %q that is one line of 1 to %d bytes; correct the key or the Secret",
				r.options.Namespace, key.Name, key.Key, model.MaxPasswordLength)
		}
	}
	peer.Source, peer.NextHops = r.addresses(spec, router, in)
	if spec.Families == (model.PerFamily[bool]{}) {
		last, _ := r.previous(router)
		for _, family := range model.Families {
			// A family stays once it has been offered, since dropping it would take a new session.
			peer.Families[family] = peer.NextHops[family].IsValid() || last.Families[family]
		}
	}
	return peer, nil
}

// addresses returns where the session comes from, and the next hop in each family.
func (r *Resolver) addresses(spec *model.PeerSpec, router netip.Addr, in Input) (source netip.Addr, nextHops model.PerFamily[netip.Addr]) {
	own := model.PerFamily[netip.Addr]{netip.IPv4Unspecified(), netip.IPv6Unspecified()}
	if spec.Interface != "" {
		return netip.Addr{}, own
	}
	family := model.FamilyOf(router)
	source, link, err := r.network.Toward(router)
	if last, known := r.previous(router); err != nil && known {
		return last.Source, last.NextHops
	}
	// The router can reach an address on its own link, and may reach one that the Node lists.
	listed := slices.DeleteFunc(slices.Clone(in.Node.Addrs), func(addr netip.Addr) bool { return !slices.Contains(in.Links, addr) })
	onBoth := slices.DeleteFunc(slices.Clone(listed), func(addr netip.Addr) bool { return !slices.Contains(link, addr) })
	for _, addr := range slices.Backward(slices.Concat(in.Node.SourceAddrs, onBoth, link, listed)) {
		nextHops[model.FamilyOf(addr)] = addr
	}
	if router.Zone() != "" {
		source = netip.Addr{}
	} else if slices.Contains(in.Node.SourceAddrs, nextHops[family]) {
		source = nextHops[family]
	}
	nextHops[family] = own[family]
	return source, nextHops
}

// routerID returns the identifier given, or else the node's first IPv4 address, or else a hash of its name. It never changes.
func (r *Resolver) routerID(in Input) netip.Addr {
	if r.options.RouterID.IsValid() {
		return r.options.RouterID
	}
	hash := fnv.New32a()
	_, _ = hash.Write([]byte(in.Node.Name))
	// Some routers insist on what looks like a unicast address, so stay within 16.0.0.0 to 31.255.255.255.
	hashed := netip.AddrFrom4([4]byte(binary.BigEndian.AppendUint32(nil, hash.Sum32()>>4|1<<28)))
	// Not any link's address: every node may have the same one on a bridge.
	candidates := slices.Concat(in.Node.SourceAddrs, in.Node.Addrs, []netip.Addr{hashed})
	r.options.RouterID = candidates[slices.IndexFunc(candidates, netip.Addr.Is4)]
	return r.options.RouterID
}
