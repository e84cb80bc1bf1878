package policyroute

import (
	"fmt"
	"maps"
	"net/netip"
	"slices"

	"github.com/fairlead-lb/fairlead/internal/linux/nft"
	"github.com/fairlead-lb/fairlead/internal/model"
)

const (
	// refusalTable has an unreachable route for each aggregate. Only forwarded packets look there: the node's
	// own connections need a route to a VIP before kube-proxy translates it.
	refusalTable = 214214

	// The rules come after the local table's, and ahead of the one for VRFs.
	replyPriority   = 998
	refusalPriority = 999
	vrfPriority     = 1000

	// A VRF's mark ends in the last byte of its table's number, so that every agent gives it the same.
	// Cilium gives most other values of the digit before it a meaning, such as 0xd00 for a decrypted packet.
	markBase = 0x700
)

// rule is a routing rule of ours: that of the refusal table, or one for the packets with a mark.
type rule struct {
	family   model.Family
	priority int
	table    int
	mark     uint32
}

// state is what the kernel has, or is to have.
type state struct {
	rules   []rule
	refused []netip.Prefix // sorted
	marked  []nft.MarkedVRF

	host hostFacts
}

// hostFacts are what others have set up.
type hostFacts struct {
	// localPriority is that of the rule for the local table. It is not set for a family that the kernel lacks.
	localPriority model.PerFamily[model.Optional[int]]
	vrfTables     map[string]int // of the VRFs that are wanted or marked, and exist
}

// refusalRule never goes ahead of the local table, where the VIPs are. Cilium and ifupdown2 move that one's rule.
// Of two rules with one priority, the newer comes second.
func (h hostFacts) refusalRule(family model.Family) rule {
	return rule{family: family, priority: max(refusalPriority, h.localPriority[family].Value), table: refusalTable}
}

// returnPath is what it takes to answer through one VRF.
type returnPath struct {
	marked nft.MarkedVRF
	rules  []rule
}

func (h hostFacts) returnPath(vrf string) (returnPath, error) {
	table, exists := h.vrfTables[vrf]
	if !exists {
		return returnPath{}, fmt.Errorf("there is no VRF %s; create it, or correct the BGPPeer's spec.vrf", vrf)
	}
	path := returnPath{marked: nft.MarkedVRF{Name: vrf, Mark: markBase | uint32(table)&0xff}}
	for _, family := range model.Families {
		local := h.localPriority[family]
		if local.Value >= vrfPriority {
			return returnPath{}, fmt.Errorf("no VIP can be served in the VRF %s, as the %s routing rule for the local "+
				"table comes after the one for VRFs; give it a priority below %d", vrf, family, replyPriority)
		}
		if local.Set {
			path.rules = append(path.rules, rule{family, replyPriority, table, path.marked.Mark})
		}
	}
	return path, nil
}

// plan returns the state that gives what is wanted, less the VRFs that cannot have it.
func (h hostFacts) plan(wanted model.Routing) (target state, problems []error) {
	target.refused = wanted.Aggregates
	for _, family := range model.Families {
		if len(model.Prefixes(wanted.Aggregates).Of(family)) > 0 {
			target.rules = append(target.rules, h.refusalRule(family))
		}
	}
	holders := map[uint32]string{}
	for _, vrf := range wanted.VRFs {
		path, err := h.returnPath(vrf)
		if holder, taken := holders[path.marked.Mark]; taken {
			err = fmt.Errorf("the tables of the VRFs %s and %s differ by a multiple of 256; give %[2]s another",
				holder, vrf)
		}
		if err != nil {
			problems = append(problems, err)
			continue
		}
		holders[path.marked.Mark] = vrf
		target.rules = append(target.rules, path.rules...)
		target.marked = append(target.marked, path.marked)
	}
	return target, problems
}

// inForce returns the aggregates and the VRFs that have all their parts.
func (s state) inForce() model.Routing {
	var routing model.Routing
	for _, prefix := range s.refused {
		if slices.Contains(s.rules, s.host.refusalRule(model.FamilyOf(prefix.Addr()))) {
			routing.Aggregates = append(routing.Aggregates, prefix)
		}
	}
	for _, vrf := range slices.Sorted(maps.Keys(s.host.vrfTables)) {
		path, err := s.host.returnPath(vrf)
		if err == nil && slices.Contains(s.marked, path.marked) && len(missing(path.rules, s.rules)) == 0 {
			routing.VRFs = append(routing.VRFs, vrf)
		}
	}
	return routing
}

// missing returns those of wanted that are not among present.
func missing[T comparable](wanted, present []T) []T {
	has := make(map[T]bool, len(present))
	for _, item := range present {
		has[item] = true
	}
	return slices.DeleteFunc(slices.Clone(wanted), func(item T) bool { return has[item] })
}
