package kernel

import (
	"net/netip"
	"slices"
	"testing"
	"time"

	"github.com/fairlead-lb/fairlead/e2e/lab/machine"
	"github.com/fairlead-lb/fairlead/internal/linux/ipvs"
	"github.com/fairlead-lb/fairlead/internal/model"
)

func TestTrashOrderKeepsTheContract(t *testing.T) {
	servers, err := ipvs.Open(time.Minute)
	if err != nil {
		t.Fatal(err)
	}
	defer servers.Close()
	var frontends []*model.Frontend
	addrs := []netip.Addr{netip.MustParseAddr("10.96.3.200"), netip.MustParseAddr("fd11:2233:4455:6677::aa:bbcc")}
	for i := range 600 {
		addr := &addrs[i%len(addrs)]
		*addr = addr.Next()
		key := model.KeyOf(netip.AddrPortFrom(*addr, uint16(1+97*i)), model.Protocols[i%3])
		frontends = append(frontends, &model.Frontend{Key: key, Scheduler: model.RoundRobin})
	}

	table := ipvs.NewTable(servers, time.Minute)
	order := table.TrashOrder(frontends)
	table.Create(frontends)
	listed, err := servers.Servers()
	if err != nil {
		t.Fatal(err)
	}
	for _, server := range listed {
		if err := servers.WriteServer(ipvs.Delete, server); err != nil {
			t.Error(err)
		}
	}
	if order == nil && !machine.InGuest() {
		return // a machine's own kernel may hash otherwise, and then no order is the right answer
	}
	if order == nil {
		t.Fatal("no order was found")
	}
	slices.Reverse(listed)
	inOrder := slices.IsSortedFunc(listed, func(a, b ipvs.VirtualServer) int { return order(a.Key, b.Key) })
	if len(listed) != len(frontends) || !inOrder {
		t.Errorf("%d virtual servers are listed; in the reverse of the order: %t", len(listed), inOrder)
	}
}
