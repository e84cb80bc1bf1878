package diagnose_test

import (
	"fmt"
	"go/ast"
	"go/parser"
	"go/token"
	"net/netip"
	"os"
	"slices"
	"strings"
	"testing"
	"time"

	"k8s.io/apimachinery/pkg/labels"

	"github.com/fairlead-lb/fairlead/internal/diagnose"
	"github.com/fairlead-lb/fairlead/internal/expect"
	"github.com/fairlead-lb/fairlead/internal/model"
)

var (
	now    = time.Unix(1000, 0)
	web    = model.NamespacedName{Namespace: "default", Name: "web"}
	vip    = netip.MustParseAddr("203.0.113.1")
	vip6   = netip.MustParseAddr("2001:db8::1")
	router = netip.MustParseAddr("10.0.1.1")
	tor    = model.Object{Kind: model.PeerObject, Name: model.NamespacedName{Name: "tor"}}
	both   = model.PerFamily[bool]{true, true}
)

// node is a change to the report of one that advertises vip to the router tor.
type node func(*model.NodeReport)

func healthy(*model.NodeReport) {}

func dead(r *model.NodeReport) { r.Written = now.Add(-r.ValidFor - time.Second) }

func withholds(code model.RouteCode, more ...node) node {
	return func(r *model.NodeReport) {
		r.VIPs[0].Outcome = model.Outcome{Code: code}
		for _, change := range more {
			change(r)
		}
	}
}

func sessionDown(r *model.NodeReport) {
	r.Sessions[0].Up = false
	r.Sessions[0].Error = "the router has another AS number; correct asn"
}

func declinesIPv4(r *model.NodeReport) { r.Sessions[0].Declined[model.IPv4] = true }

func noSession(r *model.NodeReport) { r.Sessions = nil }

func has(object model.Object, reason model.EventReason, message string) node {
	return func(r *model.NodeReport) {
		r.Problems = append(r.Problems, object.Problems(model.Issue{Reason: reason, Message: message})...)
	}
}

func reported(nodes ...node) model.ReportedCluster {
	c := model.ReportedCluster{Now: now, Nodes: map[string]*model.Labels{}, Reports: map[string]*model.NodeReport{}}
	for i, change := range nodes {
		name := fmt.Sprint("node", i+1)
		report := &model.NodeReport{Node: name, Written: now.Add(-30 * time.Second), ValidFor: 30 * time.Second}
		report.Sessions = []model.ReportedSession{{Peer: "tor", Generation: 1, Router: router, Up: true, Offered: both}}
		outcome := model.Outcome{Code: model.ClusterEndpoints.RouteCode(), Routers: []netip.Addr{router}}
		report.VIPs = []model.VIPGroup{{Outcome: outcome, Addrs: model.AddrSet{}}}
		report.VIPs[0].Addrs.Add(vip)
		change(report)
		c.Nodes[name] = new(model.Labels("name=" + name))
		c.Reports[name] = report
	}
	return c
}

func serviceAt(addrs ...netip.Addr) *model.ObservedService {
	return &model.ObservedService{Ingress: addrs, Proxied: &model.Service{Name: web, LoadBalancerIPs: addrs}}
}

func text(f diagnose.Finding) string {
	return fmt.Sprintf("%s %s: %s", f.Status, f.Reason, f.Message())
}

