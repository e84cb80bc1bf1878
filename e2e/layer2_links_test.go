package e2e

import (
	"errors"
	"fmt"
	"net/netip"
	"slices"
	"testing"
	"time"

	"github.com/fairlead-lb/fairlead/e2e/lab"
)

// stack moves a host's addresses on the segment to a new link, which these commands of "ip" make.
func (s onSegment) stack(host *lab.Host, lower, upper string, commands ...string) {
	s.Helper()
	script := "address flush dev " + lower + " scope global\n"
	for _, command := range commands {
		script += command + "\n"
	}
	script += "link set " + lower + " up\nlink set " + upper + " up\n"
	for _, prefix := range s.Prefixes(host) {
		script += fmt.Sprintf("address add %s dev %s\n", prefix, upper)
	}
	s.alter(host, "ip -batch - <<END\n"+script+"END", "ip link delete "+upper)
}

func TestLongLayer2OnABondAndABridge(tt *testing.T) {
	s := beginLayer2(tt)
	s.neverAskAgain()
	s.shell(s.Switch, "modprobe bonding max_bonds=0") // by default it adds a link to the machine's own namespace
	s.stack(dc.Nodes[0].Host, lab.SegmentLink, "bond9",
		"link add bond9 type bond mode active-backup miimon 100", "link set eth1 down", "link set eth1 master bond9")
	s.stack(dc.Nodes[1].Host, lab.SegmentLink, "br9", "link add br9 type bridge", "link set eth1 master br9")

	lb := s.ownedByFirst()
	s.shows(fairlead(dc.Nodes[0], "routes"), "this node answers on bond9")
	s.unplug(dc.Nodes[0])
	s.movedTo(lb, dc.Nodes[1])
	s.answeredBy(lb, dc.Nodes[1])
	s.shows(fairlead(dc.Nodes[1], "routes"), "this node answers on br9")

	s.advertiseLayer2("port", "{interfaces: [eth1]}")
	s.balance(newLayer2Service("port", cluster), vipInOrder(), s.Pod(dc.Nodes[2]).Ready())
	s.shows(fairlead(dc.Nodes[1], "status"), "eth1, which is a port of br9")
}

func TestLongLayer2OnAVLANAndNoOtherLink(tt *testing.T) {
	s := beginLayer2(tt)
	for _, node := range dc.Nodes {
		s.stack(node.Host, lab.SegmentLink, "eth1.7", "link add eth1.7 link eth1 type vlan id 7")
	}
	s.stack(s.Neighbour, "eth0", "eth0.7", "link add eth0.7 link eth0 type vlan id 7")
	untagged := s.capture
	s.capture = s.captureOn(s.Neighbour, "eth0.7")
	lb := s.ownedByFirst()

	s.run("the node's other link is silent", func(s onSegment) {
		s.routeOnLink(dc.Router.Host, "rack", lb.vip)
		s.Must(s.checkAnswers(s.captureOn(dc.Router.Host, "rack"), lb.vip))
	})
	s.run("a VIP of the parent link is not answered for to a VLAN", func(s onSegment) {
		s.advertiseLayer2("parent", "{interfaces: [eth1]}")
		other := s.balance(newLayer2Service("parent", cluster), vipInOrder(), s.Pod(dc.Nodes[2]).Ready())
		s.shows(fairlead(dc.Nodes[0], "explain", other.Namespace+"/"+other.Name), "this node answers on eth1")
		// The parent's capture has the VLAN's frames too, and an answer that lacks the tag.
		asked := time.Now()
		s.Must(s.checkAnswers(s.capture, other.vip))
		aboutOther := func(f lab.Frame) bool { return f.Addr == other.vip.V4 || f.Addr == other.vip.V6 }
		if slices.ContainsFunc(untagged.Frames(lab.Answer, asked), aboutOther) {
			s.Fatal("a question on the VLAN was answered on its parent")
		}

		s.routeOnLink(s.Neighbour, "eth0", other.vip)
		s.Must(s.checkAnswers(untagged, other.vip, dc.Nodes[0]))
	})
	s.unplug(dc.Nodes[0])
	s.movedTo(lb, dc.Nodes[1])
}

