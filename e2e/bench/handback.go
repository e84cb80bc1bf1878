package main

import (
	"errors"
	"fmt"
	"net/netip"
	"os"
	"path/filepath"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/fairlead-lb/fairlead/e2e/lab"
)

const (
	// crowdTimeout is long, since one emulated CPU is the clients, the router, the nodes and the pods.
	crowdTimeout = 5 * time.Minute
	downloadSize = 4 << 20
)

// measureHandBack measures what a moved connection feels, and what the others pay.
func (b *bench) measureHandBack() error {
	keyFile := filepath.Join(os.TempDir(), "agent.key")
	if err := os.WriteFile(keyFile, []byte("the key of the benchmark's agents"), 0o600); err != nil {
		return err
	}
	h := &handBackBench{bench: b, keyFile: keyFile, agents: map[*lab.Node]*lab.Agent{}}
	if err := h.measureMoves(); err != nil {
		return err
	}
	if err := h.measureFlood(); err != nil {
		return err
	}
	return h.measureOverhead()
}

type handBackBench struct {
	*bench
	keyFile string
	agents  map[*lab.Node]*lab.Agent
	// withdrawn is the Service whose withdrawals are timed.
	withdrawn *localService
}

type localService struct {
	service *corev1.Service
	at      netip.AddrPort
	pods    []*lab.Pod
}

// restart gives a node a new agent and a clean kernel, so that no chain of an earlier one is left.
func (h *handBackBench) restart(node *lab.Node, handBack bool) error {
	if old := h.agents[node]; old != nil {
		if err := old.Kill(); err != nil {
			return err
		}
		if _, err := node.Fairlead("cleanup"); err != nil {
			return err
		}
	}
	agent, err := node.StartAgent(
		append(h.Router.PeerFlags(), "--agent-key-file", h.keyFile, fmt.Sprint("--hand-back=", handBack))...)
	if err != nil {
		return err
	}
	h.agents[node] = agent
	return agent.WaitReady()
}

// serve returns a new Local Service with these pods, which the router sends to the first one's node.
func (h *handBackBench) serve(pods ...*lab.Pod) (*localService, error) {
	service, _ := h.newProbe(corev1.ServiceTypeLoadBalancer, lab.TCP)
	service.Spec.ExternalTrafficPolicy = corev1.ServiceExternalTrafficPolicyLocal
	var endpoints []lab.Endpoint
	for _, pod := range pods {
		endpoints = append(endpoints, pod.Ready())
	}
	vip, err := h.NewVIP()
	if err != nil {
		return nil, err
	}
	at := vip.AddrPort(lab.IPv4, lab.ServicePort)
	err = errors.Join(
		h.Cluster.CreateService(h.ctx, service),
		h.Cluster.SetEndpoints(h.ctx, service, endpoints...),
		h.Cluster.SetIngress(h.ctx, service, vip.V4))
	for _, pod := range slices.Backward(pods) {
		err = errors.Join(err, h.steer(at, pod.Node), lab.Eventually(time.Minute, h.Client.Connects(at)))
	}
	return &localService{service: service, at: at, pods: pods}, err
}

func (h *handBackBench) steer(at netip.AddrPort, node *lab.Node) error {
	return h.Router.AddRoute(lab.Single(at.Addr()), node.V4)
}

// moveResult is what became of connections that were moved together, in each run.
type moveResult struct {
	broken, slowest, stayingSlowest sample
	retransmissions                 sample // of each connection
}

func (h *handBackBench) measureMoves() error {
	table("Moved at once", "Hand-back", "Broken", "Retransmissions of a connection: median, most",
		"Slowest answer", "The same, not moved")
	for _, handBack := range []bool{true, false} {
		for _, node := range h.Nodes {
			if err := h.restart(node, handBack); err != nil {
				return err
			}
		}
		for _, c := range []struct{ count, runs int }{{1, 50}, {30, 10}, {*crowd, *repeats}} {
			progress("moving %d connections, with hand-back %t", c.count, handBack)
			r, err := h.moveInRuns(c.count, c.runs)
			if err != nil {
				return err
			}
			whole := func(value float64) string { return fmt.Sprintf("%.0f", value) }
			row(fmt.Sprint(c.count), fmt.Sprint(handBack), r.broken.overRuns(whole),
				whole(r.retransmissions.median())+", "+whole(slices.Max(r.retransmissions)),
				r.slowest.overRuns(seconds), r.stayingSlowest.overRuns(seconds))
		}
	}
	return nil
}