func TestServiceNamesTheCauseOfTheNodeThatComesNearest(t *testing.T) {
	elsewhere := withholds(model.NoLocalEndpoints.RouteCode())
	drained := withholds(model.NodeDrained.RouteCode())
	other := model.Object{Kind: model.ServiceObject, Name: model.NamespacedName{Name: "other"}}
	ours := model.Object{Kind: model.ServiceObject, Name: web}
	for want, nodes := range map[string][]node{
		"True Announced: announced by 2 nodes":   {healthy, drained, healthy, dead},
		"Unknown NoAgent: no agent reports: all": {dead, dead},
		"Unknown NoAgent: no node that reports announces 203.0.113.1: none has a Ready endpoint of its own, " +
			"and no agent reports on node2; see": {elsewhere, dead},
		"Unknown NoAgent: no node that reports announces 203.0.113.1: each leaves it": {
			withholds(model.CodeStandby), dead,
		},
		"Unknown NoAgent: no node that reports announces 203.0.113.1: on node1, the node is excluded": {
			withholds(model.NodeExcluded.RouteCode()), dead,
		},
		"Unknown NoAgent: no node that reports announces 203.0.113.1: on node1, the node is drained": {drained, dead},

		"False NodesDrained: no node that reports": {drained, withholds(model.CodeNoPeers, dead)},
		"False NoLocalEndpoints:":                  {elsewhere, elsewhere},

		"False NoEndpoints: no node announces 203.0.113.1: the Service has no Ready endpoint; check": {
			withholds(model.NoEndpoints.RouteCode()),
		},
		"False NodesDrained: no node announces 203.0.113.1: on node2, the node is drained; end": {elsewhere, drained},
		"False SessionsDown: no node announces 203.0.113.1: the BGP session of node3 with 10.0.1.1 (BGPPeer tor) " +
			"is down: the router has another AS number (on node2, the node has no BGP peer, and on node1, " +
			"the node is drained); correct asn": {
			drained, withholds(model.CodeNoPeers), withholds(model.CodeSessionsDown, sessionDown),
		},
		"False FamilyNotNegotiated: no node announces 203.0.113.1: the router 10.0.1.1 (BGPPeer tor) " +
			"has not negotiated IPv4 with node1": {withholds(model.CodeFamilyNotNegotiated, declinesIPv4)},
		"False NoPeer: no node announces 203.0.113.1: on node1, the node has no BGP peer: BGPPeer tor: " +
			"no Secret; make it": {withholds(model.CodeNoPeers, has(tor, model.InvalidPeer, "no Secret; make it"))},
		"False NoLink: no node announces 203.0.113.1: on node1, the node can answer for it on no link: ours; use": {
			withholds(model.CodeNoLink, has(other, model.Layer2Failed, "other"), has(ours, model.Layer2Failed, "ours")),
		},
		"False NotCarried: no node announces 203.0.113.1: no BGP session of node1 is to carry IPv4": {
			withholds(model.CodeNotCarried, func(r *model.NodeReport) { r.Sessions[0].Offered[model.IPv4] = false }),
		},
		"False NotRequested: Fairlead is not to announce it, as the Service's annotation": {
			withholds(model.OptedOut.RouteCode()),
		},
		`False Withheld: no node announces 203.0.113.1: on node2, its agent says "new-code"`: {
			drained, withholds("new-code"),
		},
		"Unknown Pending: no agent has reported on 203.0.113.1 yet": {func(r *model.NodeReport) { r.VIPs = nil }},
	} {
		got := text(diagnose.Sum(reported(nodes...)).Service(serviceAt(vip)).Finding)
		if !strings.HasPrefix(got, want) {
			t.Errorf("got  %s\nwant %s", got, want)
		}
	}
}

func TestFaultOfSeveralNodesDoesNotReadAsOnes(t *testing.T) {
	elsewhere := withholds(model.NoLocalEndpoints.RouteCode())
	drained := withholds(model.NodeDrained.RouteCode())
	down := withholds(model.CodeSessionsDown, sessionDown)
	message := func(nodes ...node) string { return diagnose.Sum(reported(nodes...)).Service(serviceAt(vip)).Message() }

	expect.Says(t, message(drained, drained), "on every node, the node is drained", "drain node1 --undo")
	expect.Says(t, message(elsewhere, drained, drained), "on node2 and other nodes, the", "drain node2 --undo")
	expect.Equal(t, message(elsewhere, drained, drained), message(elsewhere, drained, drained, drained))
	expect.Says(t, message(down, drained, drained), "(on node2 and other nodes, the node is drained)")
	expect.Says(t, message(down, down), "; correct asn; ", "kubectl fairlead peers")
	expect.Equal(t, false, strings.Contains(message(down, elsewhere), "other nodes"))
}

func TestEveryCodeHasACause(t *testing.T) {
	codes := model.UndeliveredCodes()
	for reason := range model.RouteReasons() {
		if !reason.Advertised() && reason != model.NoService {
			codes = append(codes, reason.RouteCode())
		}
	}
	for _, code := range codes {
		got := diagnose.Sum(reported(withholds(code))).Service(serviceAt(vip))
		remedied := got.Remedy != "" || got.Reason == diagnose.NotRequested
		if got.Status != model.ConditionFalse || got.Reason == diagnose.Withheld || !remedied {
			t.Errorf("%s gives %s", code, text(got.Finding))
		}
	}
}

