package ipvs_test

import (
	"net/netip"
	"testing"
	"time"

	"github.com/fairlead-lb/fairlead/internal/dataplane/dataplanetest"
	"github.com/fairlead-lb/fairlead/internal/linux/ipvs"
	"github.com/fairlead-lb/fairlead/internal/model"
)

func TestPollsOfDrainsAreBoundedAndDeadlinesAreNot(t *testing.T) {
	const frontends, polls, grace = 10, 3, time.Minute
	table, begun := ipvs.NewTable(dataplanetest.NewKernel().Parts().Servers, grace), time.Unix(0, 0)
	for port := range uint16(frontends) {
		key := model.FrontendKey{AddrPort: netip.AddrPortFrom(netip.MustParseAddr("10.96.0.9"), 80+port), Protocol: model.TCP}
		for _, backends := range []model.Backends{{{Addr: netip.MustParseAddrPort("10.244.0.9:80"), Role: model.RoleLastResort}}, nil} {
			if err := table.Sync(&model.Frontend{Key: key, Service: &model.Service{}, Backends: backends}, begun); err != nil {
				t.Fatal(err)
			}
		}
	}
	for after, want := range map[time.Duration][2]int{time.Second: {0, 0}, grace - time.Second: {0, polls}, grace: {frontends, 0}} {
		expired, polled := table.Draining(begun.Add(after), polls)
		if got := [2]int{len(expired), len(polled)}; got != want {
			t.Errorf("after %s, %v are expired and polled, want %v", after, got, want)
		}
	}
}
