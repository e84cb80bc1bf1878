package e2e

import (
	"errors"
	"flag"
	"fmt"
	"net/http"
	"net/netip"
	"os/exec"
	"slices"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"

	"github.com/fairlead-lb/fairlead/e2e/compat"
	"github.com/fairlead-lb/fairlead/e2e/lab"
)

var printFacts = flag.Bool("print-facts", false, "print what a running agent shows and compare nothing, for recording")

// showcase is a node whose Services and peers make it show as much of its interface as it can.
type showcase struct {
	test
	node *lab.Node
	// Of these, local has source ranges, affinity and a health port, and an endpoint in each condition.
	local, remote, empty balanced
	// hashed has a Service for each scheduler that needs flags.
	hashed map[string]*corev1.Service

	kernel, http, json, metrics compat.Facts
}

func TestRunningAgentKeepsWhatIsReleased(tt *testing.T) {
	s := startShowcase(begin(tt))
	s.observeNftables()
	s.observeRoutes()
	s.observeIPVS()
	s.observeStateDirectory()
	s.observeHealth()
	s.observeMetrics()
	s.observeAdminSocket()
	s.observeReports()
	s.observeReportsOfFailure()

	topics := map[string]compat.Facts{"kernel": s.kernel, "http": s.http, "json": s.json, "metrics": s.metrics}
	for topic, facts := range topics {
		if *printFacts {
			for line := range strings.Lines(facts.String()) {
				fmt.Print(compat.RecordPrefix, topic, "\t", line)
			}
		} else if err := compat.Check(topic, facts); err != nil {
			tt.Error(err)
		}
	}
}

// wipe stops a node's agent and removes its state, so that all that the next one leaves is its own.
func (t test) wipe(node *lab.Node) {
	t.Helper()
	t.stopAgent(node)
	_, err := node.Fairlead("cleanup")
	t.Must(err)
}

// offer is balance at a new VIP, without the wait for the agents.
func (t test) offer(service *corev1.Service, endpoints ...lab.Endpoint) balanced {
	t.Helper()
	vip := t.VIP()
	t.Service(service, endpoints...)
	t.Must(dc.Cluster.SetIngress(t.Context(), service, vip.V4, vip.V6))
	return balanced{service, vip}
}

func startShowcase(t test) *showcase {
	s := &showcase{
		test: t, node: dc.Nodes[0], hashed: map[string]*corev1.Service{},
		kernel: compat.Facts{}, http: compat.Facts{}, json: compat.Facts{}, metrics: compat.Facts{},
	}
	t.hideSecondRack()
	t.allocator()
	t.pool("frozen", "addresses: [198.18.8.0/30, 2001:db8:8::/126], autoAssign: false")
	// Nothing listens on this port of the router, so the session has an error to show.
	t.apply(`{apiVersion: fairlead.io/v1alpha1, kind: BGPPeer, metadata: {name: frozen},
		spec: {address: "fd00:1::1", port: 1790, asn: 65000, bfd: {}}}`)
	t.wipe(s.node)
	s.createServices()

	t.startAgent(s.node, append(dc.Router.PeerFlags(), "--service-metrics", "--profiling-port=6060"))
	t.awaitAgents()
	t.routed(s.local.vip, dc.Nodes[0], dc.Nodes[2])
	t.health(s.local.healthPort(), http.StatusOK, http.StatusServiceUnavailable, http.StatusOK)
	t.health(s.remote.healthPort(), http.StatusServiceUnavailable)
	t.shows(s.adminBody("/status"), `"inSync":true`, `"established"`, `"lastError"`)
	return s
}

func (s *showcase) createServices() {
	near, far := s.twoPods()
	service := newLoadBalancer(local)
	service.Annotations = map[string]string{"fairlead.io/med": "not a number"}
	service.Spec.SessionAffinity = corev1.ServiceAffinityClientIP
	service.Spec.LoadBalancerSourceRanges = []string{"198.51.100.0/24", "2001:db8:c::/64"}
	service.Spec.ExternalIPs = []string{s.VIP().V4.String()}
	s.local = s.offer(service, near.Ready(), far.Ready(), s.Pod(s.node).Terminating(), s.Pod(s.node).NotReady())
	unmatched := lab.NewSlice(service, lab.IPv4, far.Ready())
	unmatched.Name += "-unmatched"
	unmatched.Ports = unmatched.Ports[:1]
	s.Must(dc.Cluster.WriteSlice(s.Context(), unmatched))

	remote := dc.NewService(corev1.ServiceTypeLoadBalancer, lab.TCP)
	remote.Spec.ExternalTrafficPolicy = local
	s.remote = s.offer(remote, far.Ready())
	s.empty = s.offer(dc.NewService(corev1.ServiceTypeLoadBalancer, lab.TCP))
	for _, scheduler := range []string{"mh", "sh"} {
		service := dc.NewService(corev1.ServiceTypeClusterIP, lab.TCP)
		service.Annotations = map[string]string{"fairlead.io/scheduler": scheduler}
		s.hashed[scheduler] = s.Service(service, near.Ready())
	}
}

func (s *showcase) adminBody(path string) func() (string, error) {
	return func() (string, error) {
		response, err := s.node.GetAdmin(path)
		return response.Body, err
	}
}

// addResponse records a route's status and headers.
func (s *showcase) addResponse(route string, response lab.Response) {
	s.Helper()
	s.http.Set(route+" status", response.Status)
	mediaType, _, _ := strings.Cut(response.Header.Get("Content-Type"), ";")
	s.http.Set(route+" media type", mediaType)
	for _, header := range []string{"X-Content-Type-Options", "X-Load-Balancing-Endpoint-Weight"} {
		if value := response.Header.Get(header); value != "" {
			s.http.Set(route+" header "+header, value)
		}
	}
}