func TestPrefixesAreBlamedOnlyIfTheyLeaveTheVIPOut(t *testing.T) {
	for prefix, want := range map[string]diagnose.Reason{
		"198.51.100.0/24": diagnose.OutsidePrefixes,
		"203.0.113.0/24":  diagnose.NotCarried,
	} {
		cluster := reported(withholds(model.CodeNotCarried))
		cluster.Peers = []*model.PeerSpec{{Origin: tor, Prefixes: model.Prefixes{netip.MustParsePrefix(prefix)}}}
		expect.Equal(t, want, diagnose.Sum(cluster).Service(serviceAt(vip)).Reason)
	}
}

func TestOnlyAnExplicitClassOfAnothersExcusesAVIPThatNoPeerIsFor(t *testing.T) {
	const anothers = "example.com/lb"
	for _, c := range []struct {
		class model.LoadBalancerClass
		code  model.RouteCode
		want  diagnose.Reason
	}{
		{anothers, model.CodeNoPeers, diagnose.NotRequested},
		{anothers, model.CodeNotCarried, diagnose.NotRequested},
		{anothers, model.CodeSessionsDown, diagnose.SessionsDown},
		{"", model.CodeNoPeers, diagnose.NoPeer},
		{model.OtherClass, model.CodeNoPeers, diagnose.NoPeer},
		{model.PoolClass, model.CodeNotCarried, diagnose.NotCarried},
	} {
		service := serviceAt(vip)
		service.Class = c.class
		expect.Equal(t, c.want, diagnose.Sum(reported(withholds(c.code))).Service(service).Reason)
	}
}

func TestSessionThatWouldNotCarryTheVIPIsNotBlamed(t *testing.T) {
	cluster := reported(withholds(model.CodeSessionsDown, sessionDown, func(r *model.NodeReport) {
		r.Sessions = append(r.Sessions, model.ReportedSession{Peer: "border", Offered: both})
	}))
	cluster.Peers = []*model.PeerSpec{{Origin: tor, Prefixes: model.Prefixes{netip.MustParsePrefix("10.0.0.0/8")}}}
	expect.Says(t, diagnose.Sum(cluster).Service(serviceAt(vip)).Cause, "BGPPeer border")
}

func TestKnownFaultOfOneAddressWinsOverADoubt(t *testing.T) {
	cluster := diagnose.Sum(reported(withholds(model.CodeNoPeers)))
	expect.Equal(t, diagnose.NoPeer, cluster.Service(serviceAt(vip6, vip)).Reason)
}

func TestRefusedAddressIsAFault(t *testing.T) {
	service := serviceAt(vip)
	service.Skipped = vip6
	expect.Equal(t, diagnose.NotServed, diagnose.Sum(reported(healthy)).Service(service).Reason)
}

func TestDualStackServiceNeedsBothAddresses(t *testing.T) {
	cluster := reported(func(r *model.NodeReport) {
		group := model.VIPGroup{Outcome: model.Outcome{Code: model.CodeFamilyNotNegotiated}, Addrs: model.AddrSet{}}
		group.Addrs.Add(vip6)
		r.VIPs = append(r.VIPs, group)
	})
	got := diagnose.Sum(cluster).Service(serviceAt(vip, vip6))
	expect.Says(t, text(got.Finding), "False FamilyNotNegotiated", vip6.String())
	expect.Equal(t, 0, got.Nodes)
}

func TestReportOfANodeThatHasGoneDoesNotCount(t *testing.T) {
	cluster := reported(healthy, healthy)
	delete(cluster.Nodes, "node2")
	expect.Equal(t, 1, diagnose.Sum(cluster).VIP(vip).Advertising)
}

func TestSteadyMessageIsTrueAndSeldomChanges(t *testing.T) {
	message, changes := "", 0
	for _, nodes := range []int{500, 499, 500, 499, 501, 480, 500} {
		next := diagnose.SteadyMessage(nodes, message)
		if next != message {
			changes++
		}
		message = next
	}
	expect.Equal(t, 2, changes)
	for nodes := 6000; nodes > 0; nodes-- {
		message = diagnose.SteadyMessage(nodes, message)
		var said int
		_, err := fmt.Sscanf(strings.Replace(message, "at least ", "", 1), "announced by %d", &said)
		if err != nil || said > nodes || said*5 < nodes || nodes < 10 && said != nodes {
			t.Fatalf("%d nodes: %q", nodes, message)
		}
	}
}

