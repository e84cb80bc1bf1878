package host

import (
	"errors"
	"fmt"
	"net/netip"

	"golang.org/x/sys/unix"

	"github.com/fairlead-lb/fairlead/internal/linux/localroute"
	"github.com/fairlead-lb/fairlead/internal/linux/sysctl"
)

// HasIPv6 reports whether a link that leads anywhere has IPv6, or a new one would.
// The value for all says nothing: writing it only sets the others, which may have been set again since.
func HasIPv6() bool {
	for link, disabled := range sysctl.Find().OfEachLink(sysctl.DisableIPv6) {
		if disabled == 0 && link != sysctl.AllLinks && link != "lo" && link != localroute.LinkName {
			return true
		}
	}
	return false
}

// RoutesWithIPv6 turns IPv6 on for the routes' own link, where the host's settings have turned it off.
type RoutesWithIPv6 struct{ localroute.Kernel }

// Put implements [localroute.Kernel].
func (r RoutesWithIPv6) Put(vip, source netip.Addr) error {
	err := r.Kernel.Put(vip, source)
	if !vip.Is6() || !errors.Is(err, unix.EACCES) {
		return err
	}
	enabled := sysctl.Setting{Name: sysctl.DisableIPv6.Of(localroute.LinkName), Value: 0}
	if err := sysctl.Find().Ensure([]sysctl.Setting{enabled}); err != nil {
		return fmt.Errorf("turn IPv6 on for the routes: %w", err)
	}
	return r.Kernel.Put(vip, source)
}