// routeOnLink has a host take a VIP for a neighbour on one of its links.
func (t test) routeOnLink(host *lab.Host, link string, vip lab.Addrs) {
	t.Helper()
	t.alter(host, fmt.Sprintf("ip route add %s dev %s; ip route add %s dev %[2]s", vip.V4, link, vip.V6),
		fmt.Sprintf("ip route delete %s; ip route delete %s", vip.V4, vip.V6))
}

// snoop has the switch pass a solicitation only to the ports that have joined its group.
func (s onSegment) snoop() {
	s.Helper()
	s.shell(s.Switch, "ip link set "+lab.SwitchBridge+" type bridge mcast_snooping 1 mcast_querier 1 "+
		"mcast_mld_version 2 mcast_hash_max 8192 mcast_query_response_interval 100")
	atNode := s.captureOn(dc.Nodes[0].Host, lab.SegmentLink)
	nobodys := netip.MustParseAddr("fd00:20::dead")
	s.Eventually(func() error {
		asked := time.Now()
		_, err := s.capture.Solicit(nobodys)
		isForNobody := func(f lab.Frame) bool { return f.Addr == nobodys }
		if slices.ContainsFunc(atNode.Frames(lab.Question, asked), isForNobody) {
			return errors.New("the switch still floods solicitations")
		}
		return err
	})
}

func TestLongLayer2BehindASwitchThatSnoops(tt *testing.T) {
	s := beginLayer2(tt)
	s.snoop()
	lb := s.ownedByFirst()
	s.unplug(dc.Nodes[0])
	s.answeredBy(lb, dc.Nodes[1])
}

func TestLongLayer2NeighbourDoesNotKeepTheOldMAC(tt *testing.T) {
	s := beginLayer2(tt)
	ignore := func(s onSegment, vip lab.Addrs, which string) {
		s.alter(s.Neighbour, fmt.Sprintf(`nft -f - <<END
			table arp deaf { chain in { type filter hook input priority 0;
				arp saddr ip %s arp daddr ip %[1]s %[3]s counter drop; }; }
			table ip6 deaf { chain in { type filter hook input priority 0;
				ip6 saddr %[2]s ip6 daddr ff02::1 %[3]s counter drop; }; }
END`, vip.V4, vip.V6, which), "nft 'delete table arp deaf; delete table ip6 deaf'")
	}
	dropped := func() (string, error) { return s.Neighbour.Run("nft", "list ruleset") }

	s.run("it loses the first two announcements", func(s onSegment) {
		s.neverAskAgain()
		lb := s.ownedByFirst()
		time.Sleep(3 * time.Second) // for the last of node1's own
		ignore(s, lb.vip, "numgen inc mod 1000 < 2")
		s.unplug(dc.Nodes[0])
		s.movedTo(lb, dc.Nodes[1])
		s.shows(dropped, "packets 2", "!packets 0")
	})
	s.run("it heeds none, and asks the old owner", func(s onSegment) {
		s.setNeighbourTimer("base_reachable_time_ms", "1000")
		s.setNeighbourTimer("delay_first_probe_time", "1")
		lb := s.ownedByFirst()
		ignore(s, lb.vip, "")
		s.setDrained(dc.Nodes[0], true)
		s.Eventually(func() error {
			// Datagrams, since a TCP connection would confirm the entry.
			for _, family := range lab.Families {
				_, _ = s.Neighbour.Ask(lab.UDP, lb.front(family), lab.Within(silence))
			}
			return s.checkCached(lb.vip, dc.Nodes[1])
		})
		s.shows(dropped, "!packets 0")
	})
}
