package kernel

import (
	"context"
	"net/netip"
	"os"
	"path/filepath"
	"runtime"
	"runtime/debug"
	"runtime/metrics"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/vishvananda/netlink"
	"go.uber.org/zap/zaptest"
	"go4.org/netipx"
	"golang.org/x/sys/unix"

	"github.com/fairlead-lb/fairlead/internal/linux/conntrack"
	"github.com/fairlead-lb/fairlead/internal/model"
)

// flowTable makes entries in the kernel's conntrack table, which is empty before and after a test.
type flowTable struct {
	t      testing.TB
	handle *netlink.Handle
	made   int
}

func openFlowTable(t testing.TB) *flowTable {
	handle, err := netlink.NewHandle(unix.NETLINK_NETFILTER)
	noError(t, err)
	noError(t, handle.ConntrackTableFlush(netlink.ConntrackTable))
	t.Cleanup(func() {
		defer handle.Close()
		noError(t, handle.ConntrackTableFlush(netlink.ConntrackTable))
	})
	return &flowTable{t: t, handle: handle}
}

func inetFamily(addr netip.Addr) netlink.InetFamily {
	return model.PerFamily[netlink.InetFamily]{unix.AF_INET, unix.AF_INET6}[model.FamilyOf(addr)]
}

// add makes entries from new ports of one client.
func (f *flowTable) add(count int, frontend model.FrontendKey, backend netip.AddrPort) {
	clients := model.PerFamily[string]{"198.51.100.2", "2001:db8:c::2"}
	clientAddr := netip.MustParseAddr(clients[model.FamilyOf(frontend.Addr())])
	tuple := func(from, to netip.AddrPort) netlink.IPTuple {
		return netlink.IPTuple{
			Protocol: uint8(frontend.Protocol),
			SrcIP:    from.Addr().AsSlice(),
			SrcPort:  from.Port(),
			DstIP:    to.Addr().AsSlice(),
			DstPort:  to.Port(),
		}
	}
	for range count {
		f.made++
		client := netip.AddrPortFrom(clientAddr, uint16(f.made))
		entry := &netlink.ConntrackFlow{
			FamilyType: uint8(inetFamily(clientAddr)),
			Forward:    tuple(client, frontend.AddrPort()),
			Reverse:    tuple(backend, client),
			TimeOut:    3600,
		}
		noError(f.t, f.handle.ConntrackCreate(netlink.ConntrackTable, inetFamily(frontend.Addr()), entry))
	}
}

func (f *flowTable) count(frontend model.FrontendKey, backend netip.AddrPort) int {
	entries, err := f.handle.ConntrackTableList(netlink.ConntrackTable, inetFamily(frontend.Addr()))
	noError(f.t, err)
	return len(slices.DeleteFunc(entries, func(e *netlink.ConntrackFlow) bool {
		if frontend.Protocol == model.SCTP { // whose ports the library does not read
			e.Forward.DstPort, e.Reverse.SrcPort = frontend.Port(), backend.Port()
		}
		to, _ := netipx.FromStdAddr(e.Forward.DstIP, int(e.Forward.DstPort), "")
		replier, _ := netipx.FromStdAddr(e.Reverse.SrcIP, int(e.Reverse.SrcPort), "")
		return e.Forward.Protocol != uint8(frontend.Protocol) || to != frontend.AddrPort() || replier != backend
	}))
}

func (f *flowTable) holds(want int, frontend model.FrontendKey, backend netip.AddrPort) {
	f.t.Helper()
	if got := f.count(frontend, backend); got != want {
		f.t.Errorf("%d entries lead from %s to %s, want %d", got, frontend, backend, want)
	}
}

func frontendAt(protocol model.Protocol, text string) model.FrontendKey {
	return model.KeyOf(netip.MustParseAddrPort(text), protocol)
}

func keeping(backend netip.AddrPort) conntrack.Keep {
	return conntrack.Keep{Backends: model.Backends{{Addr: model.Pack(backend)}}}
}

// The entries fill many datagrams, so some are deleted while the dump is under way.
func TestSweepDeletesOnlyStaleFlows(t *testing.T) {
	for name, addrs := range map[string]struct{ frontend, neighbour, left, stays string }{
		"IPv4": {"10.96.0.1:53", "10.96.0.1:54", "10.244.0.1:53", "10.244.0.2:53"},
		"IPv6": {"[fd00:96::1]:53", "[fd00:96::2]:53", "[fd00:244::1]:53", "[fd00:244::1]:5353"},
	} {
		t.Run(name, func(t *testing.T) {
			table := openFlowTable(t)
			dns := frontendAt(model.UDP, addrs.frontend)
			overTCP := frontendAt(model.TCP, addrs.frontend)
			neighbour := frontendAt(model.UDP, addrs.neighbour)
			left := netip.MustParseAddrPort(addrs.left)
			stays := netip.MustParseAddrPort(addrs.stays)
			table.add(1000, dns, left)
			table.add(200, dns, stays)
			table.add(1, overTCP, left)
			table.add(1, neighbour, left)

			noError(t, conntrack.Stale{dns: keeping(stays)}.Delete())

			table.holds(0, dns, left)
			table.holds(200, dns, stays)
			table.holds(1, overTCP, left)
			table.holds(1, neighbour, left)
		})
	}
}

