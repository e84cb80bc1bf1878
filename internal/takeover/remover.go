package takeover

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync/atomic"
	"time"

	"github.com/vishvananda/netlink"
	"go.uber.org/zap"
	"golang.org/x/sys/unix"
	"sigs.k8s.io/knftables"

	"github.com/fairlead-lb/fairlead/internal/linux/localroute"
	"github.com/fairlead-lb/fairlead/internal/model"
)

const (
	firstWait   = 100 * time.Millisecond
	longestWait = time.Minute
	// Remedy is what a Pod needs in order to read and remove iptables rules.
	Remedy = "install iptables; in a Pod, add the capability NET_RAW and mount /run/xtables.lock, as the component takeover does"
)

// Dataplane is what serves in the previous proxy's place.
type Dataplane interface {
	// Programmed reports whether the kernel has Fairlead's rules, and whether it has the whole plan too.
	Programmed() (rules, all bool)
	// Do calls f while nothing else writes the local routes. It returns once f has, or with an error if f never ran.
	Do(ctx context.Context, f func()) error
}

// Remover removes leftovers beside the loop, since that can take minutes.
type Remover struct {
	dataplane Dataplane
	routes    *localroute.Netlink
	log       *zap.Logger
	left      atomic.Pointer[ProxyState]
}

// NewRemover returns a Remover, which touches nothing until it is run.
func NewRemover(found *ProxyState, dataplane Dataplane, routes *localroute.Netlink, log *zap.Logger) *Remover {
	r := &Remover{dataplane: dataplane, routes: routes, log: log}
	r.left.Store(found)
	return r
}

// Left names what is still to be removed.
func (r *Remover) Left() string { return r.left.Load().String() }

// Run waits until the kernel has Fairlead's whole plan, and then tries until nothing is left.
func (r *Remover) Run(ctx context.Context) error {
	if unread := r.left.Load().Unread; unread != nil {
		r.log.Info("Could not look for a previous proxy's legacy iptables rules", zap.Error(unread), zap.String("remedy", Remedy))
	}
	if !r.left.Load().Present() {
		return nil
	}
	r.log.Info("Taking over from a previous proxy", zap.String("leftovers", r.Left()))
	for wait, said, disarmed := firstWait, "", false; r.left.Load().Present(); {
		select {
		case <-ctx.Done():
			return nil
		case <-time.After(wait):
		}
		rules, all := r.dataplane.Programmed()
		// One frontend that fails must not leave the old rules refusing what the others advertise.
		if disarmed = disarmed || rules && r.left.Load().flushFilterSets() == nil; !all {
			continue
		}
		// The kernel lets go of a set a moment after its last rule, so a first failure means little.
		if err := r.attempt(ctx); err != nil && wait > firstWait && err.Error() != said && ctx.Err() == nil {
			said = err.Error()
			r.log.Warn("Could not remove all of the previous proxy; trying again", zap.Error(err), zap.String("remedy", Remedy))
		}
		wait = min(4*wait, longestWait)
	}
	r.log.Info("Nothing of the previous proxy is left")
	return nil
}

// flushFilterSets needs no iptables, and makes harmless any chain that has to stay.
func (l *ProxyState) flushFilterSets() (err error) {
	for _, set := range l.sets {
		if gateSet.MatchString(set) {
			err = errors.Join(err, netlink.IpsetFlush(set))
		}
	}
	return err
}

// attempt believes only a new survey.
func (r *Remover) attempt(ctx context.Context) error {
	before := r.left.Load()
	removeErr := r.remove(ctx, before)
	left, err := Survey(ctx)
	if err == nil && before.Unread == nil {
		err = left.Unread
	}
	if err != nil {
		return errors.Join(removeErr, err)
	}
	if r.left.Store(left); removeErr == nil && left.Present() {
		return fmt.Errorf("%s are still here; the host's iptables may be newer than ours, so remove them with that, or reboot", left)
	}
	return removeErr
}

func (r *Remover) remove(ctx context.Context, l *ProxyState) error {
	errs := []error{r.removeAddrs(ctx, l)}
	for _, family := range l.tables {
		errs = append(errs, removeTable(ctx, family))
	}
	for _, t := range l.iptables {
		errs = append(errs, t.removeChains(ctx))
	}
	if err := errors.Join(errs...); err != nil {
		return err // rules may still use the sets
	}
	for _, set := range l.sets {
		if err := netlink.IpsetDestroy(set); err != nil {
			errs = append(errs, fmt.Errorf("destroy the ipset %s: %w; if a rule of your own uses it, replace that rule", set, err))
		}
	}
	return errors.Join(errs...)
}

func (r *Remover) removeAddrs(ctx context.Context, l *ProxyState) (err error) {
	if link := l.link(localroute.KubeRouterLink); link != nil {
		if err := netlink.LinkDel(link); err != nil {
			return fmt.Errorf("delete the link %s: %w", localroute.KubeRouterLink, err)
		}
	}
	link := l.link(localroute.LinkName)
	addrs := slices.DeleteFunc(slices.Clone(l.addrs), func(a netlink.Addr) bool { return l.links[a.LinkIndex] != link })
	remove := func(i int) error {
		if err := netlink.AddrDel(link, &addrs[i]); err != nil && !errors.Is(err, unix.EADDRNOTAVAIL) {
			return fmt.Errorf("remove %s from %s: %w", addrs[i].IP, localroute.LinkName, err)
		}
		return nil
	}
	last := slices.IndexFunc(addrs, func(a netlink.Addr) bool { return a.IP.To4() != nil })
	for i := 0; i < len(addrs) && err == nil; i++ {
		if i != last {
			err = errors.Join(ctx.Err(), remove(i))
		}
	}
	if err != nil || last < 0 {
		return err
	}
	busy := r.dataplane.Do(ctx, func() { err = r.routes.WithRoutesOnLoopback(func() error { return remove(last) }) })
	return errors.Join(busy, err)
}

func removeTable(ctx context.Context, family model.Family) error {
	ctx, cancel := context.WithTimeout(ctx, iptablesDeadline)
	defer cancel()
	nft, err := knftables.New(model.PerFamily[knftables.Family]{knftables.IPv4Family, knftables.IPv6Family}[family], proxyTable)
	if err != nil {
		return err
	}
	tx := nft.NewTransaction()
	tx.Delete(&knftables.Table{})
	return nft.Run(ctx, tx)
}
