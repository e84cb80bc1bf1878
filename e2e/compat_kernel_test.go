package e2e

import (
	"fmt"
	"net/netip"
	"strings"

	"github.com/vishvananda/netlink"
	"go4.org/netipx"
	"golang.org/x/sys/unix"

	"github.com/fairlead-lb/fairlead/e2e/lab"
)

func (s *showcase) observeNftables() {
	s.Must(s.kernel.AddNftables(s.shell(s.node.Host, "nft --json list table inet fairlead")))
}

func (s *showcase) observeRoutes() {
	for _, family := range lab.Families {
		s.addRoute(fmt.Sprint("route of an ", family, " ClusterIP"), s.local.clusterIP(family).Addr())
		s.addRoute(fmt.Sprint("route of an ", family, " load balancer IP"), s.local.vip.Addr(family))
	}
}

func (s *showcase) addRoute(subject string, vip netip.Addr) {
	inAnyTable := &netlink.Route{Dst: netipx.AddrIPNet(vip), Table: unix.RT_TABLE_UNSPEC}
	routes, err := s.node.Netlink.RouteListFiltered(netlink.FAMILY_ALL, inAnyTable,
		netlink.RT_FILTER_DST|netlink.RT_FILTER_TABLE)
	if err != nil || len(routes) != 1 {
		s.Fatalf("%s has the routes %v, %v; want one", vip, routes, err)
	}
	route := routes[0]
	link, err := s.node.Netlink.LinkByIndex(route.LinkIndex)
	s.Must(err)
	s.kernel.Set(subject+" table", route.Table)
	s.kernel.Set(subject+" type", route.Type)
	s.kernel.Set(subject+" scope", int(route.Scope))
	s.kernel.Set(subject+" protocol", int(route.Protocol))
	s.kernel.Set(subject+" metric", route.Priority)
	s.kernel.Set(subject+" source", route.Src)
	s.kernel.Set(subject+" link", link.Attrs().Name+", "+link.Type())
}

func (s *showcase) observeIPVS() {
	for _, family := range lab.Families {
		servers := map[string]netip.AddrPort{
			"by default":    s.remote.clusterIP(family),
			"with affinity": s.local.clusterIP(family),
		}
		for scheduler, service := range s.hashed {
			servers["with "+scheduler] = lab.ClusterIPs(service).AddrPort(family, lab.ServicePort)
		}
		for kind, at := range servers {
			s.addVirtualServer(fmt.Sprint("ipvs ", family, " virtual server ", kind), at)
		}
	}
}

func (s *showcase) addVirtualServer(subject string, at netip.AddrPort) {
	server, err := s.node.VirtualServer(lab.TCP, at)
	s.Must(err)
	s.kernel.Set(subject, fmt.Sprintf("scheduler %s, flags %#x, timeout %d, netmask %#x",
		server.SchedName, server.Flags, server.Timeout, server.Netmask))
	for _, realServer := range server.RealServers {
		s.kernel.Add("%s has a real server of weight %d, flags %#x",
			subject, realServer.Weight, realServer.ConnectionFlags)
	}
}

func (s *showcase) observeStateDirectory() {
	listing := s.shell(s.node.Host, `find /run/fairlead -printf '%p\t%M\n'`)
	modes := map[string]string{}
	for line := range strings.Lines(listing) {
		path, mode, _ := strings.Cut(strings.TrimSpace(line), "\t")
		modes[path] = mode
	}
	// The API server chooses the NodePorts, so each has a placeholder.
	paths := map[string]string{}
	for _, path := range []string{"/run/fairlead", "/run/fairlead/agent.sock", "/run/fairlead/servers"} {
		paths[path] = path
	}
	for _, family := range lab.Families {
		for _, protocol := range lab.Protocols {
			name := strings.ToLower(string(protocol))
			record := fmt.Sprintf("/run/fairlead/servers/%s_%s_", name, s.node.Addr(family))
			paths[record+"NODEPORT"] = fmt.Sprint(record, lab.NodePort(s.local.Service, protocol))
		}
	}
	for subject, path := range paths {
		if mode, ok := modes[path]; ok {
			s.kernel.Set("file "+subject, mode)
		}
	}
	lock := s.shell(s.node.Host, "flock --nonblock /run/fairlead echo free || echo held")
	s.kernel.Set("flock on /run/fairlead", strings.TrimSpace(lock))
}
