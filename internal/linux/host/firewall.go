package host

import (
	"fmt"
	"net/netip"
	"os"
	"slices"
	"strings"
	"time"

	"golang.org/x/sys/unix"

	"github.com/fairlead-lb/fairlead/internal/linux/firewall"
	"github.com/fairlead-lb/fairlead/internal/linux/ipvs"
	"github.com/fairlead-lb/fairlead/internal/linux/localroute"
	"github.com/fairlead-lb/fairlead/internal/linux/netinfo"
	"github.com/fairlead-lb/fairlead/internal/model"
)

const readTimeout = 20 * time.Second

// AdviseOnFirewall names each chain that drops by default, and has no rule for some of the Services' packets.
// An accept in our own table would not overrule it. It asks for the destinations only if there is such a chain.
func AdviseOnFirewall(destinations func() (model.Destinations, error)) ([]Advice, error) {
	ruleset, err := firewall.Open()
	if err != nil {
		return nil, err
	}
	advice, err := examineFirewall(ruleset, destinations)
	if err := ruleset.Close(); err != nil {
		return nil, err
	}
	return advice, err
}

// closedChain is a chain that drops by default in one family.
type closedChain struct {
	firewall.Chain
	hook   firewall.Hook
	family model.Family
}

func examineFirewall(ruleset *firewall.Ruleset, destinations func() (model.Destinations, error)) ([]Advice, error) {
	chains := closedChains(ruleset)
	if len(chains) == 0 {
		return nil, nil
	}
	found, err := destinations()
	if err != nil {
		return nil, err
	}
	packets, err := packetsTo(found)
	if err != nil {
		return nil, err
	}
	var advice []Advice
	for _, chain := range chains {
		worst, example := firewall.Accepted, firewall.Packet{}
		for _, packet := range packets {
			if packet.Hook != chain.hook || packet.Family != chain.family || worst == firewall.Dropped {
				continue
			}
			admission := ruleset.Admits(chain.Chain, packet)
			if admission < worst {
				worst, example = admission, packet
			}
		}
		if worst != firewall.Accepted {
			advice = append(advice, chain.advice(example, worst))
		}
	}
	return advice, nil
}

var (
	hooks    = []firewall.Hook{firewall.Input, firewall.Output, firewall.Forward}
	ownTable = firewall.Table{Family: unix.NFPROTO_INET, Name: "fairlead"}
)

func closedChains(ruleset *firewall.Ruleset) []closedChain {
	var closed []closedChain
	for _, hook := range hooks {
		for _, family := range model.Families {
			for _, chain := range ruleset.Chains(hook, family) {
				stops := func(protocol model.Protocol) bool {
					packet := firewall.Packet{Hook: hook, Family: family, Protocol: protocol}
					return ruleset.Admits(chain, packet) != firewall.Accepted
				}
				if chain.Table != ownTable && slices.ContainsFunc(model.Protocols[:], stops) {
					closed = append(closed, closedChain{chain, hook, family})
				}
			}
		}
	}
	return closed
}

// packetsTo returns them in a fixed order, so that the same one serves as the example each time.
func packetsTo(destinations model.Destinations) ([]firewall.Packet, error) {
	own, err := netinfo.List()
	if err != nil {
		return nil, err
	}
	if len(destinations.Frontends) == 0 {
		return standInPackets(own), nil
	}
	routes, err := localroute.Open(readTimeout)
	if err != nil {
		return nil, err
	}
	defer routes.Close()
	var packets []firewall.Packet
	for _, key := range slices.SortedFunc(slices.Values(destinations.Frontends), model.FrontendKey.Compare) {
		local, err := routes.Local(key.Addr())
		if err != nil {
			return nil, err
		}
		packet := packetOf(firewall.Input, key)
		packet.NotLocal = !local
		packets = append(packets, packet)
	}
	for _, key := range slices.SortedFunc(slices.Values(destinations.Backends), model.FrontendKey.Compare) {
		if !slices.Contains(own, key.Addr()) { // that one is reached over lo
			packets = append(packets, packetOf(firewall.Output, key), packetOf(firewall.Forward, key))
		}
	}
	return packets, nil
}

func packetOf(hook firewall.Hook, key model.FrontendKey) firewall.Packet {
	return firewall.Packet{
		Hook: hook, Family: model.FamilyOf(key.Addr()), Protocol: key.Protocol, Addr: key.Addr(), Port: key.Port(),
	}
}

