package agent_test

import (
	"cmp"
	"net/netip"
	"slices"
	"syscall"
	"testing"

	"github.com/fairlead-lb/fairlead/internal/dataplane"
	"github.com/fairlead-lb/fairlead/internal/dataplane/dataplanetest"
	"github.com/fairlead-lb/fairlead/internal/linux/ipvs"
)

// hashingKernel lists its virtual servers by a hash of the address and the port, as the real one does.
type hashingKernel struct {
	ipvs.Kernel
	hash func(netip.Addr) byte
}

func (k *hashingKernel) wrap(kernel *dataplane.Kernel) {
	k.Kernel = kernel.Servers
	kernel.Servers = k
}

func (k *hashingKernel) Servers() ([]ipvs.VirtualServer, error) {
	servers, err := k.Kernel.Servers()
	bucket := func(s ipvs.VirtualServer) byte { return k.hash(s.Key.Addr()) ^ byte(s.Key.Port()^80) }
	slices.SortFunc(servers, func(a, b ipvs.VirtualServer) int {
		return cmp.Compare(bucket(a), bucket(b))
	})
	return servers, err
}

const flushedDNS = 1000

// repairOrder flushes a large table, and returns the addresses in the order in which they are complete again.
func repairOrder(t *testing.T, hash func(netip.Addr) byte) []netip.Addr {
	w := plainWorld(2000)
	w.services[w.serviceName(flushedDNS)].Ports[0].Port = 53
	for i := range 200 {
		w.services[w.serviceName(1800+i)].LoadBalancerIPs = []netip.Addr{numbered(200, i)}
	}
	r := newRig(t, w)
	r.wrapKernel = (&hashingKernel{hash: hash}).wrap
	r.start()
	clear(r.kernel.Servers)
	var order []netip.Addr
	for _, write := range slices.Backward(r.wait(dataplane.AuditInterval)) {
		if write.Part == dataplanetest.Servers && !slices.Contains(order, write.Addr) {
			order = append(order, write.Addr)
		}
	}
	slices.Reverse(order)
	r.checkEquals(newRig(t, w).start(), 0)
	return order
}

func TestLargeFlushIsRepairedInTheReverseOfItsOrder(t *testing.T) {
	const frontendsPerBatch = 40 // within one, the order is of little account
	hash := func(addr netip.Addr) byte { return addr.As4()[3] ^ 0xa7 }
	order := repairOrder(t, hash)
	if order[0] != numbered(96, flushedDNS) {
		t.Errorf("it begins with %s, and not with DNS", order[0])
	}
	for i := 1; i+frontendsPerBatch < len(order); i++ {
		if earlier, later := order[i], order[i+frontendsPerBatch]; hash(earlier) < hash(later) {
			t.Fatalf("%s comes before %s", earlier, later)
		}
	}
}

func TestLargeFlushBeginsWithTheVIPsWhereTheKernelHashesOtherwise(t *testing.T) {
	order := repairOrder(t, func(addr netip.Addr) byte { return addr.As4()[3] * 37 })
	for i := range 200 {
		if at := slices.Index(order, numbered(200, i)); at < 0 || at > len(order)/4 {
			t.Fatalf("%s is number %d of %d", numbered(200, i), at, len(order))
		}
	}
}

func TestLargeFlushMakesNoVirtualServerAheadOfItsRulesAndItsRoute(t *testing.T) {
	for lost, lose := range map[string]func(*dataplanetest.Kernel){
		"rules":  func(k *dataplanetest.Kernel) { k.Table = nil },
		"routes": func(k *dataplanetest.Kernel) { clear(k.Routes) },
	} {
		r := newRig(t, plainWorld(2000)).start()
		clear(r.kernel.Servers)
		lose(r.kernel)
		r.kernel.Intercept = func(write dataplanetest.Write, do func() error) error {
			_, routed := r.kernel.Routes[write.Addr]
			if write.Part == dataplanetest.Servers && (!routed || r.kernel.Table == nil) {
				t.Fatalf("%s is written without its %s", write.Addr, lost)
			}
			return do()
		}
		r.wait(dataplane.AuditInterval)
		if len(r.kernel.Servers) != 2000 {
			t.Errorf("without the %s, %d virtual servers came back", lost, len(r.kernel.Servers))
		}
	}
}

func TestRepairOfARouteNoticesThatALoadBalancerIPHasLostItsVirtualServerToo(t *testing.T) {
	w := plainWorld(1)
	w.services[w.serviceName(0)].LoadBalancerIPs = []netip.Addr{vip}
	r := newRig(t, w).start()
	delete(r.kernel.Routes, vip)
	r.kernel.Intercept = func(dataplanetest.Write, func() error) error { return syscall.ENOMEM }
	r.wait(dataplane.AuditInterval) // it is now unserved, so the audit passes over it

	delete(r.kernel.Servers, vipTCP)
	r.kernel.Intercept = nil
	r.wait(dataplane.AuditInterval)
	if !r.routes[vip] || r.kernel.Servers[vipTCP] == nil {
		t.Errorf("advertised: %t, with the virtual server %v", r.routes[vip], r.kernel.Servers[vipTCP])
	}
}
