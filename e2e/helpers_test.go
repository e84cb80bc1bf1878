package e2e

import (
	"context"
	"errors"
	"fmt"
	"net/netip"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	discoveryv1 "k8s.io/api/discovery/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"

	"github.com/fairlead-lb/fairlead/e2e/lab"
	"github.com/fairlead-lb/fairlead/e2e/lab/labtest"
)

const (
	local   = corev1.ServiceExternalTrafficPolicyLocal
	cluster = corev1.ServiceExternalTrafficPolicyCluster
	// silence is how long a dropped packet is waited for. Only the answer that never comes takes this long.
	silence = 500 * time.Millisecond
)

// balanced is a LoadBalancer Service that has its VIP.
type balanced struct {
	*corev1.Service
	vip lab.Addrs
}

func newLoadBalancer(policy corev1.ServiceExternalTrafficPolicy) *corev1.Service {
	service := dc.NewService(corev1.ServiceTypeLoadBalancer, lab.Protocols...)
	service.Spec.ExternalTrafficPolicy = policy
	return service
}

// balance creates a LoadBalancer Service at a VIP and waits for the agents.
func (t test) balance(service *corev1.Service, vip lab.Addrs, endpoints ...lab.Endpoint) balanced {
	t.Helper()
	t.Service(service, endpoints...)
	t.Must(dc.Cluster.SetIngress(t.Context(), service, vip.V4, vip.V6))
	t.settle()
	return balanced{service, vip}
}

func (b balanced) front(family lab.Family) netip.AddrPort {
	return b.vip.AddrPort(family, uint16(b.Spec.Ports[0].Port))
}

func (b balanced) clusterIP(family lab.Family) netip.AddrPort {
	return lab.ClusterIPs(b.Service).AddrPort(family, uint16(b.Spec.Ports[0].Port))
}

func (b balanced) nodePort(node *lab.Node, family lab.Family, protocol lab.Protocol) netip.AddrPort {
	return node.AddrPort(family, lab.NodePort(b.Service, protocol))
}

func (b balanced) healthPort() uint16 { return uint16(b.Spec.HealthCheckNodePort) }

func (t test) setEndpoints(service *corev1.Service, endpoints ...lab.Endpoint) {
	t.Helper()
	t.Must(dc.Cluster.SetEndpoints(t.Context(), service, endpoints...))
	t.settle()
}

func (t test) update(service *corev1.Service, change func(*corev1.Service)) {
	t.Helper()
	t.Must(dc.Cluster.UpdateService(t.Context(), service, change))
	t.settle()
}

func turnCluster(s *corev1.Service) { s.Spec.ExternalTrafficPolicy = cluster }

func (t test) annotate(service *corev1.Service, annotations map[string]string) {
	t.Helper()
	t.update(service, func(s *corev1.Service) { s.Annotations = annotations })
}

func (t test) remove(service *corev1.Service) {
	t.Helper()
	t.Must(dc.Cluster.DeleteService(t.Context(), service))
	t.settle()
}

// patchNode applies a merge patch to a Node, and undo at the end of the test.
func (t test) patchNode(node *lab.Node, patch, undo string, subresource ...string) {
	t.Helper()
	apply := func(text string) error {
		_, err := dc.Cluster.Core.Nodes().Patch(context.Background(), node.Name, types.MergePatchType, []byte(text),
			metav1.PatchOptions{}, subresource...)
		return err
	}
	t.Must(apply(patch))
	t.Defer(func() error { return apply(undo) })
}

func endpointAt(addr string) discoveryv1.Endpoint {
	return discoveryv1.Endpoint{Addresses: []string{addr}}
}

// routed waits until the router sends both of a VIP's addresses to exactly these nodes.
func (t test) routed(vip lab.Addrs, nodes ...*lab.Node) {
	t.Helper()
	for _, family := range lab.Families {
		t.routedIn(vip.Addr(family), nodes...)
	}
}

func (t test) routedIn(vip netip.Addr, nodes ...*lab.Node) {
	t.Helper()
	t.Must(dc.Router.WaitRoutes(labtest.Patience, vip, names(nodes)...))
}

func names(nodes []*lab.Node) []string {
	var all []string
	for _, node := range nodes {
		all = append(all, node.Name)
	}
	return all
}

// answers waits until an HTTP GET from the load balancer's host has the status.
func (t test) answers(to netip.AddrPort, path string, status int) lab.Response {
	t.Helper()
	var response lab.Response
	t.Eventually(func() (err error) {
		response, err = dc.Balancer.Get(to, path)
		if err == nil && response.Status != status {
			err = fmt.Errorf("%s%s says %d, want %d: %s", to, path, response.Status, status, response.Body)
		}
		return err
	})
	return response
}

// health asserts the status of a health port on each node, in both families.
func (t test) health(port uint16, statuses ...int) {
	t.Helper()
	for i, status := range statuses {
		for _, family := range lab.Families {
			t.answers(dc.Nodes[i].AddrPort(family, port), "/", status)
		}
	}
}

// event waits for an Event with the reason and the text, and returns how many have that reason.
func (t test) event(object metav1.Object, reason, text string) (count int) {
	t.Helper()
	t.Eventually(func() error {
		events, err := dc.Cluster.Events(t.Context(), object)
		if err != nil {
			return err
		}
		events = slices.DeleteFunc(events, func(e corev1.Event) bool { return e.Reason != reason })
		count = len(events)
		if !slices.ContainsFunc(events, func(e corev1.Event) bool { return strings.Contains(e.Message, text) }) {
			return fmt.Errorf("%s has no %s Event with %q: %v", object.GetName(), reason, text, events)
		}
		return nil
	})
	return count
}

func (t test) shell(host *lab.Host, command string) string {
	t.Helper()
	output, err := host.Run("sh", "-ec", command)
	if err != nil {
		t.Fatalf("%s: %v\n%s", command, err, output)
	}
	return output
}

// alter runs a command on a host, and undo at the end of the test.
func (t test) alter(host *lab.Host, command, undo string) {
	t.Helper()
	t.shell(host, command)
	t.Defer(func() error {
		_, err := host.Run("sh", "-ec", undo)
		return err
	})
}

// apply writes objects that go at the end of the test, and returns the last.
func (t test) apply(text string) *unstructured.Unstructured {
	t.Helper()
	object, err := dc.Cluster.Apply(t.Context(), text)
	t.Must(err)
	t.Defer(func() error { return dc.Cluster.Delete(context.Background(), text) })
	return object
}

func (t test) read(path string) string {
	t.Helper()
	text, err := os.ReadFile(filepath.Join("..", path))
	t.Must(err)
	return string(text)
}

// shows waits until a command's output has all the texts, and none of those that start with "!".
func (t test) shows(command func() (string, error), texts ...string) {
	t.Helper()
	t.showsWithin(labtest.Patience, command, texts...)
}

func (t test) showsWithin(patience time.Duration, command func() (string, error), texts ...string) {
	t.Helper()
	t.Must(lab.Eventually(patience, func() error {
		output, err := command()
		output = strings.Join(strings.Fields(output), " ")
		for _, text := range texts {
			if text, unwanted := strings.CutPrefix(text, "!"); strings.Contains(output, text) == unwanted {
				return errors.Join(fmt.Errorf("looking for %q, wanted %t, in: %s", text, !unwanted, output), err)
			}
		}
		return err
	}))
}
