package e2e

import (
	"context"
	"encoding/json"
	"fmt"
	"net/netip"
	"regexp"
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/fairlead-lb/fairlead/e2e/lab"
	probe "github.com/fairlead-lb/fairlead/internal/cli/check"
)

func fairlead(node *lab.Node, args ...string) func() (string, error) {
	return func() (string, error) { return node.Fairlead(args...) }
}

// failing turns round the exit status of a command.
func failing(command func() (string, error)) func() (string, error) {
	return func() (string, error) {
		output, err := command()
		if err == nil {
			return output, fmt.Errorf("it exits with 0 and says: %s", output)
		}
		return output, nil
	}
}

func TestReportsShowWhatTheKernelAndTheRouterHave(tt *testing.T) {
	t := begin(tt)
	node, other := dc.Nodes[0], dc.Nodes[1]
	near, far := t.twoPods()
	lb := t.balance(newLoadBalancer(local), t.VIP(), near.Ready(), far.NotReady())
	t.routed(lb.vip, node)
	t.open(dc.Client, lab.TCP, lb.front(lab.IPv4))

	t.shows(fairlead(node, "status"), "Node node1 is in sync", "10.0.1.1 65000 established")
	t.shows(fairlead(other, "routes"),
		fmt.Sprintf("%s default/%s withheld - the node has no endpoint", lb.vip.V4, lb.Name))
	t.shows(fairlead(node, "explain", lb.vip.V6.String()),
		fmt.Sprintf("%s/tcp (load balancer IP, policy Local, scheduler rr): accept", lb.front(lab.IPv4)),
		fmt.Sprintf("%s:8080 node1 1 1 it is Ready", near.V4),
		fmt.Sprintf("%s:8080 node3 - - it is neither Ready nor Serving", far.V4),
		fmt.Sprintf("%s default/%s advertised 10.0.1.1", lb.vip.V4, lb.Name),
		fmt.Sprintf("%d IPv6 200 1", lb.healthPort()),
		"The kernel matches the plan.")
	t.shows(failing(fairlead(node, "explain", "default/nothing")), "serves no Service default/nothing")

	t.shows(fairlead(node, "doctor"), "an agent runs", "modules ok all are there", "!FAIL")
	t.stopAgent(node) // it would set it again
	t.Must(node.SetSysctl("net.ipv4.vs.conntrack", "0"))
	t.Defer(func() error { return node.SetSysctl("net.ipv4.vs.conntrack", "1") })
	t.shows(fairlead(node, "doctor"), `WARN net.ipv4.vs.conntrack is 0, and must be 1. Remedy: run "fairlead init"`)
}

// hideSecondRack takes away the Node that an earlier test may have added, which has no agent.
func (t test) hideSecondRack() {
	t.Helper()
	nodes := dc.Cluster.Core.Nodes()
	node, err := nodes.Get(t.Context(), "node4", metav1.GetOptions{})
	if apierrors.IsNotFound(err) {
		return
	}
	t.Must(err)
	t.Must(nodes.Delete(t.Context(), node.Name, metav1.DeleteOptions{}))
	t.Defer(func() error {
		node.ResourceVersion = ""
		_, err := nodes.Create(context.Background(), node, metav1.CreateOptions{})
		return err
	})
}

func TestCheckCatchesAStoppedAgent(tt *testing.T) {
	t := begin(tt)
	t.hideSecondRack()
	pod := t.Pod(dc.Nodes[0])
	lb := t.balance(newLoadBalancer(local), t.VIP(), pod.Ready())
	plain := dc.NewService(corev1.ServiceTypeClusterIP, lab.TCP)
	plain.Spec.IPFamilyPolicy, plain.Spec.IPFamilies = nil, []lab.Family{lab.IPv6}
	t.Service(plain, pod.Ready())
	// No node's name resolves in the lab.
	check := func(service *corev1.Service, args ...string) func() (string, error) {
		return func() (string, error) {
			command := []string{"check", "--kubeconfig", dc.Cluster.Kubeconfig, "default/" + service.Name}
			return dc.Balancer.Run(lab.Binary(), append(command, args...)...)
		}
	}
	t.shows(check(lb.Service),
		fmt.Sprintf("node1 http://10.0.1.11:%d/healthz 200 (1 local) 200 (1 local) ok", lb.healthPort()),
		"503 503 ok")
	t.shows(check(plain), "node2 http://[fd00:1::12]:10256/healthz 200 200 ok")

	t.stopAgent(dc.Nodes[1])
	silent := &corev1.Node{ObjectMeta: metav1.ObjectMeta{Name: "silent"}}
	silent.Status.Addresses = []corev1.NodeAddress{{Type: corev1.NodeExternalIP, Address: "198.18.9.9"}}
	_, err := dc.Cluster.Core.Nodes().Create(t.Context(), silent, metav1.CreateOptions{})
	t.Must(err)
	t.Defer(func() error {
		return dc.Cluster.Core.Nodes().Delete(context.Background(), silent.Name, metav1.DeleteOptions{})
	})
	output, err := failing(check(lb.Service, "-o", "json"))()
	t.Must(err)
	var result probe.Result
	t.Must(json.Unmarshal([]byte(output), &result))
	for i, want := range []string{"", "connection refused", "no Ready", "no answer within 3s"} {
		if node := result.Nodes[i]; node.Agrees != (i%2 == 0) || !strings.Contains(node.Reason, want) {
			t.Errorf("got %+v, want the reason %q", node, want)
		}
	}
}

