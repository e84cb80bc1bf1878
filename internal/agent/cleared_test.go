package agent_test

import (
	"net/netip"
	"slices"
	"testing"
	"time"

	"github.com/fairlead-lb/fairlead/internal/expect"
	"github.com/fairlead-lb/fairlead/internal/model"
)

func TestOnlyObjectsThatRemainAreToldOfAnEnd(t *testing.T) {
	for _, deleted := range []bool{false, true} {
		r := newRig(t, poolWorld(1))
		faulty := r.addToPool(2, model.PolicyCluster)
		mended := *r.services[faulty]
		r.services[faulty].Issues = []model.Issue{{Reason: model.InvalidService}}
		covering := aggregating()
		covering.Kind = model.AdvertisementObject
		r.advertise("a", covering)
		node2 := model.NamespacedName{Name: "node2"}
		r.nodes[node2] = &model.Node{Name: "node2", Addrs: []netip.Addr{inPool(200)}}
		r.start()
		expect.Equal(t, 2, len(r.events))

		var want []model.EventReason
		if deleted {
			delete(r.services, faulty)
			clear(r.advertisements)
		} else {
			r.services[faulty] = &mended
			delete(r.nodes, node2)
			want = []model.EventReason{model.AddressRefused, model.InvalidService}
		}
		r.syncAll()
		r.wait(20 * time.Second)
		slices.Sort(r.cleared)
		expect.Alike(t, want, r.cleared)
	}
}
