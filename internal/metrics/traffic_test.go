package metrics

import (
	"context"
	"math"
	"testing"

	"github.com/fairlead-lb/fairlead/internal/model"
)

func TestTotalsOnlyGrow(t *testing.T) {
	type counters = map[model.FrontendKey]model.TrafficCounters
	web := model.NamespacedName{Name: "web"}
	tcp, udp := model.FrontendKey{Protocol: model.TCP}, model.FrontendKey{Protocol: model.UDP}
	owners := map[model.FrontendKey]model.NamespacedName{tcp: web, udp: web}
	var kernel counters
	traffic := Traffic{
		Owners: func(context.Context) (map[model.FrontendKey]model.NamespacedName, error) { return owners, nil },
		Read:   func() (counters, error) { return kernel, nil },
	}
	for _, step := range []struct {
		name    string
		kernel  counters
		packets uint64
	}{
		{
			"two frontends",
			counters{tcp: {PacketsIn: math.MaxUint32, BytesIn: 100}, udp: {PacketsIn: 1, BytesIn: 1}},
			1 << 32,
		},
		{"one wraps, one goes", counters{tcp: {PacketsIn: 9, BytesIn: 200}}, 1<<32 + 10},
		{"it is made anew", counters{tcp: {PacketsIn: 2, BytesIn: 5}}, 1<<32 + 12},
		{"a listing misses it", counters{}, 1<<32 + 12},
		{"the next has it again", counters{tcp: {PacketsIn: 3, BytesIn: 6}}, 1<<32 + 13},
	} {
		kernel = step.kernel
		traffic.update()
		if got := traffic.totals[web].packetsIn; got != step.packets {
			t.Errorf("%s: got %d packets, want %d", step.name, got, step.packets)
		}
	}
	clear(owners)
	traffic.update()
	if len(traffic.totals) > 0 {
		t.Errorf("a Service that has gone is still counted: %v", traffic.totals)
	}
}
