package agent_test

import (
	"fmt"
	"net/netip"
	"testing"

	"go.uber.org/zap"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/fairlead-lb/fairlead/internal/agent"
	"github.com/fairlead-lb/fairlead/internal/dataplane"
	"github.com/fairlead-lb/fairlead/internal/expect"
	"github.com/fairlead-lb/fairlead/internal/model"
	"github.com/fairlead-lb/fairlead/internal/status"
)

// knownNetwork tells of the host's network once.
type knownNetwork chan model.HostNetwork

func (n knownNetwork) Updates() <-chan model.HostNetwork { return n }
func (knownNetwork) Ask(model.NetworkQuery)              {}

type noOtherSpeaker struct{}

func (noOtherSpeaker) Objection(model.Peer) string { return "" }

func (r *rig) preview() status.Preview {
	r.t.Helper()
	r.replaceAgent() // for its view
	network := make(knownNetwork, 1)
	network <- r.network()
	options := agent.Options{Plan: r.config.Plan, BGP: r.config.BGP, Rules: r.config.Rules}
	preview, err := agent.Preview(r.t.Context(), options, agent.PreviewDeps{
		Cluster:       listed{View: r.view, age: &r.viewAge},
		Network:       network,
		Kernel:        dataplane.NewDryRun(r.kernel.Parts(), r.before),
		OtherSpeakers: noOtherSpeaker{},
		Log:           zap.NewNop(),
	})
	if err != nil {
		r.t.Fatalf("%v", err)
	}
	return preview
}

func TestDryRunFollowsAdvertisements(t *testing.T) {
	r := newRig(t, poolWorld(0), "--cluster-asn=1", "--peer-router-ips="+router.String(), "--peer-router-asns=2")
	for n, a := range []model.Advertisement{
		aggregating(),
		{BGP: &model.BGPAdvertisement{Peers: []string{"border"}}},
		{BGP: &model.BGPAdvertisement{}, Nodes: labels.Set{"rack": "b"}.AsSelector()},
	} {
		own := labels.Set{"n": fmt.Sprint(n)}
		r.services[r.addToPool(n+1, model.PolicyCluster)].Labels = model.PackLabels(own)
		a.Services = own.AsSelector()
		r.advertise(fmt.Sprint("a", n), a)
	}
	describe := func(preview status.Preview) (lines []string) {
		for _, route := range preview.Routes {
			lines = append(lines, fmt.Sprint(route.Advertisements, route.Peers, route.Aggregates, " ", route.Code))
		}
		return lines
	}
	expect.Equal(t, []string{
		"[a0] [10.0.1.1] [203.0.113.0/24] " + model.ClusterEndpoints.Code(),
		"[a1] [] [] not-carried",
		"[a2] [] [] node-not-selected",
	}, describe(r.preview()))

	r.nodes[model.NamespacedName{Name: "node2"}] = &model.Node{Name: "node2", Addrs: []netip.Addr{inPool(200)}}
	preview := r.preview()
	expect.Equal(t, "[a0] [10.0.1.1] [] "+model.ClusterEndpoints.Code(), describe(preview)[0])
	expect.Says(t, fmt.Sprint(preview.Problems), "203.0.113.0/24 holds a node's address")
	expect.Alike(t, nil, r.kernel.Writes)
}
