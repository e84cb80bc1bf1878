package e2e

import (
	"fmt"
	"net/netip"
	"os"
	"testing"
	"time"

	"golang.org/x/sys/unix"

	"github.com/fairlead-lb/fairlead/e2e/lab"
	"github.com/fairlead-lb/fairlead/e2e/lab/labtest"
)

func TestLongLayer2FaultsAreReported(tt *testing.T) {
	s := beginLayer2(tt)
	node := dc.Nodes[0]
	pod := s.Pod(dc.Nodes[2])

	s.run("no link's subnet holds the VIP", func(s onSegment) {
		lb := s.balance(newLayer2Service("subnet", cluster), s.VIP(), pod.Ready())
		s.event(lb.Service, "Layer2Failed", "none of its links has a subnet that holds the address")
		s.shows(fairlead(node, "routes"), "but this node can answer for it on no link")
	})
	s.run("a wrong link is named, and then none", func(s onSegment) {
		s.advertiseLayer2("mistyped", "{interfaces: [eht1]}")
		lb := s.balance(newLayer2Service("mistyped", cluster), vipInOrder(), pod.Ready())
		s.event(lb.Service, "Layer2Failed", `it has none of the links ["eht1"]`)
		s.advertiseLayer2("mistyped", "{}") // by server-side apply, as Helm does
		s.answeredBy(lb, node)
	})
	s.run("another host has the address", func(s onSegment) {
		lb := s.ownedByFirst()
		s.Must(s.Neighbour.SetSysctl("net.ipv4.conf.eth0.arp_notify", "1"))
		s.Must(s.Neighbour.SetSysctl("net.ipv6.conf.eth0.ndisc_notify", "1"))
		const change = "ip address %s %s/32 dev eth0; ip address %[1]s %[3]s/128 dev eth0"
		s.alter(s.Neighbour, fmt.Sprintf(change, "add", lb.vip.V4, lb.vip.V6),
			fmt.Sprintf(change, "delete", lb.vip.V4, lb.vip.V6))
		const mac = "02:00:00:00:00:77"
		s.shell(s.Neighbour, "ip link set eth0 address "+mac) // which has it announce its addresses
		for _, family := range lab.Families {
			s.event(lb.Service, "Layer2Failed", fmt.Sprintf("%s: the host %s on eth1", lb.vip.Addr(family), mac))
		}
	})
	s.run("the agent has no key", func(s onSegment) {
		lb := s.ownedByFirst()
		args := running[node].args
		s.Must(running[node].Kill())
		s.Must(os.Remove(keyFile(node)))
		s.startAgent(node, args)
		s.shows(fairlead(node, "status"), "it answers for no layer 2 VIP", "is missing or empty")
		s.shows(fairlead(node, "doctor"), "layer 2 WARN it answers for no layer 2 VIP")
		s.answeredBy(lb, dc.Nodes[1])
		s.setKey(node, agentKey)
		s.answeredBy(lb, node)
	})
	s.run("the agent lacks NET_RAW", func(s onSegment) {
		lb := s.ownedByFirst()
		s.Must(running[node].Kill())
		sandbox := lab.Sandbox{
			Capabilities: []int{unix.CAP_NET_ADMIN},
			Mounts: []lab.Mount{
				{Source: "/run/fairlead", Target: "/run/fairlead"},
				{Source: "/proc/sys/net", Target: "/host/proc/sys/net"},
				{Source: dc.Cluster.Kubeconfig, Target: "/kubeconfig"},
				{Source: keyFile(node), Target: "/key"},
			},
		}
		agent, err := node.StartAgentIn(sandbox,
			"run", "--kubeconfig=/kubeconfig", "--agent-key-file=/key", "--hostname-override", node.Name)
		s.Must(err)
		s.Defer(agent.Kill)
		s.shows(fairlead(node, "status"), "no VIP on eth1", "give the agent NET_RAW")
		s.answeredBy(lb, dc.Nodes[1])
	})
}

func TestLongLayer2FailoverOfAThousandVIPsInEachFamily(tt *testing.T) {
	const services, each = 10, 100
	s := beginLayer2(tt)
	s.snoop()
	pods := []lab.Endpoint{s.Pod(dc.Nodes[0]).Ready(), s.Pod(dc.Nodes[1]).Ready()}
	begun := time.Now()
	var vips []netip.Addr
	var last balanced
	for service := range services {
		last.Service = s.Service(newLayer2Service("subnet", local), pods...)
		first := len(vips)
		for n := range each {
			last.vip = lab.SegmentVIP(2048 + service*each + n)
			vips = append(vips, last.vip.V4, last.vip.V6)
		}
		s.Must(dc.Cluster.SetIngress(s.Context(), last.Service, vips[first:]...))
	}
	s.settle()
	s.setDrained(dc.Nodes[1], true)
	s.allAnnouncedBy(dc.Nodes[0], vips, begun)
	s.answeredBy(last, dc.Nodes[0])

	s.setDrained(dc.Nodes[1], false)
	s.settle()
	s.awaitNoAnnouncements()
	s.shows(fairlead(dc.Nodes[1], "status"), "!answers for 0 of")
	died := time.Now()
	s.unplug(dc.Nodes[0])
	s.allAnnouncedBy(dc.Nodes[1], vips, begun)
	s.answeredBy(last, dc.Nodes[1])

	s.awaitNoAnnouncements()
	frames := s.capture.Frames(lab.Announcement, died)
	repeats := map[netip.Addr]int{}
	for _, frame := range frames {
		repeats[frame.Addr]++
		if repeats[frame.Addr] > 3 {
			s.Fatalf("%s was announced over three times", frame.Addr)
		}
	}
	// The last round sends 200 a second. A slow machine can only make it longer.
	took := frames[len(frames)-1].At.Sub(died)
	s.Logf("%d announcements for %d VIPs in %s", len(frames), len(repeats), took)
	if took < time.Duration(len(repeats))*time.Second/200 {
		s.Error("they were not paced")
	}
}

func (s onSegment) awaitNoAnnouncements() {
	s.Helper()
	s.Must(lab.Eventually(3*labtest.Patience, func() error {
		since := time.Now()
		time.Sleep(3 * time.Second) // longer than between two rounds
		if count := len(s.capture.Frames(lab.Announcement, since)); count > 0 {
			return fmt.Errorf("%d more announcements have come", count)
		}
		return nil
	}))
}

// allAnnouncedBy waits until each VIP's last announcement is a node's.
func (s onSegment) allAnnouncedBy(node *lab.Node, vips []netip.Addr, since time.Time) {
	s.Helper()
	link, err := node.Netlink.LinkByName(lab.SegmentLink)
	s.Must(err)
	s.Eventually(func() error {
		time.Sleep(200 * time.Millisecond) // so that the agents get the CPU
		macs := map[netip.Addr]string{}
		for _, frame := range s.capture.Frames(lab.Announcement, since) {
			macs[frame.Addr] = frame.MAC
		}
		for _, vip := range vips {
			if macs[vip] != link.Attrs().HardwareAddr.String() {
				return fmt.Errorf("%s was last announced at %q, not by %s", vip, macs[vip], node.Name)
			}
		}
		return nil
	})
}
