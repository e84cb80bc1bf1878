package admin

import (
	"errors"
	"net/netip"
	"os"
	"slices"
	"strings"
	"testing"
	"time"

	"k8s.io/apimachinery/pkg/labels"

	"github.com/fairlead-lb/fairlead/internal/cli"
	"github.com/fairlead-lb/fairlead/internal/dataplane/dataplanetest"
	"github.com/fairlead-lb/fairlead/internal/linux/ipvs"
	"github.com/fairlead-lb/fairlead/internal/linux/nft"
	"github.com/fairlead-lb/fairlead/internal/model"
	"github.com/fairlead-lb/fairlead/internal/status"
)

const (
	terminatingHere = `{addresses: [10.244.1.2], nodeName: node1, conditions: {ready: false, terminating: true}}`
	readyElsewhere  = `{addresses: [10.244.2.2], nodeName: node2}`
)

var front = model.KeyOf(netip.MustParseAddrPort("203.0.113.1:80"), model.TCP)

func endpoints(all ...string) string { return "endpoints: [" + strings.Join(all, ", ") + "]" }
func ingress(ip string) string       { return "status: {loadBalancer: {ingress: [{ip: '" + ip + "'}]}}" }

func refuseFront(k *dataplanetest.Kernel) {
	k.Intercept = func(w dataplanetest.Write, do func() error) error {
		if w.Part == dataplanetest.Servers && w.Addr == front.Addr() {
			return errors.New("out of memory")
		}
		return do()
	}
}

func stopForwarding(k *dataplanetest.Kernel) {
	k.Sysctls["net.ipv4.ip_forward"] = 0
	k.Intercept = func(w dataplanetest.Write, do func() error) error {
		if w.Part == dataplanetest.Sysctls {
			return errors.New("read-only file system")
		}
		return do()
	}
}

// documented asserts that the manual explains a code.
func documented(t *testing.T, code string) {
	t.Helper()
	manual, err := os.ReadFile("../../docs/troubleshooting.md")
	if err != nil || !strings.Contains(string(manual), "`"+code+"`") {
		t.Errorf("docs/troubleshooting.md lacks %s: %v", code, err)
	}
}

