package write

import (
	"encoding/json"
	"math/rand/v2"
	"net/netip"
	"testing"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/fairlead-lb/fairlead/internal/api"
	"github.com/fairlead-lb/fairlead/internal/expect"
	"github.com/fairlead-lb/fairlead/internal/kube/parse"
	"github.com/fairlead-lb/fairlead/internal/model"
)

var (
	reportedNode = model.Object{Kind: model.NodeObject, Name: model.NamespacedName{Name: "node1"}, UID: "uid"}
	routers      = []netip.Addr{netip.MustParseAddr("10.0.1.1"), netip.MustParseAddr("fe80::1%eth0")}
)

// busyState has 5,000 VIPs from one pool, with three outcomes in no order, which no range can sum up.
func busyState() model.NodeState {
	state := model.NodeState{VIPs: []model.VIPGroup{
		{Outcome: model.Outcome{Code: model.ClusterEndpoints.RouteCode(), Routers: routers}, Addrs: model.AddrSet{}},
		{Outcome: model.Outcome{Code: model.LocalEndpoints.RouteCode(), Layer2: true}, Addrs: model.AddrSet{}},
		{Outcome: model.Outcome{Code: model.NoLocalEndpoints.RouteCode()}, Addrs: model.AddrSet{}},
	}}
	random := rand.New(rand.NewPCG(1, 1))
	vip := netip.MustParseAddr("198.18.0.0")
	for range 5000 {
		state.VIPs[random.IntN(3)].Addrs.Add(vip)
		vip = vip.Next()
	}
	both := model.PerFamily[bool]{true, true}
	state.Sessions = []model.ReportedSession{
		{Peer: "tor", Generation: 2, Router: routers[0], ASN: 1 << 31, Up: true, Since: time.Unix(9, 0), Offered: both},
		{Router: routers[1], ChangeWaits: true, BFD: "down", Error: "no answer", Declined: both},
	}
	return state
}

// The figure is that of docs/reference/status.md.
func TestReportOf5000VIPsIsUnder5KB(t *testing.T) {
	body, err := json.Marshal(nodeReport(reportedNode, busyState(), time.Minute))
	if err != nil || len(body) > 5000 {
		t.Errorf("it has %d bytes: %v", len(body), err)
	}
}

func TestReportWithMoreThanAnAgentWritesDoesNotCount(t *testing.T) {
	for blocks, counts := range map[int]bool{model.MaxReportedBlocks: true, model.MaxReportedBlocks + 1: false} {
		addrs := model.AddrSet{}
		for i := range blocks {
			addrs.Add(netip.AddrFrom4([4]byte{10, byte(i >> 8), byte(i), 1}))
		}
		object := nodeReport(reportedNode, model.NodeState{VIPs: []model.VIPGroup{{Addrs: addrs}}}, time.Minute)
		expect.Equal(t, counts, readBack(t, object) != nil)
	}
}

func readBack(t *testing.T, object api.NodeReport) *model.NodeReport {
	t.Helper()
	body, err := json.Marshal(object)
	expect.Equal(t, nil, err)
	var stored unstructured.Unstructured
	expect.Equal(t, nil, stored.UnmarshalJSON(body))
	return parse.NodeReport(&stored)
}

func TestReportIsReadAsItWasWrittenAndDatedByTheServer(t *testing.T) {
	state := busyState()
	state.Version = "v1"
	state.SpeakerOnly = true
	state.OutOfSync = "slow"
	state.Withholding = "drained"
	state.Drained = true
	state.OmittedVIPs = 7
	state.PassingHealthPorts = model.PerFamily[[]uint16]{{30001, 65535}, {30001}}
	state.ClosedHealthPorts = []uint16{30002}
	service := model.Object{Kind: model.ServiceObject, Name: model.NamespacedName{Namespace: "shop", Name: "web"}}
	state.Problems = service.Problems(model.Issuef(model.PortConflict, "taken"))
	state.ProblemCount = 20

	object := nodeReport(reportedNode, state, time.Minute)
	written := time.Unix(1000, 0)
	object.ManagedFields = []metav1.ManagedFieldsEntry{
		{Manager: api.ReportManager, Time: new(metav1.NewTime(written))},
		{Manager: "kubectl-label", Time: new(metav1.Now())},
	}
	want := &model.NodeReport{Node: "node1", Written: written, ValidFor: time.Minute, NodeState: state}
	got := readBack(t, object)
	expect.Equal(t, want, got)
	for i, group := range got.VIPs {
		expect.Equal(t, state.VIPs[i].Addrs, group.Addrs)
	}
}
