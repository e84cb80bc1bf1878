package metrics

import (
	"context"
	"math"
	"testing"

	"github.com/fairlead-lb/fairlead/internal/model"
)

func TestTotalsOnlyGrow(t *testing.T) {
	web, tcp, udp := model.NamespacedName{Name: "web"}, model.FrontendKey{Protocol: model.TCP}, model.FrontendKey{Protocol: model.UDP}
	owners := map[model.FrontendKey]model.NamespacedName{tcp: web, udp: web}
	var kernel map[model.FrontendKey]model.TrafficCounters
	traffic := Traffic{
		Owners: func(context.Context) (map[model.FrontendKey]model.NamespacedName, error) { return owners, nil },
		Read:   func() (map[model.FrontendKey]model.TrafficCounters, error) { return kernel, nil },
	}
	for _, step := range []struct {
		name    string
		kernel  map[model.FrontendKey]model.TrafficCounters
		packets uint64
	}{
		{"two frontends", map[model.FrontendKey]model.TrafficCounters{tcp: {PacketsIn: math.MaxUint32, BytesIn: 100}, udp: {PacketsIn: 1, BytesIn: 1}}, 1 << 32},
		{"one wraps, one goes", map[model.FrontendKey]model.TrafficCounters{tcp: {PacketsIn: 9, BytesIn: 200}}, 1<<32 + 10},
		{"it is made anew", map[model.FrontendKey]model.TrafficCounters{tcp: {PacketsIn: 2, BytesIn: 5}}, 1<<32 + 12},
	} {
		kernel = step.kernel
		if traffic.update(); traffic.totals[web].packetsIn != step.packets {
			t.Errorf("%s: got %d packets, want %d", step.name, traffic.totals[web].packetsIn, step.packets)
		}
	}
	clear(owners)
	if traffic.update(); len(traffic.totals) > 0 {
		t.Errorf("a Service that has gone is still counted: %v", traffic.totals)
	}
}