func TestExplainNamesEveryReasonForARoute(t *testing.T) {
	scenes := map[string]scene{
		"node-address": {service: ingress("10.0.1.11")},
		"not-served": {
			service: "spec: {externalIPs: [198.18.0.1]}",
			flags:   "--service-external-ip-range=192.0.2.0/24",
		},
		"kind-not-advertised":      {flags: "--advertise-loadbalancer-ip=false"},
		"opted-out":                {service: `metadata: {annotations: {fairlead.io/advertise: "false"}}`},
		"node-deleting":            {node: `metadata: {deletionTimestamp: "2026-01-01T00:00:00Z"}`},
		"node-drained":             {node: `metadata: {annotations: {fairlead.io/drain: "true"}}`},
		"node-network-unavailable": {node: `status: {conditions: [{type: NetworkUnavailable, status: "True"}]}`},
		"node-shutting-down": {
			node: `status: {conditions: [{type: Ready, status: "False", message: node is shutting down}]}`,
		},
		"node-excluded": {
			node: `metadata: {labels: {node.kubernetes.io/exclude-from-external-load-balancers: ""}}`,
		},
		"no-node-address":    {service: "spec: {clusterIP: 'fd00:96::1'}\n" + ingress("2001:db8:f::1")},
		"no-endpoints":       {slice: endpoints()},
		"no-local-endpoints": {slice: endpoints(readyElsewhere)},
		"local-terminating":  {slice: endpoints(terminatingHere, readyElsewhere)},
		"not-applied":        {kernel: refuseFront},
		"node-not-ready":     {node: `status: {conditions: [{type: Ready, status: "False"}]}`},
		"forwarding-off":     {kernel: stopForwarding},
		"stale-view":         {flags: "--max-stale-view=5s", viewAge: time.Minute, awaited: model.StaleView},
		"stuck":              {awaited: model.Stuck},
		"cluster-endpoints":  {service: "spec: {externalTrafficPolicy: Cluster}"},
		"local-endpoints":    {},
		"last-endpoints":     {slice: endpoints(terminatingHere)},
		"kept-while-terminating": {
			slice: endpoints(terminatingHere, readyElsewhere),
			flags: "--advertise-terminating",
		},

		"class-not-advertised": {flags: "--advertise-classes=fairlead.io/bgp"},
		"proxy-unhealthy":      {otherProxyErr: errors.New("it says 503"), awaited: model.ProxyUnhealthy},

		"advertisement-invalid":   {advertisement: &model.Advertisement{Issues: []model.Issue{{}}}},
		"advertisement-undecided": {advertisement: &model.Advertisement{PoolNames: []string{"gone"}}},
		"node-not-selected":       {advertisement: &model.Advertisement{Nodes: labels.Nothing()}},

		"no-peers": {sessions: func([]model.SessionStatus) []model.SessionStatus { return nil }},
		"sessions-down": {sessions: func(all []model.SessionStatus) []model.SessionStatus {
			all[0].Up = false
			return all
		}},
		"family-not-negotiated": {sessions: func(all []model.SessionStatus) []model.SessionStatus {
			all[0].Declined[model.IPv4] = true
			return all
		}},
		"not-carried": {sessions: func(all []model.SessionStatus) []model.SessionStatus {
			all[0].Prefixes = model.Prefixes{netip.MustParsePrefix("192.0.2.0/24")}
			return all
		}},
	}
	advertising := map[string]bool{}
	for reason := range model.RouteReasons() {
		// An address that no Service has is an error of explain.
		if _, covered := scenes[reason.Code()]; !covered && reason != model.NoService {
			t.Errorf("no scene shows %s", reason.Code())
		}
		advertising[reason.Code()] = reason.Advertised()
	}
	for code, scene := range scenes {
		t.Run(code, func(t *testing.T) {
			got, err := scene.start(t).Explain(t.Context(), "default/web")
			must(t, err)
			routes := got.Services[0].Routes[1:] // without the ClusterIP
			if code == "node-address" || code == "no-node-address" {
				routes = got.Services[0].Routes // they sort first
			}
			i := slices.IndexFunc(routes, func(r status.Route) bool { return r.Code == code })
			if i < 0 || routes[i].Advertised != advertising[code] || len(routes[i].Peers) > 0 != advertising[code] {
				t.Fatalf("got %+v", routes)
			}
			says(t, cli.Explanation(got), nil, routes[i].Reason)
			documented(t, code)
		})
	}
}

func TestExplainNamesEveryReasonForAnEndpoint(t *testing.T) {
	hinted := func(n string) string {
		return "{addresses: [10.244." + n + ".2], hints: {forNodes: [{name: node" + n + "}]}}"
	}
	for code, c := range map[string]struct{ slice, want string }{
		"ready":       {"", "10.244.1.2:8080 node1 1 0 it is Ready"},
		"last-resort": {endpoints(terminatingHere), "node1 1 0 it is terminating, but none in scope is Ready"},
		"standby": {
			endpoints(terminatingHere, readyElsewhere),
			"node1 0 0 it is terminating, so it keeps only its open connections",
		},
		"not-ready": {
			endpoints(`{addresses: [10.244.1.2], conditions: {ready: false}}`),
			"node1 - - it is neither Ready nor Serving",
		},
		"other-node": {endpoints(readyElsewhere), "node2 - - it is on another node, and the traffic policy is Local"},
		"hinted-away": {
			endpoints(hinted("1"), hinted("2")),
			"10.244.2.2:8080 - - - topology hints give it to other nodes",
		},
		"no-such-port": {
			"ports: [{name: http, port: 8080}]",
			`10.244.1.2 web-1 port 80 needs the name ""/tcp, and the slice has ["http"/tcp]`,
		},
		"other-family": {
			"addressType: IPv6\n" + endpoints("{addresses: ['fd00::2']}"),
			"fd00::2 web-1 the Service or this node has no IPv6",
		},
	} {
		t.Run(code, func(t *testing.T) {
			got, err := scene{slice: c.slice}.start(t).Explain(t.Context(), "web")
			says(t, cli.Explanation(got), err, c.want, "The kernel matches the plan.")
			documented(t, code)
		})
	}
	got, err := scene{slice: endpoints("{addresses: [127.0.0.1]}")}.start(t).Explain(t.Context(), "web")
	says(t, cli.Explanation(got), err,
		`InvalidEndpointSlice Service default/web EndpointSlice web-1: `+
			`endpoints[0].addresses[0]: "127.0.0.1" is skipped`)
}

