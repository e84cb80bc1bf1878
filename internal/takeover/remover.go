package takeover

import (
	"context"
	"errors"
	"fmt"
	"math"
	"slices"
	"sync/atomic"
	"time"

	"github.com/vishvananda/netlink"
	"go.uber.org/zap"
	"golang.org/x/sys/unix"
	"k8s.io/apimachinery/pkg/util/wait"

	"github.com/fairlead-lb/fairlead/internal/linux/localroute"
	"github.com/fairlead-lb/fairlead/internal/linux/nft"
)

const (
	pollInterval = 100 * time.Millisecond
	// Remedy is what a Pod needs in order to read and remove iptables rules.
	Remedy = "install iptables; in a Pod, add the capability NET_RAW and mount /run/xtables.lock, " +
		"as the component takeover does"
)

// retryBackoff is the waits between attempts. Each Run has a copy.
var retryBackoff = wait.Backoff{Duration: 400 * time.Millisecond, Factor: 4, Cap: time.Minute, Steps: math.MaxInt}

// Dataplane is what serves in the previous proxy's place.
type Dataplane interface {
	// Programmed reports whether the kernel has Fairlead's rules, and whether it serves the plan too.
	Programmed() (rules, all bool)
}

// Remover removes a previous proxy's state beside the dataplane's work, since that can take minutes.
type Remover struct {
	dataplane Dataplane
	log       *zap.Logger
	left      atomic.Pointer[ProxyState]

	filterSetsFlushed bool
}

// NewRemover returns a Remover, which touches nothing until it is run.
func NewRemover(found *ProxyState, dataplane Dataplane, log *zap.Logger) *Remover {
	r := &Remover{dataplane: dataplane, log: log}
	r.left.Store(found)
	return r
}

// SetFound takes a newer survey. The Remover must not be running.
func (r *Remover) SetFound(found *ProxyState) { r.left.Store(found) }

// Left names what is still to be removed.
func (r *Remover) Left() string { return r.left.Load().String() }

// Run waits until the kernel serves Fairlead's plan, and then tries until nothing is left.
func (r *Remover) Run(ctx context.Context) error {
	found := r.left.Load()
	if found.Unread != nil {
		r.log.Info("Could not look for a previous proxy's legacy iptables rules",
			zap.Error(found.Unread), zap.String("remedy", Remedy))
	}
	if !found.Present() {
		return nil
	}
	r.log.Info("Taking over from a previous proxy", zap.String("leftovers", r.Left()))

	backoff := retryBackoff
	lastWarning := ""
	for attempt := 0; ; attempt++ {
		if !r.awaitProgrammed(ctx) {
			return nil
		}
		err := r.removeAndSurvey(ctx)
		if !r.left.Load().Present() {
			r.log.Info("Nothing of the previous proxy is left")
			return nil
		}
		// The kernel lets go of a set a moment after its last rule, so a first failure means little.
		if err != nil && attempt > 0 && err.Error() != lastWarning && ctx.Err() == nil {
			lastWarning = err.Error()
			r.log.Warn("Could not remove all of the previous proxy; trying again",
				zap.Error(err), zap.String("remedy", Remedy))
		}
		select {
		case <-ctx.Done():
			return nil
		case <-time.After(backoff.Step()):
		}
	}
}

// awaitProgrammed returns true once the kernel serves the plan, or false if ctx ends first.
func (r *Remover) awaitProgrammed(ctx context.Context) bool {
	err := wait.PollUntilContextCancel(ctx, pollInterval, false, func(context.Context) (bool, error) {
		rules, all := r.dataplane.Programmed()
		// One frontend that fails must not leave the old rules refusing what the others advertise.
		if rules && !r.filterSetsFlushed {
			r.filterSetsFlushed = r.left.Load().flushFilterSets() == nil
		}
		return all, nil
	})
	return err == nil
}

// removeAndSurvey believes only a new survey.
func (r *Remover) removeAndSurvey(ctx context.Context) error {
	before := r.left.Load()
	removeErr := r.remove(ctx, before)
	left, err := Survey(ctx)
	if err == nil && before.Unread == nil {
		err = left.Unread
	}
	if err != nil {
		return errors.Join(removeErr, err)
	}
	r.left.Store(left)
	if removeErr == nil && left.Present() {
		return fmt.Errorf("%s are still here; the host's iptables may be newer than ours, "+
			"so remove them with that, or reboot", left)
	}
	return removeErr
}

func (r *Remover) remove(ctx context.Context, state *ProxyState) error {
	errs := []error{state.removeAddrs(ctx)}
	for _, family := range state.tables {
		errs = append(errs, nft.DeleteTable(family, proxyTable))
	}
	for _, t := range state.iptables {
		errs = append(errs, t.removeChains(ctx))
	}
	if err := errors.Join(errs...); err != nil {
		return err // rules may still use the sets
	}
	return state.destroySets()
}

func (s *ProxyState) removeAddrs(ctx context.Context) error {
	if link := s.link(localroute.KubeRouterLink); link != nil {
		if err := netlink.LinkDel(link); err != nil {
			return fmt.Errorf("delete the link %s: %w", localroute.KubeRouterLink, err)
		}
	}
	link := s.link(localroute.LinkName)
	addrs := slices.DeleteFunc(slices.Clone(s.addrs), func(a netlink.Addr) bool { return s.links[a.LinkIndex] != link })
	if slices.ContainsFunc(addrs, func(a netlink.Addr) bool { return a.IP.To4() != nil }) {
		if err := localroute.AddAnchor(link); err != nil {
			return err
		}
	}
	for _, addr := range addrs {
		if err := errors.Join(ctx.Err(), removeAddr(link, addr)); err != nil {
			return err
		}
	}
	return nil
}

func removeAddr(link netlink.Link, addr netlink.Addr) error {
	if err := netlink.AddrDel(link, &addr); err != nil && !errors.Is(err, unix.EADDRNOTAVAIL) {
		return fmt.Errorf("remove %s from %s: %w", addr.IP, link.Attrs().Name, err)
	}
	return nil
}