func TestPeerCountsItsSessions(t *testing.T) {
	second := labels.SelectorFromSet(labels.Set{"name": "node2"})
	for _, c := range []struct {
		want  string
		spec  model.PeerSpec
		nodes []node
	}{
		{want: "2/2 True Established: the session is up", nodes: []node{healthy, healthy}},
		{want: "1/1 True Established: the sessions are up, not counting node2", nodes: []node{healthy, dead}},
		{want: "1/2 False SomeSessionsDown: the BGP session of node2", nodes: []node{healthy, sessionDown}},
		{want: "0/1 False SessionsDown", nodes: []node{sessionDown}},
		{want: "1/2 Unknown Progressing: node2 has no session", nodes: []node{healthy, noSession}},
		{want: "1/1 True", spec: model.PeerSpec{Selector: second}, nodes: []node{noSession, healthy}},
		{want: "0/0 False NoNode", spec: model.PeerSpec{Selector: second}, nodes: []node{noSession}},
		{want: "0/0 Unknown NoAgent", spec: model.PeerSpec{Selector: second}, nodes: []node{noSession, dead}},
		{want: "1/1 True", nodes: []node{declinesIPv4}},
		{want: "1/1 False FamilyNotNegotiated", spec: model.PeerSpec{Families: both}, nodes: []node{declinesIPv4}},
		{want: "1/1 False Invalid: no Secret", nodes: []node{has(tor, model.InvalidPeer, "no Secret")}},
		{
			want:  "1/1 False Invalid: bad",
			spec:  model.PeerSpec{Selector: labels.Nothing(), Issues: []model.Issue{{Message: "bad"}}},
			nodes: []node{healthy},
		},
		{
			want:  "1/1 Unknown Progressing: node1 has not reported on the last edit",
			nodes: []node{func(r *model.NodeReport) { r.Sessions[0].Generation = 0 }},
		},
		{
			want:  "1/1 Unknown Progressing: an edit that ends the session waits",
			nodes: []node{func(r *model.NodeReport) { r.Sessions[0].ChangeWaits = true }},
		},
		{
			want:  "2/2 True",
			nodes: []node{func(r *model.NodeReport) { r.Sessions = append(r.Sessions, r.Sessions[0]) }},
		},
	} {
		c.spec.Origin = tor
		c.spec.Generation = 1
		peer := diagnose.Sum(reported(c.nodes...)).Peer(&c.spec)
		got := fmt.Sprintf("%d/%d %s", peer.Sessions.Established, peer.Sessions.Wanted, text(peer.Finding))
		if !strings.HasPrefix(got, c.want) {
			t.Errorf("got  %s\nwant %s", got, c.want)
		}
	}
}

func TestAddressNamesThePoolOrTheCause(t *testing.T) {
	exhausted := slices.Repeat([]model.Issue{{Reason: model.PoolExhausted, Message: "none is free"}}, 2)
	for want, assignment := range map[string]model.Assignment{
		"False PoolExhausted: none is free":                          {Issues: exhausted},
		"Unknown Pending: the allocator has given it no address yet": {},
		"True Assigned: 203.0.113.1 is from AddressPool a, and 2001:db8::1 is in no pool": {
			Addrs: []netip.Addr{vip, vip6}, Pools: []string{"a", ""},
		},
		"True AssignedWithProblem: 203.0.113.1 is from AddressPool a, but none is free": {
			Addrs: []netip.Addr{vip}, Pools: []string{"a"}, Issues: exhausted,
		},
	} {
		expect.Equal(t, want, text(diagnose.Address(model.PoolClass, assignment)))
	}
}

func TestManualHasEveryReason(t *testing.T) {
	manual, err := os.ReadFile("../../docs/reference/status.md")
	expect.Equal(t, nil, err)
	file, err := parser.ParseFile(token.NewFileSet(), "finding.go", nil, 0)
	expect.Equal(t, nil, err)
	reasons := 0
	for node := range ast.Preorder(file) {
		if spec, ok := node.(*ast.ValueSpec); ok && fmt.Sprint(spec.Type) == "Reason" {
			reasons++
			if !strings.Contains(string(manual), "`"+spec.Names[0].Name+"`") {
				t.Errorf("docs/reference/status.md lacks %s", spec.Names[0].Name)
			}
		}
	}
	expect.Equal(t, true, reasons > 0)
}
