package e2e

import (
	"fmt"
	"slices"
	"syscall"
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/fairlead-lb/fairlead/e2e/lab/labtest"
	"github.com/fairlead-lb/fairlead/internal/api"
	"github.com/fairlead-lb/fairlead/internal/kube/parse"
	"github.com/fairlead-lb/fairlead/internal/model"
)

// The old agent lingers after it has passed its sessions on, and they look down from there.
func TestHandoverLeavesTheNodeReportTrue(tt *testing.T) {
	newTest(tt).installCRDs(api.NodeReports)
	t := begin(tt)
	node := dc.Nodes[0]
	lb := t.balance(newLoadBalancer(local), t.VIP(), t.Pod(node).Ready())
	advertises := func(report *model.NodeReport) bool {
		outcome, _ := report.OutcomeOf(lb.vip.V4)
		return outcome.Advertised()
	}
	reports := dc.Cluster.Dynamic.Resource(api.GroupVersion.WithResource(api.NodeReports))
	var before *unstructured.Unstructured
	t.Eventually(func() (err error) {
		before, err = reports.Get(t.Context(), node.Name, metav1.GetOptions{})
		if err == nil && !advertises(parse.NodeReport(before)) {
			err = fmt.Errorf("the report is %v", before.Object["report"])
		}
		return err
	})

	old := running[node]
	successor, err := node.StartAgent(old.args...)
	t.Must(err)
	running[node] = &runningAgent{successor, old.args}
	t.Defer(func() error { return old.Signal(syscall.SIGTERM) })
	t.logged(old.Agent, handedOver)

	// The API server replays every write since the one before the handover.
	written, err := reports.Watch(t.Context(), metav1.ListOptions{
		FieldSelector:   "metadata.name=" + node.Name,
		ResourceVersion: before.GetResourceVersion(),
		TimeoutSeconds:  new(int64(labtest.Patience.Seconds())),
	})
	t.Must(err)
	defer written.Stop()
	last := t.balance(newLoadBalancer(cluster), t.VIP())
	var sinceHandover int
	for event := range written.ResultChan() {
		report := parse.NodeReport(event.Object.(*unstructured.Unstructured))
		down := slices.ContainsFunc(report.Sessions, func(s model.ReportedSession) bool { return !s.Up })
		if down || !advertises(report) {
			t.Fatalf("a report says %+v", report.NodeState)
		}
		if _, named := report.OutcomeOf(last.vip.V4); named {
			sinceHandover++
		}
		if sinceHandover == 2 { // the second comes after the old agent has stopped serving
			return
		}
	}
	t.Fatal("the new agent does not report")
}
