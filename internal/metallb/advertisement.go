package metallb

import (
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/fairlead-lb/fairlead/internal/api"
)

// The limits of an Advertisement's schema.
const (
	maxNames      = 256
	maxInterfaces = 64
)

// advertisement is one of either kind, as Advertisements that add up to it.
type advertisement struct {
	*source
	// suffix tells it from one of the other kind with the same name.
	suffix string
	specs  []api.AdvertisementSpec
}

func (c *converter) convertAdvertisements() []Resource {
	var all []advertisement
	for _, from := range c.bgpAdvertisements {
		how := api.AdvertisementSpec{BGP: c.convertBGP(from)}
		converted := advertisement{from.source, "-bgp", c.expand(from.source, from.spec.advertisementScope, how)}
		c.noteWideAggregates(converted)
		all = append(all, converted)
	}
	for _, from := range c.l2Advertisements {
		how := api.AdvertisementSpec{Layer2: from.convertLayer2(from.spec)}
		converted := advertisement{from.source, "-layer2", c.expand(from.source, from.spec.advertisementScope, how)}
		all = append(all, converted)
	}
	taken := takenNames{}
	shared := map[string]bool{}
	for _, from := range all {
		shared[from.name] = taken[from.name]
		taken[from.name] = true
	}
	var resources []Resource
	for _, from := range all {
		labels := from.carriedLabels(nil)
		for i, spec := range from.specs {
			name := from.name
			if shared[name] {
				name = taken.take(name, from.suffix)
			} else if i > 0 {
				name = taken.take(name, "")
			}
			object := newAdvertisement(metav1.ObjectMeta{Name: name, Labels: labels}, spec)
			resources = append(resources, Resource{from.originOfPart(i, len(from.specs)), object})
		}
	}
	return append(resources, c.withholdUnannounced(all, taken)...)
}

func newAdvertisement(metadata metav1.ObjectMeta, spec api.AdvertisementSpec) *api.Advertisement {
	return &api.Advertisement{TypeMeta: typeOf("Advertisement"), ObjectMeta: metadata, Spec: spec}
}

// expand returns how, once for each way of selecting a pool, a node and a Service.
func (c *converter) expand(from *source, scope advertisementScope, how api.AdvertisementSpec) []api.AdvertisementSpec {
	byPool := c.selectPools(from, scope, how)
	nodes := from.alternatives("spec.nodeSelectors", scope.NodeSelectors)
	services := from.alternatives("spec.serviceSelectors", scope.ServiceSelectors)
	if len(byPool)*len(nodes)*len(services) > maxAlternatives {
		from.fail("spec", tooManyAlternatives, maxAlternatives)
		return nil
	}
	var specs []api.AdvertisementSpec
	for _, spec := range byPool {
		for _, node := range nodes {
			for _, service := range services {
				spec.NodeSelector = node.labelSelector()
				spec.ServiceSelector = service.labelSelector()
				specs = append(specs, spec)
			}
		}
	}
	return specs
}

// selectPools keeps names and selectors apart, since MetalLB takes a pool that either gives, and Fairlead needs both.
func (c *converter) selectPools(
	from *source, scope advertisementScope, how api.AdvertisementSpec,
) []api.AdvertisementSpec {
	var specs []api.AdvertisementSpec
	if len(scope.IPAddressPools) > 0 {
		byName := how
		byName.Pools = from.names("spec.ipAddressPools", scope.IPAddressPools)
		for _, name := range byName.Pools {
			if !slices.ContainsFunc(c.pools, func(pool resource[poolSpec]) bool { return pool.name == name }) {
				from.ask("spec.ipAddressPools", "the input has no IPAddressPool %s; import it too", plain(name))
			}
		}
		specs = append(specs, byName)
		if len(scope.IPAddressPoolSelectors) == 0 {
			return specs
		}
	}
	for _, pools := range from.alternatives("spec.ipAddressPoolSelectors", scope.IPAddressPoolSelectors) {
		how.PoolSelector = pools.labelSelector()
		if how.PoolSelector == nil {
			// All pools. With no selector at all it would take the VIPs outside them too, which MetalLB never does.
			how.PoolSelector = &api.LabelSelector{}
		}
		specs = append(specs, how)
	}
	return specs
}

// names checks a list of references against the schema.
func (s *source) names(field string, names []string) []string {
	names = sortedSet(names)
	if len(names) > maxNames {
		s.fail(field, "give at most %d names", maxNames)
		return nil
	}
	for _, name := range names {
		if len(validation.IsDNS1123Subdomain(name)) > 0 {
			s.fail(field, "%s is not a resource's name; correct it", plain(name))
		}
	}
	return names
}

func (c *converter) convertBGP(from resource[bgpAdvertisementSpec]) *api.BGPAdvertisement {
	in := from.spec
	out := &api.BGPAdvertisement{Communities: c.resolveCommunities(from.source, in.Communities)}
	var peers []string
	for _, name := range from.names("spec.peers", in.Peers) {
		parts, known := c.peerNames[name]
		if !known {
			// It stays, since with no name left the routes would go to every peer.
			parts = []string{name}
			from.ask("spec.peers", "the input has no BGPPeer %s; import it too", plain(name))
		}
		peers = append(peers, parts...)
	}
	if len(peers) > maxNames {
		from.fail("spec.peers", "they would be more than %d of Fairlead's; name fewer", maxNames)
	}
	out.Peers = sortedSet(peers)
	if in.LocalPref != 0 {
		out.LocalPreference = new(int64(in.LocalPref))
	}
	out.Aggregate = from.convertAggregate(in)
	if in.ASPathPrepend != 0 {
		from.drop("spec.asPathPrepend", "the routes' AS path is %d shorter; "+
			"prepend on the router, or annotate the Services with fairlead.io/as-path-prepend "+
			"and allow that in the chart's advertise.serviceAttributes", in.ASPathPrepend)
	}
	return out
}

func (s *source) convertLayer2(in l2AdvertisementSpec) *api.Layer2Advertisement {
	if len(in.PreferredNodeSelectors) > 0 {
		s.drop("spec.preferredNodeSelectors", "Fairlead prefers none of the nodes that may answer")
	}
	var links []string
	for _, name := range in.Interfaces {
		links = append(links, s.link("spec.interfaces", name))
	}
	links = sortedSet(links)
	if len(links) > maxInterfaces {
		s.fail("spec.interfaces", "give at most %d", maxInterfaces)
	}
	if len(links) == 0 {
		s.ask("spec.interfaces", "without it MetalLB answers on every link, and Fairlead on those whose subnet "+
			"holds the VIP; if the nodes have no address in the pool's subnet, name the link in layer2.interfaces")
	}
	return &api.Layer2Advertisement{Interfaces: links}
}

func (c *converter) layer2Notes() []Note {
	if len(c.l2Advertisements) == 0 {
		return nil
	}
	return []Note{{Text: "For layer 2 the agents need NET_RAW and their key; set the chart's layer2.enabled"}}
}

// selects reports whether an Advertisement that expand has made selects a pool.
func selects(spec api.AdvertisementSpec, pool *source) bool {
	byLabel := spec.PoolSelector != nil && selectorOf(*spec.PoolSelector).matches(pool.labels)
	return byLabel || slices.Contains(spec.Pools, pool.name)
}
