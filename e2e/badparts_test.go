package e2e

import (
	"context"
	"encoding/binary"
	"errors"
	"io"
	"log"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	discoveryv1 "k8s.io/api/discovery/v1"
	"k8s.io/client-go/rest"

	"github.com/fairlead-lb/fairlead/e2e/lab"
)

// laxAPIServer returns the URL of a relay that rewrites what watches carry, so that an agent gets
// what this API server would refuse to store. A replacement must keep the length.
func (t test) laxAPIServer(spoil *strings.Replacer) string {
	t.Helper()
	target, urlErr := url.Parse(dc.Cluster.Config.Host)
	transport, transportErr := rest.TransportFor(dc.Cluster.Config)
	listener, err := dc.Balancer.Listen(lab.TCP, dc.Balancer.AddrPort(lab.IPv4, 0))
	t.Must(errors.Join(urlErr, transportErr, err))
	relay := httputil.NewSingleHostReverseProxy(target)
	relay.Transport, relay.ErrorLog = transport, log.New(io.Discard, "", 0) // it would log the end of each watch
	relay.ModifyResponse = func(response *http.Response) error {
		if strings.HasSuffix(response.Header.Get("Content-Type"), "protobuf;stream=watch") {
			response.Body = rewriteFrames(response.Body, spoil)
		}
		return nil
	}
	server := &httptest.Server{Listener: listener, Config: &http.Server{Handler: relay}}
	server.Start()
	t.Cleanup(server.Close)
	return server.URL
}

func rewriteFrames(body io.ReadCloser, spoil *strings.Replacer) io.ReadCloser {
	r, w := io.Pipe()
	go func() {
		var err error
		for err == nil {
			var size uint32
			var frame strings.Builder
			err = binary.Read(body, binary.BigEndian, &size)
			if err == nil {
				_, err = io.CopyN(&frame, body, int64(size))
			}
			if err == nil {
				_, err = w.Write(append(binary.BigEndian.AppendUint32(nil, size), spoil.Replace(frame.String())...))
			}
		}
		w.CloseWithError(errors.Join(err, body.Close()))
	}()
	return r
}

func TestWrongFamilyAndBadCIDRAreSkipped(tt *testing.T) {
	const (
		goodAddr, badAddr   = "10.244.99.77", "fd00:244::77"
		goodRange, badRange = "10.0.100.0/24", "10.0.100.0/99" // the balancer's network
	)
	t := begin(tt)
	node := dc.Nodes[0]
	master := t.laxAPIServer(strings.NewReplacer(goodAddr, badAddr, goodRange, badRange))
	t.startAgent(node, append(dc.Router.PeerFlags(), "--master", master))
	t.Cleanup(func() { t.stopAgent(node) })
	t.awaitAgents()

	pod, service := t.Pod(node), newLoadBalancer(cluster)
	service.Spec.LoadBalancerSourceRanges = []string{goodRange, lab.Single(dc.Client.V4).String(), "::/0"}
	lb := t.steered(service)
	slice := lab.NewSlice(service, lab.IPv4, pod.Ready())
	slice.Endpoints = append(slice.Endpoints, endpointAt(goodAddr))
	t.Must(dc.Cluster.WriteSlice(t.Context(), slice))
	t.settle()

	for range 4 { // round robin would come to the other endpoint
		t.reaches(dc.Client, lab.TCP, lb.front(lab.IPv4), pod)
	}
	t.fails(dc.Balancer, lab.TCP, lb.front(lab.IPv4), lab.ErrTimeout)
	for reason, text := range map[string]string{"InvalidEndpointSlice": badAddr, "InvalidService": badRange} {
		if count := t.event(lb, reason, `"`+text+`" is skipped`); count != 1 {
			t.Errorf("%s gave %d Events", text, count)
		}
	}

	t.update(service, func(s *corev1.Service) { s.Spec.LoadBalancerSourceRanges = []string{goodRange} })
	t.fails(dc.Client, lab.TCP, lb.front(lab.IPv4), lab.ErrTimeout)
	t.fails(dc.Balancer, lab.TCP, lb.front(lab.IPv4), lab.ErrTimeout)
	t.reaches(node.Host, lab.TCP, lb.clusterIP(lab.IPv4), pod)

	t.update(service, func(s *corev1.Service) {
		s.Spec.LoadBalancerSourceRanges = []string{lab.Single(dc.Balancer.V4).String()}
	})
	t.reaches(dc.Balancer, lab.TCP, lb.front(lab.IPv4), pod)
}

