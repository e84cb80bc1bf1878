package ipvs_test

import (
	"math"
	"net/netip"
	"testing"
	"time"

	"github.com/fairlead-lb/fairlead/internal/dataplane/dataplanetest"
	"github.com/fairlead-lb/fairlead/internal/linux/ipvs"
	"github.com/fairlead-lb/fairlead/internal/model"
)

type unlimited struct{}

func (unlimited) Room() int { return math.MaxInt }

func TestPollsOfDrainsAreBoundedAndDeadlinesAreNot(t *testing.T) {
	const frontends, polls, grace = 10, 3, time.Minute
	table := ipvs.NewTable(dataplanetest.NewKernel().Parts().Servers, grace)
	begun := time.Unix(0, 0)
	backend := model.Backend{Addr: model.Pack(netip.MustParseAddrPort("10.244.0.9:80")), Role: model.RoleLastResort}
	for port := range uint16(frontends) {
		at := netip.AddrPortFrom(netip.MustParseAddr("10.96.0.9"), 80+port)
		for _, backends := range []model.Backends{{backend}, nil} {
			f := &model.Frontend{Key: model.KeyOf(at, model.TCP), Backends: backends}
			if _, err := table.Sync(f, begun, unlimited{}); err != nil {
				t.Fatal(err)
			}
		}
	}
	for after, want := range map[time.Duration][2]int{
		time.Second:         {0, 0},
		grace - time.Second: {0, polls},
		grace:               {frontends, 0},
	} {
		expired, polled := table.Draining(begun.Add(after), polls)
		if got := [2]int{len(expired), len(polled)}; got != want {
			t.Errorf("after %s, %v are expired and polled, want %v", after, got, want)
		}
	}
}