func TestWaitingSweepSparesAPodThatJoins(t *testing.T) {
	table := openFlowTable(t)
	spared := frontendAt(model.UDP, "10.96.0.1:53")
	control := frontendAt(model.UDP, "10.96.0.2:53")
	left := netip.MustParseAddrPort("10.244.0.1:53")
	joins := netip.MustParseAddrPort("10.244.0.3:53")
	sweeper := conntrack.NewSweeper(zaptest.NewLogger(t))

	table.add(50, spared, left)
	sweeper.Sweep(conntrack.Stale{spared: {}, control: {}})
	sweeper.Spare(spared, keeping(joins))
	table.add(50, spared, joins)
	table.add(50, control, joins)

	ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
	var running sync.WaitGroup
	running.Go(func() { _ = sweeper.Run(ctx) })
	for ctx.Err() == nil && table.count(spared, left)+table.count(control, joins) > 0 {
		time.Sleep(10 * time.Millisecond)
	}
	cancel()
	running.Wait()

	table.holds(0, spared, left)
	table.holds(0, control, joins)
	table.holds(50, spared, joins)
}

func TestSweeperKeepsItsSockets(t *testing.T) {
	table := openFlowTable(t)
	dns := frontendAt(model.UDP, "10.96.0.1:53")
	left := netip.MustParseAddrPort("10.244.0.1:53")
	before := openSockets(t)
	sweeper := conntrack.NewSweeper(zaptest.NewLogger(t))
	ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
	var running sync.WaitGroup
	running.Go(func() { _ = sweeper.Run(ctx) })

	var during [2][]string
	for i := range during {
		table.add(50, dns, left)
		sweeper.Sweep(conntrack.Stale{dns: {}})
		for ctx.Err() == nil && table.count(dns, left) > 0 {
			time.Sleep(10 * time.Millisecond)
		}
		table.holds(0, dns, left)
		during[i] = openSockets(t)
	}
	cancel()
	running.Wait()

	after := openSockets(t)
	if len(during[0]) != len(before)+2 || !slices.Equal(during[0], during[1]) || !slices.Equal(before, after) {
		t.Errorf("the sockets were %v, then %v, then %v", before, during, after)
	}
}

// openSockets names this process's sockets by their inodes.
func openSockets(t *testing.T) []string {
	paths, err := filepath.Glob("/proc/self/fd/*")
	noError(t, err)
	var sockets []string
	for _, path := range paths {
		target, _ := os.Readlink(path) // the directory's own descriptor has gone
		if strings.HasPrefix(target, "socket:") {
			sockets = append(sockets, target)
		}
	}
	return sockets
}

func TestSweepDoesNotHoldTheTableInMemory(t *testing.T) {
	const (
		entries  = 20000 // of about 200 bytes each, in a dump
		maxBytes = 1 << 20
	)
	table := openFlowTable(t)
	backend := netip.MustParseAddrPort("10.244.0.1:53")
	stale := conntrack.Stale{frontendAt(model.UDP, "10.96.0.1:53"): {}}

	table.add(entries, frontendAt(model.TCP, "10.96.0.2:53"), backend)
	before := readMetric("/gc/heap/allocs:bytes")
	noError(t, stale.Delete())
	if got := readMetric("/gc/heap/allocs:bytes") - before; got > maxBytes {
		t.Errorf("the sweep allocated %d bytes for TCP entries, which the kernel should leave out", got)
	}

	table.add(entries, frontendAt(model.UDP, "10.96.0.2:53"), backend)
	if got := peakHeapGrowth(func() { noError(t, stale.Delete()) }); got > 2*maxBytes {
		t.Errorf("the sweep held %d bytes at one time", got)
	}
}

func readMetric(name string) int64 {
	samples := []metrics.Sample{{Name: name}}
	metrics.Read(samples)
	return int64(samples[0].Value.Uint64())
}

// peakHeapGrowth returns the most that the collector found alive during work, less what was alive before.
func peakHeapGrowth(work func()) int64 {
	const live = "/gc/heap/live:bytes"
	previous := debug.SetGCPercent(10)
	defer debug.SetGCPercent(previous)
	runtime.GC()
	before := readMetric(live)

	done := make(chan struct{})
	go func() {
		defer close(done)
		work()
	}()
	peak := before
	for {
		select {
		case <-done:
			return max(peak, readMetric(live)) - before
		case <-time.After(time.Millisecond):
			peak = max(peak, readMetric(live))
		}
	}
}
