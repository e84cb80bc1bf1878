package e2e

import (
	"fmt"
	"net/netip"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/client-go/tools/clientcmd"
	clientcmdapi "k8s.io/client-go/tools/clientcmd/api"

	"github.com/fairlead-lb/fairlead/e2e/lab"
	"github.com/fairlead-lb/fairlead/e2e/lab/manual"
)

// laptop is a host that reaches the API server and the VIPs, but no node. Its user has only fairlead-viewer.
type laptop struct {
	test
	kubeconfig string
}

func (t test) newLaptop() laptop {
	t.Helper()
	t.alter(dc.Router.Host, fmt.Sprintf(`nft 'table ip laptop { chain forward { type filter hook forward priority 0;
		ip saddr %s ip daddr 10.0.1.0/24 drop; }; }'`, dc.Client.V4), "nft delete table ip laptop")
	t.install()
	t.apply(`{apiVersion: rbac.authorization.k8s.io/v1, kind: ClusterRoleBinding, metadata: {name: on-call},
		roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: fairlead-viewer},
		subjects: [{apiGroup: rbac.authorization.k8s.io, kind: User, name: on-call}]}`)

	config, err := clientcmd.LoadFromFile(dc.Cluster.Kubeconfig)
	t.Must(err)
	context := config.Contexts[config.CurrentContext]
	config.AuthInfos[context.AuthInfo].Impersonate = "on-call"
	config.Contexts = map[string]*clientcmdapi.Context{"lab": context}
	config.CurrentContext = "lab"
	l := laptop{test: t, kubeconfig: filepath.Join(filepath.Dir(dc.Cluster.Kubeconfig), "on-call")}
	t.Must(clientcmd.WriteToFile(*config, l.kubeconfig))
	t.Defer(func() error { return os.Remove(l.kubeconfig) })
	return l
}

// fairlead names no cluster in a flag, so the program has to find that it is on no node.
func (l laptop) fairlead(line string) func() (string, error) {
	return func() (string, error) {
		args := slices.Concat([]string{"KUBECONFIG=" + l.kubeconfig, lab.Binary()}, strings.Fields(line))
		return dc.Client.Run("env", args...)
	}
}

var reportedVersion = regexp.MustCompile(`(?m)^(Versions: +)\S+`)

// sample waits until a command shows the texts, and then compares its output with the manual.
func (l laptop) sample(name string, command func() (string, error), texts ...string) {
	l.Helper()
	var output string
	l.shows(func() (_ string, err error) {
		output, err = command()
		return output, err
	}, texts...)
	output = reportedVersion.ReplaceAllString(output, "${1}v1.0.0")
	manual.Root("..").Sample(l.T, "docs/troubleshooting.md", name, output, *update)
}

