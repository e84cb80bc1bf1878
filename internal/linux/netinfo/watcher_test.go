package netinfo

import (
	"context"
	"errors"
	"net/netip"
	"slices"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"go.uber.org/zap"

	"github.com/fairlead-lb/fairlead/internal/model"
	"github.com/fairlead-lb/fairlead/internal/timetest"
)

var (
	addr = netip.MustParseAddr

	byGateway = model.RouterLocator{Gateway: model.Some(model.IPv4)}
	byLink    = model.RouterLocator{Link: "eth1"}
	fullQuery = model.NetworkQuery{
		Locators: []model.RouterLocator{byGateway, byLink},
		Routers:  []netip.Addr{addr("10.0.9.1")},
	}
)

const uplinkIndex = 2

// fakeKernel is a host with one uplink.
type fakeKernel struct {
	mu           sync.Mutex
	own          []netip.Addr
	gateway      netip.Addr
	linkRouter   netip.Addr
	source       netip.Addr
	addrDumps    int
	closed       int
	addrsChanged chan struct{}
	stuck        chan struct{} // if set, a route lookup waits for it
}

func (k *fakeKernel) with(do func()) {
	k.mu.Lock()
	defer k.mu.Unlock()
	do()
}

func (k *fakeKernel) subscribe(context.Context) (<-chan struct{}, error) {
	k.mu.Lock()
	defer k.mu.Unlock()
	k.addrsChanged = make(chan struct{}, 1)
	return k.addrsChanged, nil
}

func (k *fakeKernel) addrs() (addrTable, error) {
	k.mu.Lock()
	defer k.mu.Unlock()
	k.addrDumps++
	return addrTable{all: k.own, lastingByLink: map[int][]netip.Addr{uplinkIndex: k.own}}, nil
}

func (k *fakeKernel) gateways(model.Family, string) ([]netip.Addr, error) {
	k.mu.Lock()
	defer k.mu.Unlock()
	if !k.gateway.IsValid() {
		return nil, errors.New("no gateway") // a new error each time, as the real one
	}
	return []netip.Addr{k.gateway}, nil
}

func (k *fakeKernel) neighbour(string) (netip.Addr, error) {
	k.mu.Lock()
	defer k.mu.Unlock()
	return k.linkRouter, nil
}

func (k *fakeKernel) routeTo(netip.Addr, string) (source netip.Addr, linkIndex int, err error) {
	var stuck chan struct{}
	k.with(func() {
		source = k.source
		stuck = k.stuck
	})
	if stuck != nil {
		<-stuck
	}
	return source, uplinkIndex, nil
}

func (k *fakeKernel) close() { k.with(func() { k.closed++ }) }

// startWatcher also takes the first value.
func startWatcher(t *testing.T) (*Watcher, *fakeKernel) {
	kernel := &fakeKernel{
		own:        []netip.Addr{addr("10.0.1.11")},
		gateway:    addr("10.0.1.1"),
		linkRouter: addr("fe80::1%eth1"),
		source:     addr("10.0.1.11"),
	}
	first := model.HostNetwork{Addrs: kernel.own, AddrsByLink: map[int][]netip.Addr{2: kernel.own}}
	w := NewWatcher(zap.NewNop())
	w.open = func() (reader, error) { return kernel, nil }
	w.subscribe = kernel.subscribe
	go func() { _ = w.Run(t.Context()) }()
	if got := updateWithin(t, w, 0); !got.Equal(first) {
		t.Fatalf("the first value is %+v", got)
	}
	return w, kernel
}

func updateWithin(t *testing.T, w *Watcher, d time.Duration) model.HostNetwork {
	t.Helper()
	time.Sleep(d)
	synctest.Wait()
	if len(w.Updates()) == 0 {
		t.Fatalf("no update within %s", d)
	}
	return <-w.Updates()
}

func TestOneRoundAnswersTheRoutesToTheRoutersFound(t *testing.T) {
	timetest.Test(t, func(t *testing.T) {
		w, _ := startWatcher(t)
		w.Ask(fullQuery)
		own := []netip.Addr{addr("10.0.1.11")}
		route := model.RouteToRouter{Source: own[0], LinkAddrs: own}
		want := model.HostNetwork{
			Addrs:       own,
			AddrsByLink: map[int][]netip.Addr{2: own},
			Located: map[model.RouterLocator]model.LocatedRouters{
				byGateway: {Addrs: []netip.Addr{addr("10.0.1.1")}},
				byLink:    {Addrs: []netip.Addr{addr("fe80::1%eth1")}},
			},
			RouteTo: map[netip.Addr]model.RouteToRouter{
				addr("10.0.9.1"):     route,
				addr("10.0.1.1"):     route,
				addr("fe80::1%eth1"): route,
			},
		}
		if got := updateWithin(t, w, 0); !got.Equal(want) {
			t.Errorf("got  %+v\nwant %+v", got, want)
		}
	})
}

