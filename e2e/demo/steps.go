package main

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/fairlead-lb/fairlead/e2e/lab"
)

func show(format string, args ...any) {
	for line := range strings.Lines(fmt.Sprintf(format, args...)) {
		fmt.Println("   " + strings.TrimRight(line, " \n"))
	}
}

func (s *story) showRouter(command string) error {
	output, err := s.Router.Command(command)
	show("bird> %s\n%s", command, output)
	return err
}

func (s *story) startAgents(context.Context) error {
	if err := os.WriteFile(keyFile(), []byte(rand.Text()), 0o600); err != nil {
		return err
	}
	return errors.Join(s.runAgents("--agent-key-file", keyFile()), s.showRouter(`show protocols "node*"`))
}

func keyFile() string { return filepath.Join(os.TempDir(), "agent.key") }

// runAgents returns once every node has a session.
func (s *story) runAgents(flags ...string) error {
	flags = append(s.Router.PeerFlags(), flags...)
	s.agents = nil
	for _, node := range s.Nodes {
		agent, err := node.StartAgent(flags...)
		if err != nil {
			return err
		}
		s.agents = append(s.agents, agent)
	}
	show("$ fairlead run --kubeconfig ... %s", strings.Join(flags, " "))
	return lab.Eventually(patience, func() error {
		sessions, err := s.Router.Sessions()
		if slices.ContainsFunc(sessions, func(session lab.Session) bool { return !session.Established() }) {
			return fmt.Errorf("the sessions are %v", sessions)
		}
		return err
	})
}

const pool = `apiVersion: fairlead.io/v1alpha1
kind: AddressPool
metadata: {name: public}
spec: {addresses: [203.0.113.10-203.0.113.99, "2001:db8:f::10/124"]}`

func (s *story) startAllocator(ctx context.Context) error {
	if _, err := s.Cluster.Kubectl(ctx, "apply", "--server-side", manifests()); err != nil {
		return err
	}
	if _, err := s.StartAllocator(); err != nil {
		return err
	}
	show("$ kubectl apply %s\n$ kubectl apply -f - <<END\n%s\nEND", manifests(), pool)
	return lab.Eventually(patience, func() error { // until the CRD is served
		_, err := s.Cluster.Apply(ctx, pool)
		return err
	})
}

func (s *story) createService(ctx context.Context) (err error) {
	for i, node := range s.Nodes[:2] {
		pod, err := node.NewPod(fmt.Sprintf("web-%d", i+1))
		if err != nil {
			return err
		}
		s.pods = append(s.pods, pod)
		show("pod %s runs on %s at %s", pod.Name, node.Name, pod.V4)
	}
	s.service = s.NewService(corev1.ServiceTypeLoadBalancer, lab.TCP)
	s.service.Name, s.service.Spec.ExternalTrafficPolicy = "web", corev1.ServiceExternalTrafficPolicyLocal
	if err := s.Cluster.CreateService(ctx, s.service); err != nil {
		return err
	}
	s.vip, err = s.Cluster.WaitIngress(ctx, patience, s.service)
	if err != nil {
		return err
	}
	show("the allocator gave Service web %s and %s", s.vip.V4, s.vip.V6)
	if err := s.Cluster.SetEndpoints(ctx, s.service, s.pods[0].Ready(), s.pods[1].Ready()); err != nil {
		return err
	}
	return s.showRoutes("node1", "node2")
}

func (s *story) showRoutes(nodes ...string) error {
	for _, family := range lab.Families {
		vip := s.vip.Addr(family)
		err := errors.Join(
			s.Router.WaitRoutes(patience, vip, nodes...),
			s.showRouter("show route "+lab.Single(vip).String()),
		)
		if err != nil {
			return err
		}
	}
	return nil
}

// ask makes one request from outside, and counts who answered it.
func (s *story) ask(family lab.Family, tally map[string]int) error {
	reply, err := s.Client.Ask(lab.TCP, s.vip.AddrPort(family, lab.ServicePort))
	if err == nil && reply.Source.Addr() != s.Client.Addr(family) {
		err = fmt.Errorf("%s saw the client as %s", reply.Pod, reply.Source.Addr())
	}
	tally[reply.Pod]++
	return err
}

func (s *story) showSpread(family lab.Family, pods ...string) error {
	tally := map[string]int{}
	for range 40 {
		if err := s.ask(family, tally); err != nil {
			return err
		}
	}
	got := slices.Sorted(maps.Keys(tally))
	for _, pod := range got {
		show("%-20s %2d of 40 answered by %s, which saw %s",
			s.vip.AddrPort(family, lab.ServicePort), tally[pod], pod, s.Client.Addr(family))
	}
	if !slices.Equal(got, pods) {
		return fmt.Errorf("the requests reached %v, not %v", got, pods)
	}
	return nil
}

func (s *story) spread(context.Context) error {
	return errors.Join(s.showSpread(lab.IPv4, "web-1", "web-2"), s.showSpread(lab.IPv6, "web-1", "web-2"))
}

func (s *story) probe(context.Context) (err error) {
	nodePort := lab.NodePort(s.service, lab.TCP)
	healthPort := uint16(s.service.Spec.HealthCheckNodePort)
	s.haproxy, err = s.StartHAProxy(lab.IPv4, nodePort, healthPort)
	if err != nil {
		return err
	}
	return s.showHealth([]int{200, 200, 503}, "node1", "node2")
}

func (s *story) showHealth(statuses []int, up ...string) error {
	if err := s.haproxy.WaitUp(patience, up...); err != nil {
		return err
	}
	states, err := s.haproxy.States()
	if err != nil {
		return err
	}
	for i, node := range s.Nodes {
		at := node.AddrPort(lab.IPv4, uint16(s.service.Spec.HealthCheckNodePort))
		response, err := s.Balancer.Get(at, "/healthz")
		if err != nil {
			return err
		}
		state := "DOWN"
		if states[i].Up {
			state = "UP"
		}
		show("%s  http://%s/healthz  %d  local endpoints: %s  HAProxy: %s", node.Name, at, response.Status,
			response.Header.Get("X-Load-Balancing-Endpoint-Weight"), state)
		if response.Status != statuses[i] {
			return fmt.Errorf("%s says %d, not %d", node.Name, response.Status, statuses[i])
		}
	}
	return nil
}

func (s *story) terminate(ctx context.Context) error {
	if err := s.Cluster.SetEndpoints(ctx, s.service, s.pods[0].Terminating(), s.pods[1].Ready()); err != nil {
		return err
	}
	if err := s.askUntilWithdrawn(); err != nil {
		return err
	}
	return errors.Join(s.showRoutes("node2"), s.showSpread(lab.IPv4, "web-2"), s.showSpread(lab.IPv6, "web-2"),
		s.showHealth([]int{503, 200, 503}, "node2"))
}

// askUntilWithdrawn makes one request after another while the route goes.
func (s *story) askUntilWithdrawn() error {
	tally := map[string]int{}
	for deadline := time.Now().Add(patience); time.Now().Before(deadline); {
		if err := s.ask(lab.IPv4, tally); err != nil {
			return err
		}
		nodes, err := s.Router.KernelRoutes(s.vip.V4)
		if err != nil {
			return err
		}
		if slices.Equal(nodes, []string{"node2"}) {
			show("until the route went: %d answered by web-1, %d by web-2", tally["web-1"], tally["web-2"])
			return nil
		}
	}
	return errors.New("node1 did not withdraw")
}
