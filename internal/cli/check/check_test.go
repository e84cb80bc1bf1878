package check

import (
	"context"
	"net/http"
	"net/netip"
	"strings"
	"testing"
	"time"

	"github.com/fairlead-lb/fairlead/internal/cli/report"
	"github.com/fairlead-lb/fairlead/internal/expect"
	"github.com/fairlead-lb/fairlead/internal/model"
)

// checkOf is for a Local Service with a pod on the one node, whose agent reports the outcome. With none it is silent.
func checkOf(outcome model.Outcome) Check {
	vip := netip.MustParseAddr("203.0.113.1")
	name := model.NamespacedName{Namespace: "default", Name: "web"}
	service := &model.InspectedService{
		ObservedService: &model.ObservedService{
			Object:       model.Object{Name: name},
			LoadBalancer: true,
			Ingress:      []netip.Addr{vip},
			Proxied: &model.Service{
				Name:            name,
				ClusterIPs:      []netip.Addr{netip.MustParseAddr("10.96.0.1")},
				LoadBalancerIPs: []netip.Addr{vip},
				Ports:           []model.Port{{Port: 80}},
				ExternalPolicy:  model.PolicyLocal,
				HealthPort:      30100,
			},
		},
		Slices: []*model.Slice{{Ports: []model.SlicePort{{Port: 80}}, Endpoints: []model.Endpoint{
			model.NewEndpoint(netip.MustParseAddr("10.244.1.1"), model.EndpointState{Node: "node1", Ready: true}),
		}}},
	}
	in := &model.Inspection{Hosts: []model.AddressedNode{hostWith("")}, Services: []*model.InspectedService{service}}
	in.Nodes = map[string]*model.Labels{"node1": new(model.Labels)}
	if outcome.Code != "" {
		addrs := model.AddrSet{}
		addrs.Add(vip)
		state := model.NodeState{
			VIPs:               []model.VIPGroup{{Outcome: outcome, Addrs: addrs}},
			PassingHealthPorts: model.PerFamily[[]uint16]{{30100}},
		}
		in.Reports = map[string]*model.NodeReport{"node1": {Node: "node1", ValidFor: time.Minute, NodeState: state}}
	}
	return Check{Inspection: in, Service: service}
}

func TestProbesAndReportsBothHaveTheirSay(t *testing.T) {
	var (
		announced  = model.Outcome{Code: "local-endpoints", Layer2: true}
		dead       = model.Outcome{Code: model.CodeSessionsDown}
		behindLB   = model.Outcome{Code: model.ClassNotAdvertised.RouteCode()}
		unreported = model.Outcome{}

		right     = NodeResult{Agrees: true, Got: &Answer{Status: http.StatusOK}, reached: true}
		right503  = NodeResult{Agrees: true, Got: &Answer{Status: http.StatusServiceUnavailable}, reached: true}
		refused   = NodeResult{reached: true}
		unreached = NodeResult{}
	)
	for name, c := range map[string]struct {
		outcome model.Outcome
		mode    model.ProbeMode
		nodes   []NodeResult
		pass    bool
		says    string
	}{
		"all is well":             {announced, model.ProbeAuto, []NodeResult{right, right503}, true, " ok "},
		"from a laptop":           {announced, model.ProbeAuto, []NodeResult{unreached}, true, "were not probed"},
		"from a laptop, always":   {announced, model.ProbeAlways, []NodeResult{unreached}, false, "WRONG"},
		"a node is cut off":       {announced, model.ProbeAuto, []NodeResult{right, unreached}, false, "1 of 2 nodes"},
		"the agents just died":    {announced, model.ProbeAuto, []NodeResult{refused}, false, "WRONG"},
		"no router has it":        {dead, model.ProbeAuto, []NodeResult{right}, false, "nobody can reach it"},
		"a firewall, or a laptop": {behindLB, model.ProbeAuto, []NodeResult{unreached}, false, "--probe=never"},
		"the balancer gets 200":   {behindLB, model.ProbeAuto, []NodeResult{right}, true, "not to announce"},
		"the balancer gets 503":   {behindLB, model.ProbeAuto, []NodeResult{right503}, false, "no node says 200"},
		"the balancer, unprobed":  {behindLB, model.ProbeNever, nil, true, "were not probed"},
		"no reports, and 200":     {unreported, model.ProbeAuto, []NodeResult{right}, true, "were not seen"},
		"no reports, and 503":     {unreported, model.ProbeAuto, []NodeResult{right503}, false, "no node says 200"},
		"no reports, no route":    {unreported, model.ProbeAuto, []NodeResult{unreached}, false, "nothing could be"},
	} {
		t.Run(name, func(t *testing.T) {
			check := checkOf(c.outcome)
			check.Mode = c.mode
			check.Probe = func(context.Context, Snapshot) Probes { return sum(c.nodes) }
			result := check.Run(t.Context())
			var page strings.Builder
			expect.Equal(t, nil, new(report.Text).Write(&page, result))
			expect.Equal(t, c.pass, result.Pass)
			expect.Says(t, page.String(), c.says)
			if !c.pass && (strings.Contains(page.String(), " ok ") || !strings.Contains(page.String(), "FAILS")) {
				t.Errorf("the failure is not plain in:\n%s", page.String())
			}
		})
	}
}

// The pod is on node1, which does not report. node2 does, and has no pod.
func TestProbesDecideForANodeThatHasNeverReported(t *testing.T) {
	for name, c := range map[string]struct {
		change func(reports map[string]*model.NodeReport)
		pass   bool
	}{
		"midway through an upgrade": {func(map[string]*model.NodeReport) {}, true},
		"its agent has died": {func(reports map[string]*model.NodeReport) {
			reports["node1"] = &model.NodeReport{Node: "node1", Written: time.Time{}.Add(-time.Hour)}
		}, false},
		"the speakers run elsewhere": {func(reports map[string]*model.NodeReport) {
			reports["node2"].SpeakerOnly = true
		}, false},
	} {
		t.Run(name, func(t *testing.T) {
			check := checkOf(model.Outcome{Code: model.NoLocalEndpoints.RouteCode()})
			in := check.Inspection
			in.Nodes["node2"] = new(model.Labels)
			in.Reports = map[string]*model.NodeReport{"node2": in.Reports["node1"]}
			in.Reports["node2"].Node = "node2"
			c.change(in.Reports)
			check.Probe = func(context.Context, Snapshot) Probes {
				return sum([]NodeResult{{Agrees: true, Got: &Answer{Status: http.StatusOK}, reached: true}})
			}
			expect.Equal(t, c.pass, check.Run(t.Context()).Pass)
		})
	}
}
