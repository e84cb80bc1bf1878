package kernel

import (
	"net"
	"net/netip"
	"os/exec"
	"runtime"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/vishvananda/netns"
	"golang.org/x/sys/unix"

	"github.com/fairlead-lb/fairlead/internal/linux/host"
	"github.com/fairlead-lb/fairlead/internal/model"
)

// walledHost is a namespace with a listener on a VIP of each family, and a client beside it.
type walledHost struct {
	*testing.T
	server, client netns.NsHandle
}

var (
	walledVIPs = model.PerFamily[netip.AddrPort]{
		netip.MustParseAddrPort("203.0.113.5:80"), netip.MustParseAddrPort("[2001:db8:f::5]:80"),
	}
	walledRanges = model.PerFamily[string]{"203.0.113.0/24", "2001:db8:f::/64"}
)

// newWalledHost moves the test's thread into the server's namespace. The thread ends with the test.
func newWalledHost(t *testing.T) walledHost {
	runtime.LockOSThread()
	h := walledHost{T: t}
	for _, namespace := range []*netns.NsHandle{&h.client, &h.server} {
		var err error
		*namespace, err = netns.New()
		h.must(err)
		t.Cleanup(func() { _ = namespace.Close() })
	}
	h.must(netns.Set(h.client))
	server := "/proc/" + strconv.Itoa(unix.Getpid()) + "/fd/" + strconv.Itoa(int(h.server))
	h.run("ip -batch -", "link add eth0 type veth peer name eth0 netns "+server+"\n"+
		"link set eth0 address 02:00:00:00:00:02 up\n"+
		"address add 192.0.2.2/24 dev eth0\naddress add 2001:db8::2/64 dev eth0 nodad\n"+
		"route add default via 192.0.2.1\nroute add default via 2001:db8::1\n"+
		"neighbour add 2001:db8::1 lladdr 02:00:00:00:00:01 dev eth0")
	h.must(netns.Set(h.server))
	h.run("ip -batch -", "link set lo up\nlink set eth0 address 02:00:00:00:00:01 up\n"+
		"address add 192.0.2.1/24 dev eth0\naddress add 2001:db8::1/64 dev eth0 nodad\n"+
		"neighbour add 2001:db8::2 lladdr 02:00:00:00:00:02 dev eth0\n"+
		"route add local 203.0.113.5 dev lo\nroute add local 2001:db8:f::5 dev lo")
	for _, network := range []string{"tcp4", "tcp6"} {
		listener, err := net.Listen(network, ":80")
		h.must(err)
		t.Cleanup(func() { _ = listener.Close() })
	}
	return h
}

func (h walledHost) must(err error) {
	h.Helper()
	if err != nil {
		h.Fatal(err)
	}
}

func (h walledHost) run(command, input string) {
	h.Helper()
	words := strings.Fields(command)
	cmd := exec.Command(words[0], words[1:]...)
	cmd.Stdin = strings.NewReader(input + "\n")
	if output, err := cmd.CombinedOutput(); err != nil {
		h.Fatalf("%s: %v: %s\n%s", command, err, output, input)
	}
}

func (h walledHost) assertConnects(family model.Family, want bool, rules string) {
	h.Helper()
	timeout := 100 * time.Millisecond
	if want {
		timeout = 30 * time.Second
	}
	h.must(netns.Set(h.client))
	conn, err := net.DialTimeout("tcp", walledVIPs[family].String(), timeout)
	h.must(netns.Set(h.server))
	if err == nil {
		h.must(conn.Close())
	}
	if (err == nil) != want {
		h.Errorf("the client got %v under:\n%s", err, rules)
	}
}

func (h walledHost) advice(found model.Destinations) []host.Advice {
	h.Helper()
	advice, err := host.AdviseOnFirewall(func() (model.Destinations, error) { return found, nil })
	h.must(err)
	return advice
}

