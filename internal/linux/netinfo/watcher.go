package netinfo

import (
	"context"
	"errors"
	"net/netip"
	"slices"
	"sync/atomic"
	"time"

	"go.uber.org/zap"

	"github.com/fairlead-lb/fairlead/internal/model"
)

const (
	// pollInterval is how often a query is answered again. Subscribing to routes
	// and neighbours instead would bring an event for every VIP and every pod.
	pollInterval  = time.Second
	retryInterval = time.Second
)

// reader asks the kernel.
type reader interface {
	addrs() (addrTable, error)
	gateways(family model.Family, vrf string) ([]netip.Addr, error)
	neighbour(link string) (netip.Addr, error)
	routeTo(router netip.Addr, vrf string) (source netip.Addr, linkIndex int, err error)
	close()
}

// Watcher follows the host's addresses, and the answers to one query.
type Watcher struct {
	log       *zap.Logger
	open      func() (reader, error)
	subscribe func(context.Context) (<-chan struct{}, error)

	query   atomic.Pointer[model.NetworkQuery]
	asked   chan struct{}
	updates chan model.HostNetwork

	// These belong to Run.
	addrs     addrTable
	published *model.HostNetwork
}

// NewWatcher returns a Watcher, which reports nothing until it is run.
func NewWatcher(log *zap.Logger) *Watcher {
	w := &Watcher{
		log:       log,
		open:      func() (reader, error) { return openNetlink() },
		subscribe: subscribeToAddrs,
		asked:     make(chan struct{}, 1),
		updates:   make(chan model.HostNetwork, 1),
	}
	w.query.Store(&model.NetworkQuery{})
	return w
}

// Updates delivers the first value unasked, and then each that differs from the one before.
// A reader that falls behind misses only older ones.
func (w *Watcher) Updates() <-chan model.HostNetwork { return w.updates }

// Ask replaces the query. It never blocks, and does nothing if the query is the same.
func (w *Watcher) Ask(query model.NetworkQuery) {
	previous := w.query.Swap(&query)
	if !previous.Equal(query) {
		signal(w.asked)
	}
}

// Run watches until ctx ends.
func (w *Watcher) Run(ctx context.Context) error {
	for {
		err := w.watch(ctx)
		if ctx.Err() == nil {
			w.log.Warn("Lost track of the node's addresses; reading them again", zap.Error(err))
		}
		select {
		case <-ctx.Done():
			return nil
		case <-time.After(retryInterval):
		}
	}
}

func (w *Watcher) watch(ctx context.Context) error {
	ctx, unsubscribe := context.WithCancel(ctx)
	defer unsubscribe()
	addrsChanged, err := w.subscribe(ctx)
	if err != nil {
		return err
	}
	kernel, err := w.open()
	if err != nil {
		return err
	}
	defer kernel.close()
	poll := time.NewTicker(pollInterval)
	defer poll.Stop()

	addrsStale := true
	for {
		begun := time.Now()
		if err := w.refresh(kernel, addrsStale); err != nil {
			return err
		}
		if time.Since(begun) >= socketTimeout {
			// Open new sockets, since a dump that timed out may have left replies on these.
			return errors.New("the kernel was slow to answer")
		}
		addrsStale = false
		select {
		case <-ctx.Done():
			return ctx.Err()
		case _, open := <-addrsChanged:
			if !open {
				return errors.New("the subscription overflowed")
			}
			addrsStale = true
		case <-w.asked:
		case <-poll.C:
		}
	}
}

// refresh answers the query. It dumps the addresses only if they are stale.
func (w *Watcher) refresh(kernel reader, addrsStale bool) error {
	query := *w.query.Load()
	if query.IsEmpty() && !addrsStale {
		w.publish(model.HostNetwork{Addrs: w.addrs.all, AddrsByLink: w.addrs.lastingByLink})
		return nil
	}
	if addrsStale {
		addrs, err := kernel.addrs()
		if err != nil {
			return err
		}
		w.addrs = addrs
	}
	w.publish(answer(kernel, w.addrs, query))
	return nil
}

func answer(kernel reader, addrs addrTable, query model.NetworkQuery) model.HostNetwork {
	network := model.HostNetwork{
		AddrsByLink: addrs.lastingByLink,
		Addrs:       addrs.all,
		Located:     map[model.RouterLocator]model.LocatedRouters{},
		RouteTo:     map[netip.Addr]model.RouteToRouter{},
	}
	routeTo := func(router netip.Addr, vrf string) model.RouteToRouter {
		source, linkIndex, err := kernel.routeTo(router, vrf)
		return model.RouteToRouter{Source: source, LinkAddrs: addrs.lastingByLink[linkIndex], Err: err}
	}
	routers := slices.Clone(query.Routers)
	for _, locator := range query.Locators {
		located := locate(kernel, locator)
		network.Located[locator] = located
		if locator.VRF == "" {
			routers = append(routers, located.Addrs...)
		}
	}
	for _, router := range routers {
		if _, answered := network.RouteTo[router]; !answered {
			network.RouteTo[router] = routeTo(router, "")
		}
	}
	if len(query.RoutersInVRFs) > 0 {
		network.RouteInVRF = map[model.RouterInVRF]model.RouteToRouter{}
	}
	for _, router := range query.RoutersInVRFs {
		network.RouteInVRF[router] = routeTo(router.Addr, router.VRF)
	}
	return network
}

func locate(kernel reader, locator model.RouterLocator) model.LocatedRouters {
	if locator.Gateway.Set {
		gateways, err := kernel.gateways(locator.Gateway.Value, locator.VRF)
		return model.LocatedRouters{Addrs: gateways, Err: err}
	}
	neighbour, err := kernel.neighbour(locator.Link)
	if err != nil {
		return model.LocatedRouters{Err: err}
	}
	return model.LocatedRouters{Addrs: []netip.Addr{neighbour}}
}

func (w *Watcher) publish(network model.HostNetwork) {
	if w.published != nil && w.published.Equal(network) {
		return
	}
	w.published = &network
	select {
	case <-w.updates:
	default:
	}
	w.updates <- network
}

func signal(wake chan<- struct{}) {
	select {
	case wake <- struct{}{}:
	default:
	}
}
