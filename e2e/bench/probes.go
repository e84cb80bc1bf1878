package main

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/netip"
	"slices"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/fairlead-lb/fairlead/e2e/lab"
)

const (
	probeCount = 24
	// maxWithdrawal is how long one withdrawal is waited for. A slower one counts as this long.
	maxWithdrawal = 30 * time.Second
)

// routeTable follows the router's kernel, so that reading it costs the lab nothing.
type routeTable struct {
	mu     sync.Mutex
	routed map[netip.Addr]bool
	// deleted is when each VIP last lost its route.
	deleted map[netip.Addr]time.Time
}

func watchRoutes(ctx context.Context, router *lab.Router) (*routeTable, error) {
	t := &routeTable{routed: map[netip.Addr]bool{}, deleted: map[netip.Addr]time.Time{}}
	return t, router.WatchRoutes(ctx, t.record)
}

func (t *routeTable) record(change lab.RouteChange) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if change.Deleted {
		delete(t.routed, change.VIP)
		t.deleted[change.VIP] = change.At
	} else {
		t.routed[change.VIP] = true
	}
}

func (t *routeTable) has(vip netip.Addr) bool {
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.routed[vip]
}

func (t *routeTable) awaitCount(want int) error {
	return await(func() error {
		t.mu.Lock()
		defer t.mu.Unlock()
		if len(t.routed) != want {
			return fmt.Errorf("the router has %d routes, not %d", len(t.routed), want)
		}
		return nil
	})
}

// deletedAfter returns how many VIPs have lost their route after a time, if only for a moment.
func (t *routeTable) deletedAfter(begun time.Time) int {
	t.mu.Lock()
	defer t.mu.Unlock()
	count := 0
	for _, at := range t.deleted {
		if at.After(begun) {
			count++
		}
	}
	return count
}

// lastDeletion returns when a VIP last lost its route, other than those of the probes.
func (t *routeTable) lastDeletion(probes []*probe) time.Time {
	t.mu.Lock()
	defer t.mu.Unlock()
	var last time.Time
	for vip, at := range t.deleted {
		probed := slices.ContainsFunc(probes, func(p *probe) bool { return p.vip == vip })
		if !probed && at.After(last) {
			last = at
		}
	}
	return last
}

// awaitDeletion returns when the VIP lost its route after begun.
func (t *routeTable) awaitDeletion(vip netip.Addr, begun time.Time, timeout time.Duration) (time.Time, error) {
	var at time.Time
	err := awaitWithin(timeout, func() error {
		t.mu.Lock()
		defer t.mu.Unlock()
		at = t.deleted[vip]
		if at.Before(begun) {
			return fmt.Errorf("the router still has a route to %s", vip)
		}
		return nil
	})
	return at, err
}

// probe is a Local Service whose only endpoint is on the node, and comes and goes.
type probe struct {
	service *corev1.Service
	vip     netip.Addr
	ready   bool
}

// withdrawal is one sample: how long each sign took from the start of the API call that took a probe's pod away.
type withdrawal struct {
	begun               time.Time
	call, route, health time.Duration
}

func (w withdrawal) ended() time.Time { return w.begun.Add(max(w.route, w.health)) }

// prober takes samples. It has many probes, so that one sample need not wait for the last one's route to return.
type prober struct {
	*bench
	routes *routeTable
	all    []*probe
}

func (b *bench) newProber() (*prober, error) {
	routes, err := watchRoutes(b.ctx, b.Router)
	if err != nil {
		return nil, err
	}
	p := &prober{bench: b, routes: routes}
	for range probeCount {
		service, _ := b.newProbe(corev1.ServiceTypeLoadBalancer, lab.TCP)
		service.Spec.ExternalTrafficPolicy = corev1.ServiceExternalTrafficPolicyLocal
		vip, err := b.NewVIP()
		if err != nil {
			return nil, err
		}
		if err := b.Cluster.CreateService(b.ctx, service); err != nil {
			return nil, err
		}
		if err := b.Cluster.SetIngress(b.ctx, service, vip.V4); err != nil {
			return nil, err
		}
		p.all = append(p.all, &probe{service: service, vip: vip.V4})
	}
	return p, nil
}

func (p *prober) setReady(ready bool, probes ...*probe) error {
	endpoint := p.client.NotReady()
	if ready {
		endpoint = p.client.Ready()
	}
	for _, probe := range probes {
		if err := p.Cluster.SetEndpoints(p.ctx, probe.service, endpoint); err != nil {
			return err
		}
		probe.ready = ready
	}
	return nil
}

func (p *prober) healthPort(probe *probe) netip.AddrPort {
	return p.node.AddrPort(lab.IPv4, uint16(probe.service.Spec.HealthCheckNodePort))
}

// announced returns a probe that has its route and its 200, or nil.
func (p *prober) announced() *probe {
	for _, probe := range p.all {
		if probe.ready && p.routes.has(probe.vip) && p.hasStatus(p.healthPort(probe), http.StatusOK) == nil {
			return probe
		}
	}
	return nil
}

// restore gives the probes their pods back, and waits for those routes, so that their return is in no sample.
func (p *prober) restore(timeout time.Duration) error {
	var restored []*probe
	for _, probe := range p.all {
		if !probe.ready {
			restored = append(restored, probe)
		}
	}
	if err := p.setReady(true, restored...); err != nil {
		return err
	}
	return awaitWithin(timeout, func() error {
		for _, probe := range restored {
			if !p.routes.has(probe.vip) {
				return fmt.Errorf("%s: %w", probe.vip, errNotAnnounced)
			}
		}
		return nil
	})
}

var errNotAnnounced = errors.New("a probe is not announced")

// next returns an announced probe, and restores the probes if it must.
func (p *prober) next(timeout time.Duration) (*probe, error) {
	var probe *probe
	err := awaitWithin(timeout, func() error {
		probe = p.announced()
		if probe != nil {
			return nil
		}
		if err := p.restore(timeout); err != nil {
			return err
		}
		return errNotAnnounced
	})
	return probe, err
}

func (p *prober) withdraw(probe *probe) (withdrawal, error) {
	w := withdrawal{begun: time.Now(), route: maxWithdrawal, health: maxWithdrawal}
	if err := p.setReady(false, probe); err != nil {
		return w, err
	}
	w.call = time.Since(w.begun)
	err := awaitWithin(maxWithdrawal, func() error {
		return p.hasStatus(p.healthPort(probe), http.StatusServiceUnavailable)
	})
	if err == nil {
		w.health = min(time.Since(w.begun), maxWithdrawal)
	}
	at, err := p.routes.awaitDeletion(probe.vip, w.begun, maxWithdrawal-time.Since(w.begun))
	if err == nil {
		w.route = min(at.Sub(w.begun), maxWithdrawal)
	}
	return w, nil
}

// sampleWhile takes one sample after another for as long as the condition holds at its start, and no longer than the
// deadline. The condition is not asked at a sample's end, as that would leave out the slowest.
func (p *prober) sampleWhile(deadline time.Time, holds func([]withdrawal) (bool, error)) ([]withdrawal, error) {
	var taken []withdrawal
	for time.Now().Before(deadline) {
		probe, err := p.next(time.Until(deadline))
		if errors.Is(err, errNotAnnounced) {
			progress("the time ran out while the probes were coming back")
			break
		}
		if err != nil {
			return nil, err
		}
		ok, err := holds(taken)
		if err != nil || !ok {
			return taken, err
		}
		w, err := p.withdraw(probe)
		if err != nil {
			return nil, err
		}
		taken = append(taken, w)
	}
	return taken, nil
}
