package policy

import (
	"fmt"
	"math/rand/v2"
	"net/netip"
	"reflect"
	"testing"

	"go4.org/netipx"

	"github.com/fairlead-lb/fairlead/internal/model"
)

func TestEditReachesEveryVIPThatItChanges(t *testing.T) {
	const addresses = 16
	addr := func(n int) netip.Addr { return netip.AddrFrom4([4]byte{192, 0, 2, byte(n)}) }
	var advertisements []*model.Advertisement
	for i, pools := range [][]string{nil, nil, {"0"}, {"1"}, {"0", "2"}} {
		advertisements = append(advertisements, &model.Advertisement{
			Object:    model.Object{Name: model.NamespacedName{Name: fmt.Sprint(i)}},
			PoolNames: pools,
			BGP:       &model.BGPAdvertisement{Aggregate: model.PerFamily[int]{i % 2 * 29}},
		})
	}
	random := rand.New(rand.NewPCG(1, 2))
	var chosen [5]bool
	var pools [3]*model.PoolAddresses
	edit := func() model.Policy {
		i := random.IntN(len(chosen) + len(pools))
		first := random.IntN(addresses)
		switch {
		case i < len(chosen):
			chosen[i] = !chosen[i]
		case random.IntN(4) == 0:
			pools[i-len(chosen)] = nil
		default:
			r := netipx.IPRangeFrom(addr(first), addr(first+random.IntN(addresses)))
			pools[i-len(chosen)] = &model.PoolAddresses{Name: fmt.Sprint(i - len(chosen)), Ranges: []netipx.IPRange{r}}
		}
		next := model.Policy{PoolsUnknown: random.IntN(20) == 0}
		for i, a := range advertisements {
			if chosen[i] {
				next.Advertisements = append(next.Advertisements, a)
			}
		}
		for _, pool := range pools {
			if pool != nil {
				next.Pools = append(next.Pools, pool)
			}
		}
		return next
	}

	type outcome struct {
		advertisements []*model.Advertisement
		withheld       model.Optional[model.RouteReason]
		shares         []Share
	}
	var node NodePolicy
	var last [addresses]outcome
	spared := 0
	for step := range 5000 {
		reach := node.Set(edit())
		for n := range addresses {
			var now outcome
			vip := VIP{Addr: addr(n), Kind: model.LoadBalancerIP, Services: []*model.Service{{}}}
			if a := node.Announcement(vip); a != nil {
				now = outcome{a.Advertisements, a.Withheld, a.Shares(vip.Addr)}
			}
			if !reach.Contains(vip.Addr) {
				spared++
				if !reflect.DeepEqual(now, last[n]) {
					t.Fatalf("step %d changes %s from %v to %v, and does not reach it", step, vip.Addr, last[n], now)
				}
			}
			last[n] = now
		}
	}
	if spared == 0 {
		t.Error("every edit reaches every VIP")
	}
}