// standInPackets are for a node that serves nothing yet. Their port is one that no rule would name.
func standInPackets(own []netip.Addr) []firewall.Packet {
	const discardPort = 9
	var packets []firewall.Packet
	for _, family := range model.Families {
		if !slices.ContainsFunc(own, func(addr netip.Addr) bool { return model.FamilyOf(addr) == family }) {
			continue
		}
		for _, hook := range hooks {
			packet := firewall.Packet{Hook: hook, Family: family, Protocol: model.TCP, Port: discardPort}
			packets = append(packets, packet)
		}
	}
	return packets
}

func (c closedChain) advice(example firewall.Packet, admission firewall.Admission) Advice {
	var traffic, remedy string
	switch c.hook {
	case firewall.Input:
		traffic = "connections to Services"
		remedy = "accept the NodePort range, and the ranges of ClusterIPs, load balancer IPs and external IPs"
	case firewall.Output:
		traffic = "connections to backends"
		remedy = "accept the ranges of the pods and of any other backends"
	case firewall.Forward:
		traffic = "backends' replies"
		remedy = "accept established connections"
	}
	problem := fmt.Sprintf("The chain %s of table %s drops %s %s", c.Name, c.Table, c.family, traffic)
	if example.Addr.IsValid() {
		key := model.KeyOf(netip.AddrPortFrom(example.Addr, example.Port), example.Protocol)
		problem += fmt.Sprintf(", such as %s", key)
	}
	switch {
	case admission == firewall.Dropped:
	case example.Addr.IsValid():
		problem += ", unless a rule for certain clients, links or marks accepts them"
	default:
		problem += ", unless a rule for certain addresses, links or marks accepts them"
	}
	return Advice{
		Problem: problem,
		Remedy:  fmt.Sprintf("in the firewall's settings, %s, as does: %s", remedy, c.acceptCommand(example)),
		Certain: admission == firewall.Dropped,
	}
}

var usualNodePorts = model.PortRange{First: 30000, Last: 32767}

func (c closedChain) acceptCommand(example firewall.Packet) string {
	// iptables cannot list a table that has a rule of nft's which it would not have made.
	isIPTables := c.Table.Family != unix.NFPROTO_INET && c.Table.Name == "filter" && c.Name == strings.ToUpper(c.Name)
	iptables := model.PerFamily[string]{"iptables", "ip6tables"}[c.family] + " -I " + c.Name
	nft := fmt.Sprintf("nft insert rule %s %s", c.Table, c.Name)
	// To accept a NodePort by its address would open all of the node's ports.
	first, last := usualNodePorts.First, usualNodePorts.Last
	isNodePort := c.hook == firewall.Input && usualNodePorts.Contains(example.Port)
	switch {
	case isIPTables && isNodePort:
		return fmt.Sprintf("%s -p %s --dport %d:%d -j ACCEPT", iptables, example.Protocol, first, last)
	case isNodePort:
		return fmt.Sprintf("%s %s dport %d-%d accept", nft, example.Protocol, first, last)
	case isIPTables && c.hook == firewall.Forward:
		return iptables + " -m conntrack --ctstate ESTABLISHED,RELATED -j ACCEPT"
	case isIPTables:
		return iptables + " -d RANGE -j ACCEPT"
	case c.hook == firewall.Forward:
		return nft + " ct state established,related accept"
	}
	return nft + model.PerFamily[string]{" ip", " ip6"}[c.family] + " daddr RANGE accept"
}

// HasLegacyFirewall reports whether iptables-legacy has a filter table, which [AdviseOnFirewall] does not read.
func HasLegacyFirewall() bool {
	lists := []string{"/proc/net/ip_tables_names", "/proc/net/ip6_tables_names"}
	return slices.ContainsFunc(lists, func(path string) bool {
		tables, _ := os.ReadFile(path) // it is missing until something has loaded the module
		return slices.Contains(strings.Fields(string(tables)), "filter")
	})
}

// DestinationsInKernel reads them from IPVS, whichever proxy wrote them. A kernel without IPVS has none.
func DestinationsInKernel() (model.Destinations, error) {
	const maxReads = 256
	var found model.Destinations
	kernel, err := ipvs.Open(readTimeout)
	if err != nil {
		return found, nil // the check of the modules reports it
	}
	defer kernel.Close()
	servers, err := kernel.Servers()
	for i, server := range servers {
		found.Frontends = append(found.Frontends, server.Key)
		if i >= maxReads {
			continue
		}
		_, reals, _ := kernel.Read(server.Key) // it may have gone
		if len(reals) > 0 {
			backend := model.KeyOf(reals[0].Addr, server.Key.Protocol)
			found.Backends = append(found.Backends, backend)
		}
	}
	return found, err
}
