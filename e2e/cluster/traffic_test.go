package cluster

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/netip"
	"sync/atomic"
	"time"

	"github.com/fairlead-lb/fairlead/e2e/lab"
	"github.com/fairlead-lb/fairlead/e2e/lab/cluster"
)

const (
	// requestTimeout leaves time for a busy emulated node. A reset or a refusal fails at once.
	requestTimeout = 20 * time.Second
	requestPause   = 200 * time.Millisecond
)

// deployWeb puts a web server on each node, behind the Services "cluster" and "local".
// Like a well-made application, it goes on serving for a while after SIGTERM.
func (o operator) deployWeb() {
	o.Helper()
	o.must(o.cluster.Apply(o.Context(), fmt.Sprintf(`
apiVersion: apps/v1
kind: DaemonSet
metadata: {name: app}
spec:
  selector: {matchLabels: {app: app}}
  updateStrategy: {rollingUpdate: {maxSurge: 100%%, maxUnavailable: 0}}
  template:
    metadata: {labels: {app: app}}
    spec:
      containers:
        - name: web
          image: %s
          args: [-linger=5s]
          readinessProbe: {httpGet: {port: 80}, periodSeconds: 3, timeoutSeconds: 20}
---
apiVersion: v1
kind: Service
metadata: {name: cluster}
spec: {type: LoadBalancer, selector: {app: app}, ports: [{port: 80}]}
---
apiVersion: v1
kind: Service
metadata: {name: local}
spec: {type: LoadBalancer, externalTrafficPolicy: Local, selector: {app: app}, ports: [{port: 80}]}
`, cluster.WebImage)))
	o.shell("kubectl rollout status daemonset/app --timeout=5m")
}

// nodePorts returns the NodePorts of both of deployWeb's Services on each of the nodes.
func (o operator) nodePorts(nodes ...*cluster.Node) []netip.AddrPort {
	var addresses []netip.AddrPort
	for _, name := range []string{"cluster", "local"} {
		port := uint16(o.service(name).Spec.Ports[0].NodePort)
		for _, node := range nodes {
			addresses = append(addresses, netip.AddrPortFrom(node.Addrs.V4, port))
		}
	}
	return addresses
}

func get(client *http.Client, address netip.AddrPort) error { return getPath(client, address, "/") }

func getPath(client *http.Client, address netip.AddrPort, path string) error {
	response, err := client.Get("http://" + address.String() + path)
	if err != nil {
		return err
	}
	_, err = io.Copy(io.Discard, response.Body)
	if response.StatusCode != http.StatusOK {
		err = fmt.Errorf("%s: %s", address, response.Status)
	}
	return errors.Join(err, response.Body.Close())
}

// dialer binds its port before it connects. The tests run on the router, and since Linux 6.16 an unbound socket
// starts on a random next hop, which it leaves for the hashed one when any route changes. A bound port is also the
// connection's alone: see "One client port, two VIPs, one pod" in docs/limits.md.
var dialer = net.Dialer{LocalAddr: &net.TCPAddr{}}

// newConnections returns a client that connects for each request.
func newConnections() *http.Client {
	transport := &http.Transport{DialContext: dialer.DialContext, DisableKeepAlives: true}
	return &http.Client{Timeout: requestTimeout, Transport: transport}
}

// oneConnection returns a client that fails for good once its first connection has ended.
func oneConnection() *http.Client {
	var dialled atomic.Bool
	dial := func(ctx context.Context, network, address string) (net.Conn, error) {
		if dialled.Swap(true) {
			return nil, errors.New("the open connection was cut")
		}
		return dialer.DialContext(ctx, network, address)
	}
	return &http.Client{Timeout: requestTimeout, Transport: &http.Transport{DialContext: dial}}
}

// load is streams of requests.
type load struct {
	operator
	streams []*lab.Stream
	// slow counts the requests that succeeded late, as one does whose first packets were dropped.
	slow *atomic.Int64
}

// startLoad waits until each address answers, and then keeps asking it with each kind of client.
func (o operator) startLoad(addresses []netip.AddrPort, clients ...func() *http.Client) load {
	o.Helper()
	l := load{operator: o, slow: new(atomic.Int64)}
	for _, address := range addresses {
		o.awaitEveryPodAt(address)
		for _, newClient := range clients {
			client := newClient()
			o.must(get(client, address))
			l.streams = append(l.streams, lab.StartStream(o.Context(), func() error { return l.ask(client, address) }))
		}
	}
	return l
}

// awaitEveryPodAt waits for enough answers in a row to go round the pods, of which a node has one. A proxy that is
// still starting may reach its own node's pod and no other.
func (o operator) awaitEveryPodAt(address netip.AddrPort) {
	o.Helper()
	o.eventually(func() error {
		for range 2 * len(o.cluster.Nodes) {
			if err := get(newConnections(), address); err != nil {
				return err
			}
		}
		return nil
	})
}

func (l load) ask(client *http.Client, address netip.AddrPort) error {
	time.Sleep(requestPause)
	began := time.Now()
	if err := get(client, address); err != nil {
		return fmt.Errorf("at %s: %w", began.Format(time.TimeOnly), err)
	}
	if time.Since(began) > time.Second {
		l.slow.Add(1)
	}
	return nil
}

// stop ends the load after a few more requests, and returns how many streams lost one.
func (l load) stop() (losers int) {
	l.Helper()
	var sent int
	for _, stream := range l.streams {
		l.must(stream.Await(cluster.Patience, 2))
		tally := stream.Stop()
		sent += tally.Sent
		if len(tally.Lost) > 0 {
			losers++
			l.Log(tally)
		}
	}
	l.Logf("%d of %d streams lost a request; %d of %d requests took over a second",
		losers, len(l.streams), l.slow.Load(), sent)
	return losers
}

func (l load) mustLoseNothing() {
	l.Helper()
	if l.stop() > 0 {
		l.Error("requests were lost")
	}
}

// mustLoseBy is the control of mustLoseNothing: both kinds of client notice a harm that is done to node1.
func (o operator) mustLoseBy(harm func()) {
	o.Helper()
	l := o.startLoad(o.nodePorts(o.cluster.Nodes[0])[:1], newConnections, oneConnection)
	harm()
	if l.stop() < len(l.streams) {
		o.Error("a stream of the control lost nothing, so the load cannot tell")
	}
}

func emptyingIPVSLoses(o operator) {
	o.mustLoseBy(func() {
		// The agent would repair it too soon.
		o.on(o.cluster.Nodes[0], "pkill -STOP --full '^fairlead run'; ipvsadm --clear")
	})
}
