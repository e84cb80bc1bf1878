package cluster

import (
	"errors"
	"net/netip"
	"regexp"
	"strings"
	"testing"

	"github.com/fairlead-lb/fairlead/e2e/lab/cluster"
	"github.com/fairlead-lb/fairlead/e2e/lab/manual"
)

const (
	monitoringPage = "docs/monitoring.md"

	installChart = `helm install fairlead manifests/chart --namespace fairlead-system --create-namespace --wait \
  --set image.repository=registry.example.com/fairlead,image.tag=v1 `
	upgradeChart = "helm upgrade fairlead manifests/chart --namespace fairlead-system --reset-then-reuse-values "
)

// TestLongMonitoring turns it on in a running cluster, with the real Operator's configuration and a real Prometheus.
func TestLongMonitoring(t *testing.T) {
	o := begin(t, cluster.Config{})
	nodes := len(o.cluster.Nodes)
	o.must(o.cluster.StartPrometheusOperator(t.Context()))
	o.shell(installChart + `--set 'apiServer=https://192.0.2.1:6443,podCIDRs={10.244.0.0/16}' \
  --set bgp.asn=64512,bgp.peers.tor.address=10.0.1.1,bgp.peers.tor.asn=65000 \
  --set 'pools.public.addresses={203.0.113.0/24}'`)
	o.shell(o.documented(monitoringPage, "Turn it on")[0])
	api := o.startOperatorsPrometheus(9090)
	step := func(name string, test func(monitor)) {
		o.step(name, func(o operator) { test(monitor{o, api}) })
	}

	step("the rollout scrapes no agent that it has not reached", func(m monitor) {
		m.awaitAgents()
		m.awaitTargets(2)
		m.awaitValue(`count(count by (pod) (count_over_time(up{job="fairlead"}[1h])))`, nodes)
	})
	step("the rules load", func(m monitor) { m.mustHaveLoaded("fairlead", "fairlead-allocator") })
	step("every query of the dashboard has data, and no alert is pending", func(m monitor) {
		m.deployWeb()
		traffic := m.startLoad([]netip.AddrPort{netip.AddrPortFrom(m.vip("cluster"), 80)}, newConnections)
		queries := m.dashboardQueries()
		m.awaitData(queries)
		traffic.stop()
		for name, want := range map[string]int{
			"Nodes: agents":                             nodes,
			"Nodes: in sync":                            nodes,
			"Nodes: reporting":                          nodes,
			"Nodes: drained":                            0,
			"LoadBalancer Services: in all":             2,
			"LoadBalancer Services: without an address": 0,
			"LoadBalancer Services: not announced":      0,
		} {
			m.awaitValue(queries[name], want)
		}
		m.awaitValue("sum("+queries["VIPs advertised: {{node}}"]+")", 2*nodes)
		m.awaitAlerts()
	})
	step("so it is without the Operator", scrapeWithoutTheOperator)
	step("a drained node raises no alert", func(m monitor) {
		m.shell("kubectl annotate node node1 fairlead.io/drain=true")
		m.awaitValue("sum(fairlead_node_drained)", 1)
		m.awaitValue("min(fairlead_service_announcing_nodes)", nodes-1)
		m.awaitAlerts()
	})
	step("a dead VIP raises an alert that names the reason", func(m monitor) {
		m.shell("kubectl create service loadbalancer empty --tcp=80")
		// Its Event is one of the allocator's standing problems too.
		summary := m.awaitAlerts("FairleadVIPNotAnnounced", "FairleadAllocatorProblems")[0]
		m.Log(summary)
		if !regexp.MustCompile(`default/empty \(\w*Endpoint\w*\)`).MatchString(summary) {
			m.Error("the summary lacks the Service or the reason")
		}
	})
	step("so do allocators that are gone", func(m monitor) {
		m.shell("kubectl -n fairlead-system scale deployment/fairlead-allocator --replicas=0")
		m.awaitAlerts("FairleadNoAllocator")
	})
}

func scrapeWithoutTheOperator(m monitor) {
	const heading = "Without the Operator"
	m.shell(m.documented(monitoringPage, heading)[1])
	m.api = m.startPrometheus(9091, cluster.PrometheusFiles{
		// The default is a minute.
		Config: "global: {scrape_interval: 10s, evaluation_interval: 5s}\n" +
			manual.Root(checkout).Blocks(m.T, monitoringPage, "## "+heading, "yaml")[0],
		Rules: map[string]string{"fairlead-rules.yaml": m.shell("cat fairlead-rules.yaml")},
	})
	m.awaitTargets(2)
	m.mustHaveLoaded("fairlead", "fairlead-allocator")
	m.awaitAlerts()
}

// TestLongMonitoringOfALayer2Speaker is as far from the default as an install gets.
func TestLongMonitoringOfALayer2Speaker(t *testing.T) {
	o := begin(t, cluster.Config{KubeProxy: cluster.NFTables})
	o.must(o.cluster.StartPrometheusOperator(t.Context()))
	o.shell(installChart + `--set 'proxy.enabled=false,pools.home.addresses={10.0.1.200-10.0.1.209}' \
  --set-json 'advertisements.home={"layer2": {}}' --set monitoring.enabled=true`)
	m := monitor{o, o.startOperatorsPrometheus(9090)}
	m.deployWeb()
	m.awaitTargets(2)
	m.awaitValue("sum(fairlead_service_announcing_nodes)", 2)
	m.awaitValue("sum(fairlead_routes_advertised)", 2)
	m.awaitAlerts()

	m.shell(upgradeChart + "--set allocator.enabled=false")
	m.eventually(func() error {
		files, err := m.cluster.OperatorsFiles(t.Context())
		for _, rules := range files.Rules {
			if strings.Contains(rules, "fairlead-allocator") {
				return errors.New("the Operator still has the allocator's rules")
			}
		}
		return err
	})
	m.api = m.startOperatorsPrometheus(9091)
	m.awaitTargets(0)
	m.mustHaveLoaded("fairlead")
	m.awaitAlerts()
}
