// Package conntrack deletes the entries that tie UDP flows to where they should
// no longer go. A sender that keeps its port keeps its entry alive for ever.
package conntrack

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"net/netip"
	"slices"
	"sync"
	"time"

	"github.com/vishvananda/netlink"
	"go.uber.org/zap"
	"go4.org/netipx"
	"golang.org/x/sys/unix"

	"github.com/fairlead-lb/fairlead/internal/model"
)

// Stale maps frontends to the backends whose flows stay. All their other flows are stale.
type Stale map[model.FrontendKey][]netip.AddrPort

// MatchConntrackFlow implements [netlink.CustomConntrackFilter].
func (s Stale) MatchConntrackFlow(flow *netlink.ConntrackFlow) bool {
	frontend, _ := netipx.FromStdIP(flow.Forward.DstIP)
	keep, swept := s[model.FrontendKey{
		AddrPort: netip.AddrPortFrom(frontend, flow.Forward.DstPort),
		Protocol: model.Protocol(flow.Forward.Protocol),
	}]
	backend, _ := netipx.FromStdIP(flow.Reverse.SrcIP)
	return swept && !slices.Contains(keep, netip.AddrPortFrom(backend, flow.Reverse.SrcPort))
}

// Delete removes the stale flows. It reads the whole table of each family concerned.
func (s Stale) Delete() error { return s.deleteMatching(s) }

func (s Stale) deleteMatching(filter netlink.CustomConntrackFilter) error {
	families := map[netlink.InetFamily]bool{}
	for key := range s {
		families[model.PerFamily[netlink.InetFamily]{unix.AF_INET, unix.AF_INET6}[model.FamilyOf(key.Addr())]] = true
	}
	var errs []error
	for family := range families {
		if _, err := netlink.ConntrackDeleteFilters(netlink.ConntrackTable, family, filter); err != nil {
			errs = append(errs, fmt.Errorf("delete stale UDP flows: %w", err))
		}
	}
	return errors.Join(errs...)
}

// Sweeper deletes stale flows in the background, since reading a full table takes seconds.
type Sweeper struct {
	log  *zap.Logger
	wake chan struct{}

	mu      sync.Mutex
	pending Stale
	running Stale
}

// NewSweeper returns a Sweeper, which does nothing until it is run.
func NewSweeper(log *zap.Logger) *Sweeper {
	return &Sweeper{log: log, wake: make(chan struct{}, 1), pending: Stale{}}
}

// Sweep asks for the flows to be deleted, and returns at once.
func (s *Sweeper) Sweep(stale Stale) {
	s.mu.Lock()
	defer s.mu.Unlock()
	maps.Copy(s.pending, stale)
	select {
	case s.wake <- struct{}{}:
	default:
	}
}

// Spare keeps every sweep of the frontend that has been asked for, whether it waits, runs or is tried again, from
// deleting the flows of these backends. It returns at once. Call it before they join the frontend.
func (s *Sweeper) Spare(key model.FrontendKey, backends []netip.AddrPort) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, stale := range []Stale{s.pending, s.running} {
		if keep, swept := stale[key]; swept {
			stale[key] = slices.Concat(keep, backends)
		}
	}
}

// MatchConntrackFlow implements [netlink.CustomConntrackFilter] for the running sweep.
func (s *Sweeper) MatchConntrackFlow(flow *netlink.ConntrackFlow) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.running.MatchConntrackFlow(flow)
}

// Run sweeps until ctx ends.
func (s *Sweeper) Run(ctx context.Context) error {
	var retry <-chan time.Time
	for {
		select {
		case <-ctx.Done():
			return nil
		case <-s.wake:
		case <-retry:
		}
		if err := s.sweep(); err != nil {
			s.log.Warn("Some UDP flows may still go to old backends; trying again", zap.Error(err))
			retry = time.After(time.Second)
		}
	}
}

func (s *Sweeper) sweep() error {
	s.mu.Lock()
	batch := maps.Clone(s.pending)
	s.running, s.pending = s.pending, Stale{}
	s.mu.Unlock()

	err := batch.deleteMatching(s)

	s.mu.Lock()
	defer s.mu.Unlock()
	if err != nil {
		maps.Copy(s.running, s.pending) // what came meanwhile is newer
		s.pending = s.running
	}
	s.running = nil
	return err
}
