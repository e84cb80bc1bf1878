package command

import (
	"slices"
	"strings"
	"testing"

	"github.com/fairlead-lb/fairlead/internal/expect"
)

func TestDrainWarnsOfTheVIPsThatNoOtherNodeAnnounces(t *testing.T) {
	const (
		alone = "NodeReport node2: {report: {vips: [{code: node-drained, addresses: [203.0.113.1]}]}}\n"
		many  = "NodeReport node1: {report: {vips: [{code: local-endpoints, routers: [10.0.1.1], " +
			"addresses: [203.0.113.1, 203.0.113.2, 203.0.113.3, 203.0.113.4, 203.0.113.5]}]}}\n"
		standby = "NodeReport node1: {report: {vips: [{code: local-endpoints, layer2: true, " +
			"addresses: [203.0.113.1, 203.0.113.2]}]}}\n" +
			"NodeReport node2: {report: {vips: [{code: standby, addresses: [203.0.113.1]}]}}\n"
	)
	for _, c := range []struct{ scene, node, warning string }{
		{"", "node1", ""},
		{alone, "node1", "only node1 announces 1 VIP, which the drain withdraws: 203.0.113.1."},
		{alone, "node2", ""},
		{many, "node1", "4 VIPs, which the drain withdraws: 203.0.113.2, 203.0.113.3, 203.0.113.4 and 1 more."},
		{standby, "node1", "1 VIP, which the drain withdraws: 203.0.113.2."},
		{alone + "Status nodereports: {code: 403, reason: Forbidden}", "node1", ""},
		{alone + "Status nodes: {code: 403, reason: Forbidden}", "node1", ""},
	} {
		s := startServer(t)
		s.patch(c.scene)
		var out, warnings strings.Builder
		root := NewPlugin(Build{}, []string{"kubectl-fairlead", "drain", c.node})
		root.SetOut(&out)
		root.SetErr(&warnings)
		must(t, root.ExecuteContext(t.Context()))
		expect.Equal(t, c.warning == "", warnings.Len() == 0)
		expect.Says(t, warnings.String(), c.warning)
		expect.Equal(t, "Node "+c.node+" is marked as drained.\n", out.String())
		expect.Equal(t, true, slices.Contains(s.requests, "PATCH "+c.node))
	}
}

func TestUndoSaysWhetherThereWasADrain(t *testing.T) {
	s := startServer(t)
	s.patch(`Node node1: {metadata: {annotations: {fairlead.io/drain: "true"}}}`)
	expect.Says(t, s.run("drain node1 --undo"), "is no longer marked")
	expect.Says(t, s.run("drain node2 --undo"), "was not marked")
}
