package kernel

import (
	"net/netip"
	"strings"
	"testing"
	"time"

	"github.com/vishvananda/netlink"

	"github.com/fairlead-lb/fairlead/internal/linux/localroute"
)

var (
	routedVIP   = netip.MustParseAddr("198.18.7.1")
	routeSource = netip.MustParseAddr("127.0.0.1")
)

// openRoutes returns a handle on a kernel that has the route to routedVIP, and no link after the test.
func openRoutes(t *testing.T) (*localroute.Netlink, netlink.Link) {
	routes, err := localroute.Open(time.Minute)
	noError(t, err)
	t.Cleanup(routes.Close)
	noError(t, routes.Put(routedVIP, routeSource))
	link, err := netlink.LinkByName(localroute.LinkName)
	noError(t, err)
	t.Cleanup(func() { noError(t, netlink.LinkDel(link)) })
	return routes, link
}

func TestContractAnchorKeepsTheRoutesOfALinkThatLosesItsAddresses(t *testing.T) {
	routes, link := openRoutes(t)
	survives := func() bool {
		runIP(t, "address", "add", "198.18.7.2/32", "dev", localroute.LinkName)
		runIP(t, "address", "del", "198.18.7.2/32", "dev", localroute.LinkName)
		local, err := routes.Local(routedVIP)
		noError(t, err)
		return local
	}
	if survives() {
		t.Error("the route needs no anchor")
	}

	noError(t, routes.Put(routedVIP, routeSource))
	for range 2 {
		noError(t, localroute.AddAnchor(link))
	}
	if !survives() {
		t.Error("the route went in spite of the anchor")
	}
	if local, err := routes.Local(localroute.Anchor); local || err != nil {
		t.Errorf("the anchor is local: %t, %v", local, err)
	}
	// Even where no other address is at hand.
	runIP(t, "route", "add", "198.18.8.0/24", "dev", localroute.LinkName)
	noError(t, routes.Put(routedVIP, netip.Addr{}))
	for _, destination := range []string{"198.18.8.1", routedVIP.String()} {
		if route := runIP(t, "route", "get", destination); strings.Contains(route, localroute.Anchor.String()) {
			t.Errorf("the anchor is a source: %s", route)
		}
	}
}

func TestContractAnchorLeavesALinkThatAnotherProxyKeeps(t *testing.T) {
	routes, link := openRoutes(t)
	noError(t, localroute.AddAnchor(link))
	runIP(t, "address", "add", "198.18.7.2/32", "dev", localroute.LinkName)
	for range 2 {
		noError(t, routes.DeleteLink())
	}
	addrs := runIP(t, "address", "show", localroute.LinkName)
	if !strings.Contains(addrs, "198.18.7.2") || strings.Contains(addrs, localroute.Anchor.String()) {
		t.Errorf("the link has:\n%s", addrs)
	}
}

func TestContractRouteThatTheReleaseLeftOnLoopbackMovesBack(t *testing.T) {
	kernel, _ := openRoutes(t)
	runIP(t, "route", "replace", "local", routedVIP.String(), "dev", "lo", "src", routeSource.String(),
		"proto", "214", "metric", "1024")
	routes := localroute.NewRoutes(kernel)
	routes.SetSources([2]netip.Addr{routeSource})
	_, err := routes.Load()
	noError(t, err)
	noError(t, routes.Ensure(routedVIP))
	got := runIP(t, "route", "show", "table", "local", routedVIP.String())
	if strings.Count(got, "\n") != 1 || !strings.Contains(got, "dev "+localroute.LinkName) {
		t.Errorf("the routes are:\n%s", got)
	}
}
