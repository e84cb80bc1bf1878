// Package e2e tests Fairlead with real packets, in the lab. This file tests the
// lab itself, and needs no agent.
package e2e

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"net"
	"net/http"
	"net/http/httptest"
	"net/netip"
	"os"
	"regexp"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"golang.org/x/sys/unix"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	coreclient "k8s.io/client-go/kubernetes/typed/core/v1"
	"k8s.io/client-go/rest"

	"github.com/fairlead-lb/fairlead/e2e/lab"
	"github.com/fairlead-lb/fairlead/e2e/lab/labtest"
)

// dc is the data centre that all tests share.
var dc *lab.Lab

var native = flag.Bool("native", false, "run on this machine's kernel even without IPVS, which most tests need")

func TestMain(m *testing.M) {
	options := []lab.Option{lab.WithPackages("ipvsadm", "busybox-static"), lab.KubeProxyPackages()}
	flag.Parse()
	if *native {
		options = append(options, lab.WithoutIPVS())
	}
	if selected("TestListenerHoldsBackOnlyASessionThatWasNotOurs") || selected("TestPeerEditLeavesARouteAtAllTimes") {
		options = append(options, lab.WithRelease())
	}
	if selected("TestLongMetalLBGuide") {
		options = append(options, lab.WithMetalLB(), lab.WithHelm())
	}
	if selected("TestLongMigrationFromTheOthers") {
		options = append(options, lab.WithKubeRouter())
	}
	if selected("TestUpgradeAndRollbackLoseAndWriteNothing") || selected("TestUpgradeOfTheAllocatorMovesNoAddress") ||
		selected("TestLongUpgradeMixesAgentsWithAndWithoutHandBack") {
		options = append(options, lab.WithRelease())
	}
	os.Exit(lab.Main(func(l *lab.Lab) int {
		dc = l
		return m.Run()
	}, options...))
}

// selected reports whether a test is going to run.
func selected(test string) bool {
	matches := func(name string) (given, matched bool) {
		pattern, _, _ := strings.Cut(flag.Lookup(name).Value.String(), "/")
		matched, _ = regexp.MatchString(pattern, test) // go test reports a bad pattern
		return pattern != "", matched
	}
	_, run := matches("test.run")
	skipGiven, skip := matches("test.skip")
	return run && (!skipGiven || !skip)
}

func TestLabCarriesTraffic(tt *testing.T) {
	t := labtest.New(tt, dc)
	var pods []*lab.Pod
	clients := []*lab.Host{dc.Client}
	for _, node := range dc.Nodes {
		first, second := t.Pod(node), t.Pod(node)
		pods = append(pods, first, t.HostPod(node))
		clients = append(clients, second.Host)
	}
	for _, client := range clients {
		for _, pod := range pods {
			eachFamilyAndProtocol(func(family lab.Family, protocol lab.Protocol) {
				reply, err := client.Ask(protocol, pod.AddrPort(family, lab.OtherPodPort))
				t.Must(err)
				if reply.Pod != pod.Name || reply.Source.Addr() != client.Addr(family) ||
					reply.Port != lab.OtherPodPort {
					t.Errorf("%s asked %s with %s and got %+v", client.Name, pod.Name, protocol, reply)
				}
			})
		}
	}
}

func TestLabTellsFailuresApart(tt *testing.T) {
	t := labtest.New(tt, dc)
	pod, vip := t.Pod(dc.Nodes[0]), t.VIP()
	conn, err := dc.Client.Open(lab.TCP, pod.AddrPort(lab.IPv4, lab.PodPort))
	t.Must(err)
	t.Defer(conn.Close)
	t.Must(pod.Stop())
	if _, err := conn.Ask(); !errors.Is(err, lab.ErrCut) {
		t.Errorf("an open connection to a stopped pod: %v", err)
	}
	eachFamilyAndProtocol(func(family lab.Family, protocol lab.Protocol) {
		if _, err := dc.Client.Ask(protocol, pod.AddrPort(family, lab.PodPort)); !errors.Is(err, lab.ErrRefused) {
			t.Errorf("%s %s to a stopped pod: %v", family, protocol, err)
		}
		_, err := dc.Client.Ask(protocol, vip.AddrPort(family, lab.PodPort), lab.Within(100*time.Millisecond))
		if !errors.Is(err, lab.ErrTimeout) {
			t.Errorf("%s %s to an unknown VIP: %v", family, protocol, err)
		}
	})
}

func TestLabDownloadsAndReusesPorts(tt *testing.T) {
	const port = 20000
	t := labtest.New(tt, dc)
	pod := t.Pod(dc.Nodes[1])
	eachFamilyAndProtocol(func(family lab.Family, protocol lab.Protocol) {
		sizes := []int64{0, 1 << 20}
		if protocol == lab.UDP {
			sizes = []int64{0, 0}
		}
		for _, size := range sizes {
			conn, err := dc.Client.Open(protocol, pod.AddrPort(family, lab.PodPort), lab.FromPort(port))
			t.Must(err)
			reply, err := conn.Download(size)
			t.Must(errors.Join(err, conn.Reset()))
			if reply.Source.Port() != port {
				t.Errorf("%s came from %s", protocol, reply.Source)
			}
		}
	})
}

