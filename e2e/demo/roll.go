package main

import (
	"context"
	"errors"
	"fmt"
	"net/netip"
	"syscall"

	corev1 "k8s.io/api/core/v1"

	"github.com/fairlead-lb/fairlead/e2e/lab"
)

const heldConnections = 300

func (s *story) rollWithHandBack(ctx context.Context) error {
	broken, err := s.roll(ctx, "chat")
	if err == nil && broken > 0 {
		return errors.New("connections broke")
	}
	return err
}

func (s *story) rollWithoutHandBack(ctx context.Context) error {
	for _, agent := range s.agents {
		if err := errors.Join(agent.Signal(syscall.SIGTERM), agent.Wait(patience)); err != nil {
			return err
		}
	}
	if err := s.runAgents("--hand-back=false"); err != nil {
		return err
	}
	broken, err := s.roll(ctx, "shop")
	if err == nil && broken == 0 {
		return errors.New("the control lost nothing")
	}
	return err
}

// roll replaces a Local Service's two pods, one at a time, under open connections. The old pods go on serving.
func (s *story) roll(ctx context.Context, name string) (broken int, err error) {
	var pods []*lab.Pod
	for i, node := range []int{0, 1, 2, 0} {
		pod, err := s.Nodes[node].NewPod(fmt.Sprint(name, "-", i+1))
		if err != nil {
			return 0, err
		}
		pods = append(pods, pod)
	}
	service := s.NewService(corev1.ServiceTypeLoadBalancer, lab.TCP)
	service.Name = name
	service.Spec.ExternalTrafficPolicy = corev1.ServiceExternalTrafficPolicyLocal
	if err := s.Cluster.CreateService(ctx, service); err != nil {
		return 0, err
	}
	vip, err := s.Cluster.WaitIngress(ctx, patience, service)
	if err != nil {
		return 0, err
	}
	publish := func(endpoints []lab.Endpoint, nodes ...string) error {
		return errors.Join(
			s.Cluster.SetEndpoints(ctx, service, endpoints...),
			s.Router.WaitRoutes(patience, vip.V4, nodes...),
			s.Router.WaitRoutes(patience, vip.V6, nodes...))
	}

	endpoints := []lab.Endpoint{pods[0].Ready(), pods[1].Ready()}
	if err := publish(endpoints, "node1", "node2"); err != nil {
		return 0, err
	}
	frontends := []netip.AddrPort{vip.AddrPort(lab.IPv4, lab.ServicePort), vip.AddrPort(lab.IPv6, lab.ServicePort)}
	held, err := s.Client.Hold(heldConnections, frontends...)
	if err != nil {
		return 0, err
	}

	for _, step := range []struct {
		event    string
		position int
		endpoint lab.Endpoint
		nodes    []string
	}{
		{"a new pod is Ready on node3", 2, pods[2].Ready(), []string{"node1", "node2", "node3"}},
		{"the old pod on node1 is terminating", 0, pods[0].Terminating(), []string{"node2", "node3"}},
		{"a new pod is Ready on node1", 3, pods[3].Ready(), []string{"node1", "node2", "node3"}},
		{"the old pod on node2 is terminating", 1, pods[1].Terminating(), []string{"node1", "node3"}},
	} {
		if step.position == len(endpoints) {
			endpoints = append(endpoints, step.endpoint)
		}
		endpoints[step.position] = step.endpoint
		if err := publish(endpoints, step.nodes...); err != nil {
			return 0, err
		}
		broken = len(held.Broken())
		show("%-36s %3d of %d connections broken", step.event, broken, heldConnections)
	}
	return broken, held.Close()
}
