package metallb

import (
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/fairlead-lb/fairlead/internal/api"
)

// noNode matches none, whatever their labels.
var noNode = &api.LabelSelector{MatchExpressions: []api.LabelSelectorRequirement{
	{Key: corev1.LabelHostname, Operator: metav1.LabelSelectorOpExists},
	{Key: corev1.LabelHostname, Operator: metav1.LabelSelectorOpDoesNotExist},
}}

// withholdUnannounced makes an Advertisement that announces nothing for each pool that has VIPs which none selects.
// MetalLB does not announce those, and Fairlead's default would send them to every peer.
func (c *converter) withholdUnannounced(all []advertisement, taken takenNames) []Resource {
	var resources []Resource
	for _, pool := range c.pools {
		some, whole := selection(all, pool.source)
		if whole {
			continue
		}
		name := taken.take(pool.name, "-unannounced")
		if !some {
			pool.ask("", "no advertisement in the input selects it, so MetalLB does not announce it; "+
				"delete the Advertisement %s if it should go to every peer", name)
		}
		spec := api.AdvertisementSpec{Pools: []string{pool.name}, NodeSelector: noNode, BGP: &api.BGPAdvertisement{}}
		comment := pool.origin() + " No node matches: a VIP that nothing else selects stays unannounced."
		resources = append(resources, Resource{comment, newAdvertisement(metav1.ObjectMeta{Name: name}, spec)})
	}
	return resources
}

// selection reports whether the advertisements select some of a pool's VIPs, and whether they select all.
func selection(all []advertisement, pool *source) (some, whole bool) {
	for _, from := range all {
		for _, spec := range from.specs {
			if !selects(spec, pool) {
				continue
			}
			if spec.ServiceSelector == nil {
				return true, true
			}
			some = true
		}
	}
	return some, false
}
