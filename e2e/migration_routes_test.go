package e2e

import (
	"time"

	"github.com/vishvananda/netlink"
	"golang.org/x/sys/unix"

	"github.com/fairlead-lb/fairlead/e2e/lab/labtest"
	"github.com/fairlead-lb/fairlead/internal/linux/localroute"
)

// watchLocalRoutes hears the node's route events as Calico's Felix does, to which a local route on any link but
// kube-ipvs0 is an address of the host. The function that it returns asserts that Fairlead wrote no such route.
func (c canary) watchLocalRoutes() (noneElsewhere func()) {
	c.Helper()
	const marker = "198.18.0.99"
	events := make(chan netlink.RouteUpdate, 4096)
	c.Must(c.node.Do(func() error { return netlink.RouteSubscribe(events, c.Context().Done()) }))
	return func() {
		c.Helper()
		link, err := c.node.Netlink.LinkByName(localroute.LinkName)
		c.Must(err)
		// Events come in order, so this one ends them.
		c.shell(c.node.Host, "ip route add blackhole "+marker+"; ip route del blackhole "+marker)
		written := 0
		for {
			event := c.nextRouteEvent(events)
			if event.Dst != nil && event.Dst.IP.String() == marker {
				break
			}
			if event.Protocol != localroute.Protocol || event.Type != unix.RTM_NEWROUTE {
				continue
			}
			written++
			if event.LinkIndex != link.Attrs().Index {
				c.Errorf("the route to %s was put on link %d, not on %s", event.Dst, event.LinkIndex, link.Attrs().Name)
			}
		}
		if written == 0 {
			c.Error("no route of Fairlead's was heard of")
		}
	}
}

func (c canary) nextRouteEvent(events <-chan netlink.RouteUpdate) netlink.RouteUpdate {
	c.Helper()
	select {
	case event, open := <-events:
		if !open {
			c.Fatal("route events were lost")
		}
		return event
	case <-time.After(labtest.Patience):
		c.Fatal("no route event came")
		return netlink.RouteUpdate{}
	}
}

// anchorIsInert asserts that the address which a takeover leaves on kube-ipvs0 is there, and serves nothing.
func (c canary) anchorIsInert() {
	c.Helper()
	anchor := localroute.Anchor.String()
	c.shows(func() (string, error) { return c.node.Run("ip", "address", "show", localroute.LinkName) },
		anchor+"/32 scope host")
	c.shows(func() (string, error) { return c.node.Run("sh", "-c", "ipvsadm -Sn; ip route show table all") },
		"!"+anchor)
}