func TestLabNodesHaveAPIAndIPVS(tt *testing.T) {
	t := labtest.New(tt, dc)
	for _, node := range dc.Nodes {
		config := rest.CopyConfig(dc.Cluster.Config)
		config.Dial = func(_ context.Context, _, address string) (net.Conn, error) {
			return node.Dial(lab.TCP, netip.MustParseAddrPort(address))
		}
		client, err := coreclient.NewForConfig(config)
		t.Must(err)
		object, err := client.Nodes().Get(t.Context(), node.Name, metav1.GetOptions{})
		t.Must(err)
		if len(object.Status.Addresses) != len(lab.Families) {
			t.Errorf("%s has addresses %v", node.Name, object.Status.Addresses)
		}
		_, err = node.IPVS()
		t.Must(err)
	}
}

func TestLabWritesServices(tt *testing.T) {
	t := labtest.New(tt, dc)
	pod, vip := t.Pod(dc.Nodes[0]), t.VIP()
	service := t.Service(dc.NewService(corev1.ServiceTypeLoadBalancer, lab.Protocols...), pod.Ready())
	t.Must(dc.Cluster.SetIngress(t.Context(), service, vip.V4, vip.V6))
	t.Must(dc.Cluster.SetEndpoints(t.Context(), service, pod.Terminating()))
	t.Must(dc.Cluster.UpdateService(t.Context(), service, func(s *corev1.Service) {
		s.Spec.ExternalTrafficPolicy = corev1.ServiceExternalTrafficPolicyLocal
	}))
	if !lab.ClusterIPs(service).V6.IsValid() || service.Spec.HealthCheckNodePort == 0 ||
		len(service.Status.LoadBalancer.Ingress) != 2 {
		t.Errorf("got %v", service)
	}
	_, err := dc.Cluster.Events(t.Context(), service)
	t.Must(err)
}

func TestLabRouterAnswers(tt *testing.T) {
	t := labtest.New(tt, dc)
	sessions, err := dc.Router.Sessions()
	t.Must(err)
	if len(sessions) != len(dc.Nodes) {
		t.Errorf("sessions: %v", sessions)
	}
	t.Must(dc.Router.WaitRoutes(labtest.Patience, t.VIP().V6))
}

func TestLabHAProxyFollowsHealth(tt *testing.T) {
	const healthPort = 20001
	t := labtest.New(tt, dc)
	var healthy atomic.Pointer[lab.Node]
	for _, node := range dc.Nodes {
		t.HostPod(node)
		listener, err := node.Listen(lab.TCP, netip.AddrPortFrom(netip.IPv6Unspecified(), healthPort))
		t.Must(err)
		server := &httptest.Server{Listener: listener, Config: &http.Server{
			Handler: http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
				if healthy.Load() != node {
					w.WriteHeader(http.StatusServiceUnavailable)
				}
			}),
		}}
		server.Start()
		t.Cleanup(server.Close)
	}
	for _, family := range lab.Families {
		proxy := t.HAProxy(family, lab.PodPort, healthPort)
		for _, node := range dc.Nodes {
			healthy.Store(node)
			t.Must(proxy.WaitUp(labtest.Patience, node.Name))
			response, err := dc.Client.Get(node.AddrPort(family, healthPort), "/")
			t.Must(err)
			reply, err := dc.Client.Ask(lab.TCP, proxy.Frontend)
			t.Must(err)
			if response.Status != http.StatusOK || !strings.HasPrefix(reply.Pod, node.Name) {
				t.Errorf("%s says %d, and %s answered", node.Name, response.Status, reply.Pod)
			}
		}
	}
}

func TestLabSandboxConfines(tt *testing.T) {
	const script = `grep CapEff /proc/self/status
		for file in /file /proc/sys/net/ipv4/ip_forward /host/net/ipv4/ip_forward /run/state/$NAME; do
			echo 1 2>/dev/null >$file && echo wrote $file
		done`
	t := labtest.New(tt, dc)
	process, err := dc.Nodes[0].StartIn(lab.Sandbox{
		Env: []string{"NAME=kept"},
		Mounts: []lab.Mount{
			{Source: "/run/state", Target: "/run/state"},
			{Source: "/proc/sys/net", Target: "/host/net"},
		},
		Capabilities: []int{unix.CAP_NET_ADMIN},
	}, "sh", "-c", script)
	t.Must(err)
	t.Must(process.Wait(labtest.Patience))
	want := fmt.Sprintf("CapEff:\t%016x\nwrote /host/net/ipv4/ip_forward\nwrote /run/state/kept\n",
		1<<unix.CAP_NET_ADMIN)
	if got := process.Log(); got != want {
		t.Errorf("got\n%s\nwant\n%s", got, want)
	}
	for i, node := range dc.Nodes {
		if _, err := node.Run("test", "-e", "/run/state/kept"); (err == nil) != (i == 0) {
			t.Errorf("looking for node1's file on %s: %v", node.Name, err)
		}
	}
}

func eachFamilyAndProtocol(do func(lab.Family, lab.Protocol)) {
	for _, family := range lab.Families {
		for _, protocol := range lab.Protocols {
			do(family, protocol)
		}
	}
}
