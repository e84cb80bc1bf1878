package e2e

import (
	"fmt"
	"regexp"
	"slices"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/fairlead-lb/fairlead/e2e/lab"
	"github.com/fairlead-lb/fairlead/e2e/lab/manual"
)

const problemCleared = "ProblemCleared"

// eventReasons waits until an object's Events are exactly these, in the order of "kubectl get events".
func (t test) eventReasons(object metav1.Object, want ...string) {
	t.Helper()
	t.Eventually(func() error {
		events, err := dc.Cluster.Events(t.Context(), object)
		var got []string
		for _, event := range events {
			got = append(got, event.Reason)
		}
		if err == nil && !slices.Equal(got, want) {
			err = fmt.Errorf("%s has the Events %q, want %q", object.GetName(), got, want)
		}
		return err
	})
}

func (t test) loggedEnd(agent *lab.Agent, service *corev1.Service) {
	t.Helper()
	t.Eventually(func() error {
		for line := range strings.Lines(agent.Log()) {
			if strings.Contains(line, "A problem has cleared") && strings.Contains(line, service.Name+`"`) {
				return nil
			}
		}
		return fmt.Errorf("the agent on %s has logged no end for %s", agent.Node.Name, service.Name)
	})
}

// Three agents find each fault of a Service. The allocator has its own ClusterRole, which lets it only create Events.
func TestFaultsEndAndReturnInEvents(tt *testing.T) {
	t := begin(tt)
	t.allocator()
	node := dc.Nodes[0]
	scheduler := func(name string) map[string]string { return map[string]string{"fairlead.io/scheduler": name} }
	faulty := func() *corev1.Service {
		service := dc.NewService(corev1.ServiceTypeClusterIP, lab.TCP)
		service.Annotations = scheduler("fastest")
		t.Service(service)
		t.eventReasons(service, "InvalidService")
		return service
	}
	mended, reworded, deleted := faulty(), faulty(), faulty()
	const reserved = "addresses: [198.18.9.0/24, 10.96.0.0/24]" // the second has ClusterIPs
	pool := t.pool(dc.Name("pool"), reserved)
	t.eventReasons(pool, "PoolOverlap")
	const unlabel = `{"metadata": {"labels": {"fairlead.io/drain": null}}}`
	t.patchNode(node, `{"metadata": {"labels": {"fairlead.io/drain": "true"}}}`, unlabel)
	nodeObject := &metav1.ObjectMeta{Name: node.Name}
	t.event(nodeObject, "UnknownLabel", "set that with kubectl annotate")
	t.shows(fairlead(node, "status"), "UnknownLabel", `label "fairlead.io/drain"`)

	t.Log("Of these changes, only the last three end a fault. A false end would come before theirs.")
	t.remove(deleted)
	t.annotate(reworded, scheduler("quickest"))
	t.patchNode(node, unlabel, `{}`)
	t.pool(pool.GetName(), "addresses: [198.18.9.0/24]")
	t.annotate(mended, nil)
	t.event(nodeObject, problemCleared, "node node1 no longer finds UnknownLabel")
	t.event(pool, problemCleared, "the allocator no longer finds PoolOverlap")
	for _, agent := range running {
		t.loggedEnd(agent.Agent, mended)
	}
	t.eventReasons(mended, "InvalidService", problemCleared)

	t.Log("The faults return, and a restarted agent agrees with the others on the occurrence.")
	t.stopAgent(node)
	t.pool(pool.GetName(), reserved)
	t.annotate(mended, scheduler("fastest"))
	t.startAgent(node, dc.Router.PeerFlags())
	t.awaitAgents()
	t.logged(running[node].Agent, mended.Name)
	t.eventReasons(pool, "PoolOverlap", problemCleared, "PoolOverlap")

	described, err := dc.Cluster.Kubectl(t.Context(), "describe", "service", mended.Name)
	t.Must(err)
	inOrder := regexp.MustCompile(`(?s)Warning +InvalidService .*Normal +ProblemCleared .*Warning +InvalidService `)
	if !inOrder.MatchString(described) {
		t.Errorf("the Events are out of order:\n%s", described)
	}
	listed, err := dc.Cluster.Kubectl(t.Context(), "get", "events", "--field-selector",
		"source=fairlead,involvedObject.name="+mended.Name,
		"-o", "custom-columns=TYPE:.type,REASON:.reason,MESSAGE:.message")
	t.Must(err)
	anyNode := regexp.MustCompile(`node node\d`)
	listed = anyNode.ReplaceAllString(listed, "node node1")
	manual.Root("..").Sample(t, "docs/reference/events.md", "fault-returns", listed, *update)
	t.eventReasons(reworded, "InvalidService", "InvalidService")
	t.eventReasons(deleted, "InvalidService")
}
