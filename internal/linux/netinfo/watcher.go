// Package netinfo follows the addresses on the node's links.
package netinfo

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/netip"
	"slices"
	"time"

	"github.com/vishvananda/netlink"
	"go.uber.org/zap"
	"go4.org/netipx"
	"golang.org/x/sys/unix"

	"github.com/fairlead-lb/fairlead/internal/linux/localroute"
)

// List returns the addresses at which other hosts can reach this one, in the order of their links.
func List() ([]netip.Addr, error) {
	found, err := netlink.AddrList(nil, netlink.FAMILY_ALL)
	if err != nil {
		return nil, fmt.Errorf("list the node's addresses: %w", err)
	}
	dummies, err := ProxyLinks()
	if err != nil {
		return nil, err
	}

	slices.SortStableFunc(found, func(a, b netlink.Addr) int { return cmp.Compare(a.LinkIndex, b.LinkIndex) })
	var addrs []netip.Addr
	for _, a := range found {
		addr, _ := netipx.FromStdIP(a.IP)
		usable := addr.IsGlobalUnicast() && a.Flags&unix.IFA_F_TENTATIVE == 0
		if usable && dummies[a.LinkIndex] == nil && !slices.Contains(addrs, addr) {
			addrs = append(addrs, addr)
		}
	}
	return addrs, nil
}

// ProxyLinks returns, by index, the links on which other proxies bind VIPs. Those are not the node's own addresses.
func ProxyLinks() (map[int]netlink.Link, error) {
	links := map[int]netlink.Link{}
	for _, name := range []string{localroute.LinkName, localroute.KubeRouterLink} {
		if link, err := netlink.LinkByName(name); err == nil {
			links[link.Attrs().Index] = link
		} else if _, missing := errors.AsType[netlink.LinkNotFoundError](err); !missing {
			return nil, fmt.Errorf("look up the link %s: %w", name, err)
		}
	}
	return links, nil
}

// Watcher reports the node's addresses at the start and after each change.
type Watcher struct {
	log    *zap.Logger
	latest chan []netip.Addr
}

// NewWatcher returns a Watcher, which reports nothing until it is run.
func NewWatcher(log *zap.Logger) *Watcher {
	return &Watcher{log: log, latest: make(chan []netip.Addr, 1)}
}

// Addrs delivers the newest list. A reader that falls behind misses only older ones.
func (w *Watcher) Addrs() <-chan []netip.Addr { return w.latest }

// Run watches until ctx ends.
func (w *Watcher) Run(ctx context.Context) error {
	for ctx.Err() == nil {
		if err := w.watch(ctx); !errors.Is(err, ctx.Err()) {
			w.log.Warn("Lost track of the node's addresses; reading them again", zap.Error(err))
		}
		select {
		case <-ctx.Done():
		case <-time.After(time.Second):
		}
	}
	return nil
}

func (w *Watcher) watch(ctx context.Context) error {
	updates, done := make(chan netlink.AddrUpdate, 64), make(chan struct{})
	if err := netlink.AddrSubscribe(updates, done); err != nil {
		return fmt.Errorf("subscribe to address changes: %w", err)
	}
	defer func() {
		close(done)
		for open := true; open; { // the sender exits only once it is not blocked
			_, open = <-updates
		}
	}()

	dummies, err := ProxyLinks()
	if err != nil {
		return err
	}
	for changed := true; ; {
		if changed {
			if err := w.publish(); err != nil {
				return err
			}
		}
		select {
		case <-ctx.Done():
			return ctx.Err()
		case update, open := <-updates:
			if !open {
				return errors.New("the subscription overflowed")
			}
			// Every pod's link brings a link-local one, and a takeover removes thousands of VIPs.
			changed = update.LinkAddress.IP.IsGlobalUnicast() && dummies[update.LinkIndex] == nil
		}
	}
}

func (w *Watcher) publish() error {
	addrs, err := List()
	if err != nil {
		return err
	}
	select {
	case <-w.latest:
	default:
	}
	w.latest <- addrs
	return nil
}