func scrape(host *lab.Host, path string) func() (string, error) {
	return func() (string, error) {
		response, err := host.Get(netip.MustParseAddrPort("127.0.0.1:10249"), path)
		return response.Body, err
	}
}

func TestEveryMetricThatIsNamedIsExported(tt *testing.T) {
	t := begin(tt)
	node := dc.Nodes[0]
	// BFD goes to an address where nothing answers.
	t.install()
	t.apply(`{apiVersion: fairlead.io/v1alpha1, kind: BGPPeer, metadata: {name: absent}, ` +
		`spec: {address: 10.0.1.99, asn: 65000, bfd: {}}}`)
	t.startAgent(node, append(dc.Router.PeerFlags(), "--service-metrics"))
	t.awaitAgents()
	t.summarize()
	t.pool("metered", "addresses: [198.18.7.0/30], autoAssign: false")
	far := t.Pod(dc.Nodes[2])
	lb := t.balance(newLoadBalancer(local), t.VIP(), far.Ready())
	slice := lab.NewSlice(lb.Service, lab.IPv4, far.Ready())
	slice.Annotations = map[string]string{corev1.EndpointsLastChangeTriggerTime: time.Now().Format(time.RFC3339Nano)}
	t.Must(dc.Cluster.WriteSlice(t.Context(), slice))
	for range 3 {
		t.Must(node.Connects(lb.clusterIP(lab.IPv4))())
	}
	t.shell(node.Host, "nft delete table inet fairlead")

	t.shows(scrape(node.Host, "/proxyMode"), "ipvs")
	t.shows(scrape(node.Host, "/metrics"), "fairlead_in_sync 1", "fairlead_api_view_age_seconds 0 ",
		`fairlead_bgp_session_up{peer="10.0.1.1"} 1`, `fairlead_bfd_session_up{peer="10.0.1.99"} 0`,
		`fairlead_routes_withheld{reason="no-local-endpoints"} 2`, `fairlead_audit_repairs_total{kind="rules"} 1`,
		fmt.Sprintf(`fairlead_service_connections_total{service_name=%q,service_namespace="default"} 3`, lb.Name),
		`kubeproxy_network_programming_duration_seconds_count{ip_family="IPv4"} 1`,
		`kubeproxy_sync_proxy_rules_no_local_endpoints_total{ip_family="IPv6",traffic_policy="external"} 1`)
	t.shows(scrape(dc.Balancer, "/metrics"),
		"fairlead_allocator_leader 1", "TYPE fairlead_nodes_reporting ", "fairlead_service_announcing_nodes{",
		`fairlead_pool_addresses_free{ip_family="IPv4",pool="metered"} 4`)

	t.annotateNode(node, "fairlead.io/drain", "true")
	t.shows(scrape(node.Host, "/metrics"), "fairlead_drain_connections")

	agent, _ := scrape(node.Host, "/metrics")()
	agent += t.metricsOfALayer2Speaker(dc.Nodes[1], far)
	allocator, _ := scrape(dc.Balancer, "/metrics")()
	name := regexp.MustCompile(`\b(fairlead|kubeproxy)_\w+`)
	files := []string{
		"manifests/monitoring/rules.yaml", "manifests/monitoring/fairlead.json",
		"docs/reference/metrics.md", "docs/monitoring.md", "docs/alerts.md",
	}
	for _, file := range files {
		for _, metric := range name.FindAllString(t.read(file), -1) {
			if !regexp.MustCompile(`(?m)^` + metric + `(_count)?[{ ]`).MatchString(agent + allocator) {
				t.Errorf("%s names %s, which is not exported", file, metric)
			}
		}
	}
	typeLine := regexp.MustCompile(`# TYPE ((fairlead|kubeproxy)_\w+)`)
	for _, match := range typeLine.FindAllStringSubmatch(agent+allocator, -1) {
		if !strings.Contains(t.read("docs/reference/metrics.md"), "`"+match[1]+"`") {
			t.Errorf("docs/reference/metrics.md lacks %s", match[1])
		}
	}
}

// metricsOfALayer2Speaker has the series that an agent exports only with layer 2 VIPs, or beside another proxy.
func (t test) metricsOfALayer2Speaker(node *lab.Node, pod *lab.Pod) (metrics string) {
	t.Helper()
	t.advertiseLayer2("metered", "{interfaces: [eth0]}")
	t.balance(newLayer2Service("metered", cluster), t.VIP(), pod.Ready())
	t.stopAgent(node)
	t.setKey(node, agentKey)
	t.startBeside(node, "--proxy=false", "--agent-key-file", keyFile(node))
	at := netip.AddrPortFrom(netip.MustParseAddr("127.0.0.1"), speakerMetricsPort)
	t.shows(func() (string, error) {
		response, err := node.Get(at, "/metrics")
		metrics = response.Body
		return metrics, err
	}, `fairlead_layer2_vips{link="eth0"} 2`, `fairlead_layer2_vips_owned{link="eth0"} 0`,
		"fairlead_other_proxy_healthy 0")
	return metrics
}