func (s *showcase) get(to netip.AddrPort, path string) lab.Response {
	s.Helper()
	response, err := s.node.Get(to, path)
	s.Must(err)
	return response
}

func (s *showcase) observeHealth() {
	for _, path := range []string{"/healthz", "/livez", "/readyz"} {
		response := s.get(s.node.AddrPort(lab.IPv4, lab.HealthzPort), path)
		s.addResponse("port 10256 "+path, response)
		s.Must(s.json.AddJSON(path, response.Body))
	}
	for route, lb := range map[string]balanced{"health port": s.local, "health port with no pod here": s.remote} {
		response := s.get(s.node.AddrPort(lab.IPv4, lb.healthPort()), "/any/path")
		s.addResponse(route, response)
		s.Must(s.json.AddJSON(route, response.Body))
	}
}

func (s *showcase) observeMetrics() {
	exporter := netip.MustParseAddrPort("127.0.0.1:10249")
	s.shows(scrape(s.node.Host, "/metrics"), "fairlead_in_sync 1", "fairlead_service_bytes_total")
	response := s.get(exporter, "/metrics")
	s.addResponse("port 10249 /metrics", response)
	s.metrics.AddMetrics("agent", response.Body)

	response = s.get(exporter, "/proxyMode")
	s.addResponse("port 10249 /proxyMode", response)
	s.http.Set("port 10249 /proxyMode body", response.Body)
	s.addResponse("--profiling-port /debug/pprof/", s.get(netip.MustParseAddrPort("127.0.0.1:6060"), "/debug/pprof/"))

	s.shows(scrape(dc.Balancer, "/metrics"), `pool="frozen"`)
	response, err := dc.Balancer.Get(exporter, "/metrics")
	s.Must(err)
	s.addResponse("allocator /metrics", response)
	s.metrics.AddMetrics("allocator", response.Body)
}

func (s *showcase) observeAdminSocket() {
	routes := map[string]string{
		"/status":                     "/status",
		"/routes":                     "/routes",
		"/explain?target=NAME":        "/explain?target=default/" + s.local.Name,
		"/explain?target=ADDRESS":     "/explain?target=" + s.remote.vip.V4.String(),
		"/explain?target=ADDRESS:80":  "/explain?target=" + s.empty.front(lab.IPv4).String(),
		"/explain, no such Service":   "/explain?target=default/nothing",
		"/explain, a nonsense target": "/explain?target=a/b/c",
	}
	for route, path := range routes {
		response, err := s.node.GetAdmin(path)
		s.Must(err)
		s.addResponse("agent.sock "+route, response)
		// A command and its route give the same document.
		if response.Status == http.StatusOK {
			command, _, _ := strings.Cut(path[1:], "?")
			s.Must(s.json.AddJSON(command, response.Body))
		}
	}
}

// report runs a command, and records its JSON under name and its exit status under name and situation.
func (s *showcase) report(name, situation string, host *lab.Host, args ...string) {
	s.Helper()
	withoutLog := []string{"-c", `exec "$@" -o json 2>/dev/null`, "sh", lab.Binary()}
	output, err := host.Run("sh", slices.Concat(withoutLog, args)...)
	status := 0
	if exit, ok := errors.AsType[*exec.ExitError](err); ok {
		status = exit.ExitCode()
	} else {
		s.Must(err)
	}
	s.Must(s.json.AddJSON(name, output))
	s.json.Set(fmt.Sprintf("%s exit status, %s", name, situation), status)
}

func (s *showcase) check(situation string) {
	s.Helper()
	s.report("check", situation, dc.Balancer, "check", "--kubeconfig", dc.Cluster.Kubeconfig, "default/"+s.local.Name)
}

func (s *showcase) observeReports() {
	const situation = "all well"
	s.report("status", situation, s.node.Host, "status")
	s.report("routes", situation, s.node.Host, "routes")
	s.report("explain", situation, s.node.Host, "explain", "default/"+s.local.Name)
	s.report("doctor", situation, s.node.Host, "doctor")
	s.check(situation)
}

// observeReportsOfFailure brings out the fields that are empty while all is well.
func (s *showcase) observeReportsOfFailure() {
	// A NodePort cannot be programmed without its record. The next test starts another agent, with the records back.
	s.alter(s.node.Host, "cd /run/fairlead; mv servers aside; touch servers",
		"cd /run/fairlead; rm servers; mv aside servers")
	failed := s.Service(dc.NewService(corev1.ServiceTypeNodePort, lab.TCP), s.Pod(s.node).Ready())
	s.shows(s.adminBody("/status"), `"inSync":false`, `"service":"default/`+failed.Name+`"`)
	s.report("status", "a frontend fails", s.node.Host, "status")
	s.report("explain", "a frontend fails", s.node.Host, "explain", "default/"+failed.Name)

	s.stopAgent(s.node)
	s.check("an agent is stopped")
	s.Must(s.node.SetSysctl("net.ipv6.conf.all.forwarding", "0"))
	s.Defer(func() error { return s.node.SetSysctl("net.ipv6.conf.all.forwarding", "1") })
	s.report("doctor", "IPv6 is not forwarded", s.node.Host, "doctor")

	s.alter(s.node.Host, "nft 'table ip kube-proxy { chain services { }; }'", "nft delete table ip kube-proxy")
	s.alter(s.node.Host, "ipvsadm -A -t 198.18.0.1:80", "ipvsadm -D -t 198.18.0.1:80")
	dryRun := []string{"run", "--dry-run", "--kubeconfig", dc.Cluster.Kubeconfig, "--hostname-override", s.node.Name}
	s.report("dry run", "changes wait", s.node.Host, slices.Concat(dryRun, dc.Router.PeerFlags())...)
}