func (h *handBackBench) moveInRuns(count, runs int) (r moveResult, err error) {
	var at netip.AddrPort
	for run := range runs {
		// IPVS would take a port that comes round again, so soon after a broken connection, for that one.
		if run == 0 || count == *crowd {
			at, err = h.serveOnNewPods()
			if err != nil {
				return r, err
			}
		}
		if err := h.move(at, count, &r); err != nil {
			return r, err
		}
	}
	return r, nil
}

func (h *handBackBench) serveOnNewPods() (netip.AddrPort, error) {
	first, err := h.Nodes[0].NewPod(h.Name("pod"))
	if err != nil {
		return netip.AddrPort{}, err
	}
	second, err := h.Nodes[2].NewPod(h.Name("pod"))
	if err != nil {
		return netip.AddrPort{}, err
	}
	served, err := h.serve(first, second)
	if err != nil {
		return netip.AddrPort{}, err
	}
	return served.at, nil
}

// move opens connections through node1, has the router send them to node3, and makes a request on each at once.
func (h *handBackBench) move(at netip.AddrPort, count int, r *moveResult) (err error) {
	if err := h.steer(at, h.Nodes[0]); err != nil {
		return err
	}
	held, err := h.Client.HoldWithin(crowdTimeout, count, at)
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, held.Reset()) }()
	if broken := held.Broken(); len(broken) > 0 {
		return fmt.Errorf("before the move: %w", broken[0])
	}
	r.stayingSlowest.add(held.Slowest().Seconds())
	before, err := held.Retransmissions()
	if err != nil {
		return err
	}

	if err := h.steer(at, h.Nodes[2]); err != nil {
		return err
	}
	r.broken.add(float64(len(held.Broken())))
	r.slowest.add(held.Slowest().Seconds())
	after, err := held.Retransmissions()
	for i := range after {
		r.retransmissions.add(float64(after[i] - before[i]))
	}
	return err
}

// measureOverhead compares node1 and node3 in short turns, since the machine's speed drifts.
// Each has hand-back in turn. Then neither has, which shows the noise.
func (h *handBackBench) measureOverhead() error {
	left, right := h.Nodes[0], h.Nodes[2]
	var with, noise overhead
	for run := range 2 * *repeats {
		progress("comparing two nodes, run %d", run+1)
		left, right = right, left
		if err := h.compare(left, right, true, &with); err != nil {
			return err
		}
		if err := h.compare(left, right, false, &noise); err != nil {
			return err
		}
	}
	ratio := func(value float64) string { return fmt.Sprintf("%.3f", value) }
	table("With no strays, as a multiple of `--hand-back=false`", "Connection rate", "Throughput")
	row("Hand-back", with.rate.overRuns(ratio), with.throughput.overRuns(ratio))
	row("`--hand-back=false` itself", noise.rate.overRuns(ratio), noise.throughput.overRuns(ratio))
	return nil
}

// overhead has one median ratio for each run.
type overhead struct{ rate, throughput sample }

func (h *handBackBench) compare(subject, control *lab.Node, handBack bool, into *overhead) error {
	const turns = 40
	var targets []netip.AddrPort
	for _, node := range []*lab.Node{subject, control} {
		if err := h.restart(node, handBack && node == subject); err != nil {
			return err
		}
		pod, err := node.NewPod(h.Name("pod"))
		if err != nil {
			return err
		}
		served, err := h.serve(pod)
		if err != nil {
			return err
		}
		targets = append(targets, served.at)
	}

	var rate, throughput sample
	for turn := range turns {
		var connecting, downloading [2]time.Duration
		for _, side := range []int{turn % 2, 1 - turn%2} {
			var err error
			connecting[side], downloading[side], err = h.timeTraffic(targets[side])
			if err != nil {
				return err
			}
		}
		rate.add(connecting[1].Seconds() / connecting[0].Seconds())
		throughput.add(downloading[1].Seconds() / downloading[0].Seconds())
	}
	into.rate.add(rate.median())
	into.throughput.add(throughput.median())
	return nil
}

func (h *handBackBench) timeTraffic(at netip.AddrPort) (connecting, downloading time.Duration, err error) {
	const each = 50
	var made connections
	for range each {
		if err := made.time(h.Client, at); err != nil {
			return 0, 0, err
		}
	}
	conn, err := h.Client.Open(lab.TCP, at)
	if err != nil {
		return 0, 0, err
	}
	begun := time.Now()
	_, err = conn.Download(downloadSize)
	return made.whole, time.Since(begun), errors.Join(err, conn.Reset())
}