func TestExplainNamesWhyAFrontendOrAHealthPortFails(t *testing.T) {
	for want, scene := range map[string]scene{
		"refuse, as no node has a usable endpoint":           {slice: endpoints()},
		"drop, as the policy is Local, and only other nodes": {slice: endpoints(readyElsewhere)},
		"not-served, as Service default/older has a better right to it": {
			rival: "{metadata: {name: older}, spec: {clusterIP: 10.96.0.11}}",
		},
		"not-served, as another program has this virtual server": {kernel: func(k *dataplanetest.Kernel) {
			k.Servers[front] = &dataplanetest.Server{VirtualServer: ipvs.VirtualServer{Key: front}}
		}},
		"Admits only: nobody":                             {service: "spec: {loadBalancerSourceRanges: ['fd00::/8']}"},
		"30100 IPv4 200 1 the node has a Ready endpoint":  {},
		"30100 IPv4 503 0 the node has no Ready endpoint": {slice: endpoints(terminatingHere)},
		"30100 IPv4 503 1 the node is drained": {
			node: `metadata: {annotations: {fairlead.io/drain: "true"}}`,
		},
		"30100 IPv4 503 1 the kernel is not programmed": {kernel: refuseFront},
		"30100 IPv4 503 0 the kernel is not programmed": {
			service: "spec: {ports: [" + strings.Repeat("{port: 80},", 1025) + "]}",
		},
	} {
		got, err := scene.start(t).Explain(t.Context(), "web")
		says(t, cli.Explanation(got), err, want)
	}
}

func TestExplainShowsHowTheKernelDiffers(t *testing.T) {
	r := scene{}.start(t)
	// The audit must not repair it.
	r.inUse.Lock()
	r.kernel.Intercept = func(dataplanetest.Write, func() error) error { return errors.New("read-only") }
	server := r.kernel.Servers[front]
	server.Scheduler = "lc"
	for text, weight := range map[string]int{"10.244.1.2:8080": 5, "10.244.9.1:80": 1, "10.244.9.2:80": 0} {
		at := netip.MustParseAddrPort(text)
		server.Reals[at] = ipvs.RealServer{Addr: at, Weight: weight, Connections: 7}
	}
	delete(r.kernel.Routes, front.Addr())
	r.kernel.Table.Elements[nft.Element{Set: nft.Dropped, Key: front}] = true
	r.inUse.Unlock()
	got, err := r.Explain(t.Context(), "203.0.113.1:80")
	says(t, cli.Explanation(got), err, "virtual server lc rr",
		"real server 10.244.1.2:8080 weight 5 weight 1", "real server 10.244.9.1:80 weight 1 weight 0",
		"10.244.9.1:80 - 1 7 it is in the kernel, but in no slice", "10.244.9.2:80 - 0 7 it has left the slices",
		"local route none present", "element of dropped4 present none", "The kernel DIFFERS")
}

