package lab

import (
	"fmt"
	"io"
	"net"
	"slices"
	"strconv"
	"strings"

	"github.com/vishvananda/netlink"
	"golang.org/x/sys/unix"
)

const logLines = 100

var protocolNames = map[uint16]Protocol{unix.IPPROTO_TCP: TCP, unix.IPPROTO_UDP: UDP, unix.IPPROTO_SCTP: SCTP}

// Dump writes what explains a failure: the router's sessions, table and log, and
// each node's agent logs, IPVS table, local routes and nftables rules. A part
// that cannot be read is replaced by the reason.
func (l *Lab) Dump(w io.Writer) error {
	var out strings.Builder
	section := func(host *Host, title string, read func() (string, error)) {
		text, err := read()
		if err != nil {
			text = err.Error()
		}
		fmt.Fprintf(&out, "===== %s: %s\n%s\n", host.Name, title, strings.TrimRight(text, "\n"))
	}
	r := l.Router
	section(r.Host, "sessions", func() (string, error) { return r.Command("show protocols") })
	section(r.Host, "table", func() (string, error) { return r.Command("show route") })
	section(r.Host, "log", func() (string, error) { return lastLines(r.Log()), nil })
	nodes := l.Nodes
	if rack := l.second; rack != nil {
		nodes = append(slices.Clip(nodes), rack.Node)
		section(rack.Router.Host, "BGP", func() (string, error) {
			return rack.Router.Command("bgpd", "show bgp all summary")
		})
		section(rack.Router.Host, "table", func() (string, error) {
			return rack.Router.Command("bgpd", "show bgp all")
		})
		section(rack.Router.Host, "log", func() (string, error) { return rack.Router.Log(), nil })
	}
	for _, n := range nodes {
		section(n.Host, "agents", func() (string, error) { return n.describeAgents(), nil })
		section(n.Host, "IPVS", n.describeIPVS)
		section(n.Host, "local routes", n.describeLocalRoutes)
		section(n.Host, "nftables", func() (string, error) { return n.Run("nft", "list", "ruleset") })
	}
	_, err := io.WriteString(w, out.String())
	return err
}

func (n *Node) describeAgents() string {
	n.mu.Lock()
	defer n.mu.Unlock()
	var out strings.Builder
	for _, agent := range n.agents {
		state := "running"
		if agent.Exited() {
			state = agent.cmd.ProcessState.String()
		}
		fmt.Fprintf(&out, "--- %s (%s)\n%s", agent.Process, state, lastLines(agent.Log()))
	}
	return out.String()
}

func (n *Node) describeIPVS() (string, error) {
	table, err := n.IPVS()
	var out strings.Builder
	for _, virtual := range table {
		fmt.Fprintf(&out, "%s %s %s\n",
			protocolNames[virtual.Protocol], hostPort(virtual.Address, virtual.Port), virtual.SchedName)
		for _, backend := range virtual.RealServers {
			fmt.Fprintf(&out, "  -> %s weight %d, %d active, %d inactive\n",
				hostPort(backend.Address, backend.Port), backend.Weight,
				backend.ActiveConnections, backend.InactiveConnections)
		}
	}
	return out.String(), err
}

func (n *Node) describeLocalRoutes() (string, error) {
	filter := &netlink.Route{Table: unix.RT_TABLE_LOCAL, Type: unix.RTN_LOCAL}
	const mask = netlink.RT_FILTER_TABLE | netlink.RT_FILTER_TYPE
	routes, err := n.Netlink.RouteListFiltered(netlink.FAMILY_ALL, filter, mask)
	var out strings.Builder
	for _, route := range routes {
		if route.Dst != nil && !route.Dst.IP.IsLinkLocalUnicast() && !route.Dst.IP.IsLoopback() {
			fmt.Fprintf(&out, "%s link %d proto %s src %s\n", route.Dst, route.LinkIndex, route.Protocol, route.Src)
		}
	}
	return out.String(), err
}

func hostPort(ip net.IP, port uint16) string {
	return net.JoinHostPort(ip.String(), strconv.Itoa(int(port)))
}

func lastLines(log string) string {
	lines := slices.Collect(strings.Lines(log))
	return strings.Join(lines[max(0, len(lines)-logLines):], "")
}
