package metallb

import (
	"math"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/fairlead-lb/fairlead/internal/api"
	"github.com/fairlead-lb/fairlead/internal/kube/parse"
	"github.com/fairlead-lb/fairlead/internal/model"
)

// The limits of an AddressPool's schema.
const (
	maxRanges      = 1024
	maxRangeLength = 128
)

func (c *converter) convertPools() []Resource {
	selectedBy := labelKeys(c.poolSelectors())
	last := c.lastPriority()
	var all []Resource
	for _, from := range c.pools {
		pool := &api.AddressPool{
			TypeMeta:   typeOf("AddressPool"),
			ObjectMeta: metav1.ObjectMeta{Name: from.name, Labels: from.carriedLabels(selectedBy)},
			Spec: api.AddressPoolSpec{
				Addresses:     from.convertAddresses(from.spec.Addresses),
				AutoAssign:    from.spec.AutoAssign,
				AvoidBuggyIPs: from.spec.AvoidBuggyIPs,
			},
		}
		comment := from.origin()
		if allocation := from.spec.ServiceAllocation; allocation != nil {
			from.convertAllocation(*allocation, &pool.Spec)
			if pool.Spec.Priority == 0 {
				pool.Spec.Priority = last
				comment += " The priority keeps it ahead of the pools that had no serviceAllocation."
			}
		}
		all = append(all, Resource{comment, pool})
	}
	return all
}

// lastPriority returns the one for a serviceAllocation that has none. MetalLB tries such a pool after those
// with a priority, and before those with no serviceAllocation.
func (c *converter) lastPriority() int64 {
	var highest int64
	for _, pool := range c.pools {
		if allocation := pool.spec.ServiceAllocation; allocation != nil {
			highest = max(highest, allocation.Priority)
		}
	}
	return min(highest, math.MaxInt64-1) + 1
}

func (s *source) convertAddresses(ranges []string) []string {
	if len(ranges) == 0 || len(ranges) > maxRanges {
		s.fail("spec.addresses", "give from 1 to %d ranges", maxRanges)
		return nil
	}
	var all []string
	for _, text := range ranges {
		text = strings.Join(strings.Fields(text), " ")
		if len(text) > maxRangeLength {
			s.fail("spec.addresses", "%s is too long; give one range in each item", model.Quote(text))
		}
		all = append(all, text)
	}
	for _, issue := range parseAddresses(all).Issues {
		s.fail("", "%s", issue.Message)
	}
	return all
}

// parseAddresses reads ranges as the allocator will.
func parseAddresses(ranges []string) *model.Pool {
	return parse.ForAllocator{}.Pool(&api.AddressPool{Spec: api.AddressPoolSpec{Addresses: ranges}})
}

func (s *source) convertAllocation(in serviceAllocation, out *api.AddressPoolSpec) {
	const field = "spec.serviceAllocation"
	if in.Priority < 0 {
		s.drop(field+".priority", "MetalLB gives a negative one no definite place, so it counts as none")
	}
	out.Priority = max(in.Priority, 0)

	namespaces := in.NamespaceSelectors
	if len(in.Namespaces) > 0 {
		byName := api.LabelSelector{MatchExpressions: []api.LabelSelectorRequirement{
			{Key: corev1.LabelMetadataName, Operator: metav1.LabelSelectorOpIn, Values: in.Namespaces},
		}}
		if !selectorOf(byName)[0].valid() {
			s.fail(field+".namespaces", "one is no namespace's name; correct it")
			return
		}
		namespaces = slices.Concat([]api.LabelSelector{byName}, namespaces)
	}
	out.NamespaceSelector = unionOf(s.alternatives(field+".namespaceSelectors", namespaces))
	out.ServiceSelector = unionOf(s.alternatives(field+".serviceSelectors", in.ServiceSelectors))
}

func unionOf(alternatives []selector) *api.SelectorUnion {
	if len(alternatives) == 0 || len(alternatives[0]) == 0 {
		return nil
	}
	union := &api.SelectorUnion{LabelSelector: *alternatives[0].labelSelector()}
	for _, alternative := range alternatives[1:] {
		union.Or = append(union.Or, *alternative.labelSelector())
	}
	return union
}