func TestBadPartsAreSkippedWithOneEvent(tt *testing.T) {
	t := begin(tt)
	pod := t.Pod(dc.Nodes[0])
	lb := t.balance(newLoadBalancer(cluster), t.VIP(), pod.Ready())

	named := lab.NewSlice(lb.Service, lab.IPv4)
	named.Name, named.AddressType = lb.Name+"-names", discoveryv1.AddressTypeFQDN
	named.Endpoints = []discoveryv1.Endpoint{endpointAt("db.example.com")}
	other := t.Pod(dc.Nodes[0])
	portless := lab.NewSlice(lb.Service, lab.IPv4, other.Ready())
	portless.Name, portless.Ports[0].Port = lb.Name+"-portless", nil
	t.Must(errors.Join(dc.Cluster.WriteSlice(t.Context(), named), dc.Cluster.WriteSlice(t.Context(), portless)))
	t.settle()

	t.event(lb, "InvalidEndpointSlice", named.Name+": addressType")
	if count := t.event(lb, "InvalidEndpointSlice", portless.Name+": ports[0]"); count != 2 {
		t.Errorf("two bad slices gave %d Events from three nodes, want 2", count)
	}
	t.routed(lb.vip, dc.Nodes...)
	t.reaches(dc.Client, lab.TCP, lb.front(lab.IPv4), pod)
	t.reaches(dc.Client, lab.UDP, lb.front(lab.IPv4), pod, other) // only the TCP port has no number
}

func TestUnusablePartsOfAServiceFailClosed(tt *testing.T) {
	t := begin(tt)
	pod, external, service := t.Pod(dc.Nodes[0]), t.VIP(), newLoadBalancer(cluster)
	service.Annotations = map[string]string{"fairlead.io/scheduler": "fastest"}
	service.Spec.IPFamilyPolicy = new(corev1.IPFamilyPolicySingleStack)
	service.Spec.ExternalIPs = []string{external.V6.String(), external.V4.String()}
	service.Spec.LoadBalancerSourceRanges = []string{"::/0"}
	vip := t.VIP()
	t.Steer(vip, pod.Node)
	t.Steer(external, pod.Node)
	t.Must(dc.Cluster.CreateService(t.Context(), service))
	t.Defer(func() error { return dc.Cluster.DeleteService(context.Background(), service) })
	t.Must(dc.Cluster.SetIngress(t.Context(), service, vip.V4))
	t.settle()
	// There is no slice at all.
	t.fails(dc.Client, lab.TCP, external.AddrPort(lab.IPv4, lab.ServicePort), lab.ErrRefused)

	t.setEndpoints(service, pod.Ready())
	t.reaches(dc.Client, lab.TCP, external.AddrPort(lab.IPv4, lab.ServicePort), pod)
	t.fails(dc.Client, lab.TCP, vip.AddrPort(lab.IPv4, lab.ServicePort), lab.ErrTimeout)
	for _, text := range []string{"spec.externalIPs[0]", "no range is IPv4", `"fastest" is ignored`} {
		if count := t.event(service, "InvalidService", text); count != 1 {
			t.Errorf("one bad Service gave %d Events", count)
		}
	}
}

func TestUnloadableSchedulerFallsBack(tt *testing.T) {
	t := begin(tt)
	pod, service := t.Pod(dc.Nodes[0]), newLoadBalancer(local)
	// A guest refuses to load it; another machine may not.
	service.Annotations = map[string]string{"fairlead.io/scheduler": "twos"}
	lb := t.balance(service, t.VIP(), pod.Ready())
	t.routed(lb.vip, pod.Node)
	t.reaches(dc.Client, lab.TCP, lb.front(lab.IPv4), pod)
	server, err := pod.Node.VirtualServer(lab.TCP, lb.front(lab.IPv4))
	t.Must(err)
	t.Log("the scheduler is", server.SchedName)
	if server.SchedName != "twos" {
		t.event(lb, "SchedulerUnavailable", "ip_vs_twos, so it uses "+server.SchedName)
	}
}