func TestExplainFindsAServiceHoweverItIsNamed(t *testing.T) {
	r := scene{}.start(t)
	for _, target := range []string{
		"web", " Default/Web ", "10.96.0.10", "203.0.113.1:80", "::ffff:203.0.113.1",
		"10.0.1.11:30080", "10.0.1.11:30100",
	} {
		got, err := r.Explain(t.Context(), target)
		says(t, cli.Explanation(got), err, "Service default/web on node node1")
	}
	for target, want := range map[string]string{
		"other/web":      "serves no Service other/web",
		"203.0.113.1:81": "no Service is at",
		"[fd00::1]":      "no Service is at",
		"a/b/c":          "give NAMESPACE/NAME, or an IP address",
		"":               "give NAMESPACE/NAME",
		"10.96.0":        "or an IP address",
	} {
		if _, err := r.Explain(t.Context(), target); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%q: got %v, want %q", target, err, want)
		}
	}
}

func TestStatusSaysWhatKeepsANodeOutOfSync(t *testing.T) {
	for _, c := range []struct {
		scene
		want []string
	}{
		{scene{}, []string{"node1 is in sync", "WAITING 1 0 3 1 1 1 0 0", "10.0.1.1 65000 established 1m30s - -"}},
		{
			scene{kernel: refuseFront},
			[]string{"NOT in sync", "WAITING 1 1 3 1 0 2 0 0", "203.0.113.1:80/tcp default/web out of memory"},
		},
		{scene{kernel: stopForwarding}, []string{"NOT in sync", "cannot forward IPv4"}},
		{scene{viewAge: time.Minute}, []string{"NOT in sync", "out of reach for 1m0s"}},
		{scene{summaryAge: model.Some(4 * time.Second)}, []string{"is in sync", "summary, renewed 4s ago"}},
		{scene{summaryAge: model.Some(time.Minute)}, []string{"NOT in sync", "Nodes has not been renewed"}},
		{scene{flags: "--hostname-override=other"}, []string{"NOT in sync", "waiting for its Node object", "10.0.1.1"}},
	} {
		got, err := c.start(t).Status(t.Context())
		says(t, cli.Status(got), err, c.want...)
	}
}

func TestStatusSaysWhyTheWholeNodeAdvertisesNothing(t *testing.T) {
	for node, want := range map[string]string{
		``: "",
		`status: {conditions: [{type: Ready, status: "False"}]}`: "the node has not been Ready since it started",
		`metadata: {annotations: {fairlead.io/drain: "true"}}`:   "the node is drained",
	} {
		got, err := scene{node: node}.start(t).Status(t.Context())
		must(t, err)
		if got.Withholding != want || !got.InSync {
			t.Errorf("with the Node %q, got %+v", node, got)
		}
		if want != "" {
			says(t, cli.Status(got), nil, "It advertises no VIP, as "+want+".")
		}
	}
}

func TestExplainSaysWhenItsViewIsOld(t *testing.T) {
	got, err := scene{viewAge: time.Minute}.start(t).Explain(t.Context(), "web")
	says(t, cli.Explanation(got), err, "node1 may be out of date: the API server has been out of reach for 1m0s")

	for _, unknown := range []string{"default/new", "203.0.113.99"} {
		_, err = scene{viewAge: time.Minute}.start(t).Explain(t.Context(), unknown)
		if err == nil || !strings.Contains(err.Error(), "may be out of date: the API server has been out of reach") {
			t.Errorf("for %s, got %v", unknown, err)
		}
	}

	got, err = scene{viewAge: time.Second}.start(t).Explain(t.Context(), "web")
	must(t, err)
	if got.Stale != "" {
		t.Errorf("a change of watches gives %q", got.Stale)
	}
}

func TestWithoutAnAgentTheErrorSaysWhereToAsk(t *testing.T) {
	_, err := Client(t.TempDir() + "/none").Routes(t.Context())
	if err == nil || !strings.HasPrefix(err.Error(), "no agent answers at") {
		t.Errorf("got %v", err)
	}
}