// applyRemedy runs the command that the advice ends with.
func (h walledHost) applyRemedy(advice host.Advice, family model.Family) {
	h.Helper()
	_, command, _ := strings.Cut(advice.Remedy, "as does: ")
	h.run(strings.Replace(command, "RANGE", walledRanges[family], 1), "")
}

type wall uint8

const (
	passes wall = iota
	doubtful
	drops
)

// judge holds the advice to what a real connection does, before and after the remedy.
func (h walledHost) judge(family model.Family, want wall, rules string) {
	h.Helper()
	found := model.Destinations{Frontends: []model.FrontendKey{model.KeyOf(walledVIPs[family], model.TCP)}}
	h.assertConnects(family, want == passes, rules)
	advice := h.advice(found)
	if want == passes && len(advice) == 0 {
		return
	}
	if want == passes || len(advice) != 1 || advice[0].Certain != (want == drops) {
		h.Errorf("the advice is %+v under:\n%s", advice, rules)
		return
	}
	h.applyRemedy(advice[0], family)
	h.assertConnects(family, true, "the remedy for "+rules)
	if advice := h.advice(found); len(advice) > 0 {
		h.Errorf("after the remedy, the advice is %+v under:\n%s", advice, rules)
	}
}

func TestFirewallAdviceAgreesWithPacketsUnderNFT(t *testing.T) {
	const (
		open   = "chain input { type filter hook input priority 0; "
		closed = open + "policy drop; "
		usual  = `iif lo accept; iifname "lo" accept; ct state established,related accept; ct state invalid drop; ` +
			"meta l4proto { icmp, icmpv6 } accept; tcp dport 22 accept; udp sport 67 accept; "
	)
	h := newWalledHost(t)
	for _, c := range []struct {
		family model.Family
		want   wall
		table  string
	}{
		{model.IPv4, passes, open + "ip saddr { 10.0.0.1, 10.0.0.3 } drop; tcp dport 22 reject; }"},
		{model.IPv4, passes, "flags dormant; " + closed + "}"},
		{model.IPv4, drops, closed + usual + "}"},
		{model.IPv6, drops, closed + usual + "ip daddr 203.0.113.0/24 accept; }"},
		{model.IPv4, drops, open + usual + `counter log prefix "denied" drop; }`},
		{model.IPv4, drops, closed +
			"tcp dport { 70-79, 81-90 } accept; udp dport 80 accept; tcp dport > 80 accept; }"},
		{model.IPv4, passes, closed + "tcp dport { 70-79, 80-90 } tcp flags & (syn | ack) == syn accept; }"},
		{model.IPv6, passes, closed + "ip6 daddr { 2001:db8:e::/64, 2001:db8:f::/126, 2001:db8:f::4/127 } accept; }"},
		{model.IPv4, passes, closed + "iifname eth0 ip saddr 192.0.2.0/24 ip daddr 203.0.113.4/30 accept; }"},
		{model.IPv4, passes, closed + "ip daddr . tcp dport { 203.0.113.0/24 . 70-90 } accept; }"},
		{model.IPv4, drops, closed + "ip daddr . tcp dport { 203.0.113.0/24 . 81-90 } accept; }"},
		{model.IPv4, passes, closed + "fib daddr type local accept; }"},
		{model.IPv4, doubtful, closed + usual + "ip saddr 10.0.0.0/8 accept; }"},
		{model.IPv4, doubtful, closed + "meta mark 1 ip daddr != 10.0.0.1 accept; }"},
		{model.IPv4, drops, "chain wan { tcp dport 22 accept; }; " + closed +
			"ct state vmap { established : accept, invalid : drop }; iifname vmap { lo : accept, eth0 : jump wan }; }"},
		{model.IPv4, passes, "chain wan { tcp dport 80 accept; }; " + closed +
			"iifname vmap { lo : accept, eth0 : jump wan }; }"},
		// Zones, as firewalld lays them out.
		{model.IPv6, drops, "chain allow { tcp dport 22 ct state { new, untracked } accept; }; " +
			"chain public { jump allow; meta l4proto { icmp, icmpv6 } accept; reject with icmpx admin-prohibited; }; " +
			"chain zones { iifname eth0 goto public; goto public; }; " + open +
			"ct state { established, related } accept; ct status dnat accept; jump zones; " +
			"reject with icmpx admin-prohibited; }"},
	} {
		h.run("nft -f -", "flush ruleset\ntable inet wall { "+c.table+"; }")
		h.judge(c.family, c.want, c.table)
	}
}