func TestCommandsNameTheCauseFromALaptop(tt *testing.T) {
	t := newTest(tt)
	t.hideSecondRack()
	l := t.newLaptop()
	for _, node := range dc.Nodes {
		t.startAgent(node, []string{"--cluster-asn", strconv.Itoa(lab.NodeASN)})
	}
	service := dc.NewService(corev1.ServiceTypeLoadBalancer, lab.TCP)
	service.Name = "web"
	service.Spec.IPFamilyPolicy = nil
	service.Spec.ClusterIP = "10.96.0.10"
	service.Spec.ExternalTrafficPolicy = local
	service.Spec.HealthCheckNodePort = 30042
	near, far := t.twoPods()
	t.Service(service, near.Ready(), far.Ready())
	t.shows(l.fairlead("explain svc/web"), "address BROKEN NoAllocator")
	t.pool("public", "addresses: [203.0.113.10-203.0.113.19]")
	t.allocator()
	t.awaitAgents()
	vip := netip.MustParseAddrPort("203.0.113.10:80")
	t.shows(l.fairlead("explain "+vip.String()), "announcement BROKEN NoPeer", "session not reached")

	t.Log("The BGPPeer has a wrong AS number.")
	const peer = "{apiVersion: fairlead.io/v1alpha1, kind: BGPPeer, metadata: {name: tor}, " +
		"spec: {address: 10.0.1.1, asn: %d}}"
	t.apply(fmt.Sprintf(peer, 65001))
	const cause = "the router has another AS number"
	l.sample("peers", l.fairlead("peers"),
		"node1 tor 10.0.1.1 "+cause, "node2 tor 10.0.1.1 "+cause, "node3 tor 10.0.1.1 "+cause)
	l.sample("explain-broken", l.fairlead("explain svc/web"), "announcement ok", "session BROKEN SessionsDown", cause)
	l.sample("status", failing(l.fairlead("status")), "2 faults", "1 used", cause)
	l.sample("check-fails", failing(l.fairlead("check svc/web --timeout 500ms")), "FAILS", cause, "! ok ")
	t.routedIn(vip.Addr())

	t.Log("It is mended.")
	_, err := dc.Cluster.Apply(t.Context(), fmt.Sprintf(peer, lab.RouterASN))
	t.Must(err)
	l.sample("explain-ok", l.fairlead("explain svc/web"), "on 2 sessions", "No step is broken")
	t.routedIn(vip.Addr(), near.Node, far.Node)
	l.sample("routes", l.fairlead("routes"), "203.0.113.10 default/web 2 10.0.1.1")
	t.shows(l.fairlead("status -o wide"), "nothing is wrong", "3 of 3 up")
	t.shows(l.fairlead("check svc/web --timeout 500ms"), "passes", "not probed")
	t.shows(l.fairlead("__complete explain svc/w"), "svc/web")
	t.shows(failing(l.fairlead("drain node1")), "you need the right to patch Nodes")

	t.Log("Beside the nodes, the health ports count. An agent's account may read no report.")
	check := func(flags ...string) func() (string, error) {
		args := append([]string{"check", "web", "--kubeconfig", dc.Cluster.Kubeconfig}, flags...)
		return func() (string, error) { return dc.Balancer.Run(lab.Binary(), args...) }
	}
	l.sample("check-passes", check(), "passes", "503 503 ok")
	t.shows(check("--as", "system:serviceaccount:fairlead-system:fairlead"), "passes", "you may not list nodereports")

	t.Log("On a node the agent answers, unless a flag asks for the cluster, and a dead one is an error.")
	node := dc.Nodes[0]
	t.shows(fairlead(node, "peers"), "Node node1 has 1 BGP session", "10.0.1.1 65000 established")
	l.sample("explain-on-node", edited(fairlead(node, "explain", "svc/web"), loadBalancerPart), "on node node1")
	t.reaches(dc.Client, lab.TCP, vip, near, far) // only now, since that sample counts connections
	t.shows(fairlead(node, "routes", "--kubeconfig", l.kubeconfig), "Cluster lab:")
	t.stopAgent(node)
	t.shows(failing(func() (string, error) {
		return node.Run("env", "KUBECONFIG="+l.kubeconfig, lab.Binary(), "status")
	}), "no agent answers at")
	t.Must(node.SetSysctl("net.ipv4.vs.conntrack", "0"))
	t.Defer(func() error { return node.SetSysctl("net.ipv4.vs.conntrack", "1") })
	l.sample("doctor", edited(fairlead(node, "doctor"), steadyFindings), "sysctls WARN")
}

func edited(command func() (string, error), edit func(string) string) func() (string, error) {
	return func() (string, error) {
		output, err := command()
		return edit(output), err
	}
}

var (
	podColumn     = regexp.MustCompile(`(10\.244\.\d)\.\d+:8080 +`)
	podTitle      = regexp.MustCompile(`ENDPOINT +NODE`)
	steadyFinding = regexp.MustCompile(`(?m)^(CHECK|privileges|sysctls|nft|firewall|state|other BGP speaker)  .*\n`)
)

// loadBalancerPart leaves out the other frontends of an explanation, and gives the pods fixed addresses.
func loadBalancerPart(output string) string {
	output = podColumn.ReplaceAllString(output, "$1.2:8080  ")
	output = podTitle.ReplaceAllString(output, "ENDPOINT         NODE")
	paragraphs := slices.DeleteFunc(strings.Split(output, "\n\n"), func(text string) bool {
		return strings.Contains(text, "(ClusterIP,") || strings.Contains(text, "(NodePort,")
	})
	return strings.Join(paragraphs, "\n\n")
}

// steadyFindings keeps those that do not depend on the machine's kernel.
func steadyFindings(output string) string {
	return strings.Join(steadyFinding.FindAllString(output, -1), "")
}