func TestChangesThatRaiseNoEventAreNoticedWithinASecond(t *testing.T) {
	timetest.Test(t, func(t *testing.T) {
		w, kernel := startWatcher(t)
		w.Ask(fullQuery)
		updateWithin(t, w, 0)

		kernel.with(func() { kernel.gateway = addr("10.0.1.2") })
		if got := updateWithin(t, w, time.Second).Located[byGateway]; got.Addrs[0] != addr("10.0.1.2") {
			t.Errorf("the gateway is %+v", got)
		}
		kernel.with(func() { kernel.linkRouter = addr("fe80::2%eth1") })
		if got := updateWithin(t, w, time.Second).Located[byLink]; got.Addrs[0] != addr("fe80::2%eth1") {
			t.Errorf("the neighbour is %+v", got)
		}
		kernel.with(func() { kernel.source = addr("10.0.1.12") })
		if got := updateWithin(t, w, time.Second).RouteTo[addr("10.0.9.1")]; got.Source != addr("10.0.1.12") {
			t.Errorf("the route is %+v", got)
		}
	})
}

func TestQuietHostGivesNoUpdateAndNoAddressDump(t *testing.T) {
	timetest.Test(t, func(t *testing.T) {
		w, kernel := startWatcher(t)
		kernel.with(func() { kernel.gateway = netip.Addr{} })
		w.Ask(fullQuery)
		if got := updateWithin(t, w, 0).Located[byGateway]; got.Err == nil {
			t.Errorf("without a gateway, got %+v", got)
		}
		for range 60 {
			w.Ask(fullQuery)
			time.Sleep(time.Second)
		}
		kernel.with(func() {
			if len(w.Updates()) > 0 || kernel.addrDumps != 1 {
				t.Errorf("%d updates wait, after %d dumps", len(w.Updates()), kernel.addrDumps)
			}
		})
	})
}

func TestLatestAddressesWinAndALostSubscriptionIsMadeGood(t *testing.T) {
	timetest.Test(t, func(t *testing.T) {
		w, kernel := startWatcher(t)
		for _, own := range []string{"10.0.1.12", "10.0.1.13"} {
			kernel.with(func() {
				kernel.own = []netip.Addr{addr(own)}
				signal(kernel.addrsChanged)
			})
			synctest.Wait()
		}
		if got := updateWithin(t, w, 0).Addrs; !slices.Equal(got, []netip.Addr{addr("10.0.1.13")}) {
			t.Errorf("got %v", got)
		}
		kernel.with(func() {
			kernel.own = nil
			close(kernel.addrsChanged)
		})
		if got := updateWithin(t, w, retryInterval).Addrs; len(got) > 0 {
			t.Errorf("got %v", got)
		}
	})
}

func TestAskDoesNotWaitForAStuckKernel(t *testing.T) {
	timetest.Test(t, func(t *testing.T) {
		w, kernel := startWatcher(t)
		stuck := make(chan struct{})
		kernel.with(func() { kernel.stuck = stuck })
		router := addr("10.0.9.0")
		for range 5 {
			router = router.Next()
			w.Ask(model.NetworkQuery{Routers: []netip.Addr{router}})
			synctest.Wait()
		}
		close(stuck)
		got := updateWithin(t, w, 0).RouteTo
		if _, answered := got[router]; !answered || len(got) != 1 {
			t.Errorf("the last query was answered with %+v", got)
		}
	})
}

func TestSocketsAreKeptUntilTheKernelIsSlowToAnswer(t *testing.T) {
	timetest.Test(t, func(t *testing.T) {
		w, kernel := startWatcher(t)
		expectClosed := func(want int) {
			t.Helper()
			time.Sleep(3 * pollInterval)
			kernel.with(func() {
				if kernel.closed != want {
					t.Errorf("the sockets were closed %d times, want %d", kernel.closed, want)
				}
			})
		}
		w.Ask(fullQuery)
		expectClosed(0)

		stuck := make(chan struct{})
		kernel.with(func() { kernel.stuck = stuck })
		time.Sleep(pollInterval + socketTimeout)
		close(stuck)
		expectClosed(1)
	})
}