func TestFirewallAdviceAgreesWithPacketsUnderIPTables(t *testing.T) {
	const (
		open   = ":INPUT ACCEPT [0:0]\n"
		closed = ":INPUT DROP [0:0]\n"
		usual  = "-A INPUT -i lo -j ACCEPT\n-A INPUT -m state --state ESTABLISHED,RELATED -j ACCEPT\n" +
			"-A INPUT -p udp --sport 67 --dport 68 -j ACCEPT\n" +
			"-A INPUT -p tcp -m conntrack --ctstate NEW -m tcp --dport 22 -m comment --comment ssh -j ACCEPT\n"
		// As ufw does, before the operator's rules.
		onlyLocal = ":local - [0:0]\n-A INPUT -j local\n-A local -m addrtype --dst-type LOCAL -j RETURN\n" +
			"-A local -m limit --limit 3/min -j LOG\n-A local -j DROP\n"
	)
	h := newWalledHost(t)
	for _, c := range []struct {
		family model.Family
		want   wall
		rules  string
	}{
		{model.IPv4, drops, open + usual + "-A INPUT -j REJECT\n"},
		{model.IPv6, drops, closed + onlyLocal + usual + "-A INPUT -p tcp -m multiport --dports 79,81:90 -j ACCEPT\n"},
		{model.IPv4, passes, closed + onlyLocal + "-A INPUT -p tcp -m multiport --dports 22,70:90 -j ACCEPT\n"},
		{model.IPv4, passes, closed + "-A INPUT -p tcp --syn --dport 80 -m conntrack ! --ctstate INVALID -j ACCEPT\n"},
		{model.IPv4, doubtful, closed + usual + "-A INPUT -m mark --mark 1 -j ACCEPT\n"},
	} {
		h.run("nft flush ruleset", "")
		restore := model.PerFamily[string]{"iptables-nft-restore", "ip6tables-nft-restore"}[c.family]
		h.run(restore, "*filter\n"+c.rules+"COMMIT")
		h.judge(c.family, c.want, c.rules)
	}

	// An external IP that has no local route is dropped before the rule for its port.
	h.run("iptables-nft-restore", "*filter\n"+closed+onlyLocal+"-A INPUT -p tcp --dport 80 -j ACCEPT\nCOMMIT")
	external := model.KeyOf(netip.MustParseAddrPort("192.0.2.9:80"), model.TCP)
	advice := h.advice(model.Destinations{Frontends: []model.FrontendKey{external}})
	if len(advice) != 1 || !strings.Contains(advice[0].Problem, external.String()) {
		t.Errorf("for an address that is not local, the advice is %+v", advice)
	}
}

func TestFirewallIsJudgedBeforeThereAreServices(t *testing.T) {
	h := newWalledHost(t)
	h.run("nft -f -", "table ip wall { chain input { type filter hook input priority 0; policy drop; "+
		"tcp dport 22 accept; }; chain late { type filter hook input priority 200; policy drop; }; }")
	advice := h.advice(model.Destinations{})
	if len(advice) != 1 || !advice[0].Certain || !strings.Contains(advice[0].Problem, "chain input of table ip wall") {
		t.Fatalf("the advice is %+v", advice)
	}
	h.applyRemedy(advice[0], model.IPv4)
	if advice := h.advice(model.Destinations{}); len(advice) != 1 || advice[0].Certain {
		t.Errorf("with a range accepted that may be the right one, the advice is %+v", advice)
	}
}
