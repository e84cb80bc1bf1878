package agent_test

import (
	"fmt"
	"net/netip"
	"slices"
	"testing"

	"github.com/fairlead-lb/fairlead/internal/dataplane"
	"github.com/fairlead-lb/fairlead/internal/model"
)

func numbered(first byte, n int) netip.Addr {
	return netip.AddrFrom4([4]byte{10, first + byte(n>>16), byte(n >> 8), byte(n)})
}

func (*world) serviceName(i int) model.NamespacedName {
	return model.NamespacedName{Namespace: "default", Name: fmt.Sprint("s", i)}
}

func (w *world) addService(i, endpoints int) *model.Slice {
	name := w.serviceName(i)
	w.services[name] = &model.Service{
		Name:       name,
		ClusterIPs: []netip.Addr{numbered(96, i)},
		Ports:      []model.Port{{Protocol: model.TCP, Port: 80}},
	}
	slice := &model.Slice{Name: name, Service: name, Ports: []model.SlicePort{{Protocol: model.TCP, Port: 8080}}}
	for n := range endpoints {
		endpoint := readyOn("node2", numbered(128, i*endpoints+n))
		slice.Endpoints = append(slice.Endpoints, endpoint)
	}
	w.slices[name] = slice
	return slice
}

// The benchmarks cover the plan and the diff. The kernel is the fake.
func eachSize(b *testing.B, run func(*testing.B, *rig, *model.Slice)) {
	for _, size := range [][2]int{{200, 5}, {2000, 5}, {20000, 5}, {1, 5000}} {
		b.Run(fmt.Sprintf("%d Services of %d", size[0], size[1]), func(b *testing.B) {
			w := newWorld()
			var last *model.Slice
			for i := range size[0] {
				last = w.addService(i, size[1])
			}
			b.ReportAllocs()
			run(b, newRig(b, w).start(), last)
		})
	}
}

func BenchmarkEndpointChange(b *testing.B) {
	eachSize(b, func(b *testing.B, r *rig, slice *model.Slice) {
		changed := *slice
		changed.Endpoints = slices.Clone(slice.Endpoints)
		changed.Endpoints[0] = asTerminating(changed.Endpoints[0])
		versions := [2]*model.Slice{&changed, slice}
		for b.Loop() {
			r.kernel.Writes = r.kernel.Writes[:0]
			r.view.Slices().Set(slice.Name, versions[0])
			versions[0], versions[1] = versions[1], versions[0]
			r.settle()
			if len(r.kernel.Writes) != 1 {
				b.Fatalf("it wrote %v", r.kernel.Writes)
			}
		}
	})
}

func BenchmarkAudit(b *testing.B) {
	eachSize(b, func(b *testing.B, r *rig, _ *model.Slice) {
		for b.Loop() {
			r.wait(dataplane.AuditInterval)
		}
	})
}

func BenchmarkRestart(b *testing.B) {
	eachSize(b, func(b *testing.B, r *rig, _ *model.Slice) {
		for b.Loop() {
			r.start()
		}
	})
}

// BenchmarkCopyForReport is what a NodeReport holds the control loop for, at most once a second.
func BenchmarkCopyForReport(b *testing.B) {
	w := newWorld()
	for i := range 5000 {
		w.addBalanced(i, 1)
	}
	r := newRig(b, w).start()
	for b.Loop() {
		r.agent.CopyForReport()
	}
}

func BenchmarkAdvertisementEdit(b *testing.B) {
	w := newWorld()
	for i := range 20000 {
		w.addBalanced(i, 1)
	}
	r := newRig(b, w).start()
	preference := uint32(0)
	b.ReportAllocs()
	for b.Loop() {
		preference++
		edited := &model.Advertisement{BGP: &model.BGPAdvertisement{LocalPreference: model.Some(preference)}}
		r.view.Advertisements().Set(model.NamespacedName{Name: "all"}, edited)
		r.settle()
	}
}
