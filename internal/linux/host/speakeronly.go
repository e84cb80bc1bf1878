package host

import (
	"context"
	"time"

	"github.com/fairlead-lb/fairlead/internal/linux/netinfo"
	"github.com/fairlead-lb/fairlead/internal/linux/sysctl"
)

// AdviseOnOwnProxy says so if Fairlead's own proxy has run on a node that another now serves, with no cleanup since.
func AdviseOnOwnProxy() []Advice {
	if !ProxiedMarker.Found() {
		return nil
	}
	return []Advice{{
		Problem: "Fairlead's own proxy has left its rules here, which refuse and admit as they did when it stopped",
		Remedy:  `run "fairlead cleanup" once the other proxy has synced`,
	}}
}

// AdviseOnProxysARP finds a proxy in IPVS mode that has every node answer ARP for every VIP.
func AdviseOnProxysARP(tree sysctl.Tree) []Advice {
	// Advice is a courtesy, so partial lists will do.
	links, _ := netinfo.ProxyLinks()
	addrs, _ := netinfo.ProxyAddrs(links)
	if len(addrs) == 0 || !tree.SendsARPForOtherLinks(sysctl.AllLinks) {
		return nil
	}
	return []Advice{{
		Problem: "The other proxy has the VIPs on a link, and every node answers ARP for them, which defeats layer 2",
		Remedy:  "set ipvs.strictARP in kube-proxy's configuration, unless you announce by BGP alone",
	}}
}

// WatchBesideProxy is a [Watcher] for an agent that forwards nothing. It runs until ctx ends.
func WatchBesideProxy(ctx context.Context, agent Agent) error {
	for {
		problems := sentences(AdviseOnOwnProxy(), AdviseOnStateDir())
		_ = agent.SetHostProblems(ctx, problems) // it fails while the agent starts
		select {
		case <-ctx.Done():
			return nil
		case <-time.After(watchInterval):
		}
	}
}
