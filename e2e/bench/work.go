package main

import (
	"errors"
	"fmt"
	"time"

	corev1 "k8s.io/api/core/v1"
	discoveryv1 "k8s.io/api/discovery/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/fairlead-lb/fairlead/e2e/lab"
)

// passesDuring returns the passes that the agent logs from one quiet moment, over a change, to the next.
func passesDuring(agent *lab.Agent, change func() error) ([]line, error) {
	if err := awaitQuiet(agent); err != nil {
		return nil, err
	}
	before := len(lines(agent.Process, passMessage))
	if err := change(); err != nil {
		return nil, err
	}
	if err := awaitQuiet(agent); err != nil {
		return nil, err
	}
	return lines(agent.Process, passMessage)[before:], nil
}

// countWritesOfOneEndpoint counts the writes when one of a Service's 5,000 endpoints terminates.
func (b *bench) countWritesOfOneEndpoint(agent *lab.Agent) (int, error) {
	service, _ := b.newProbe(corev1.ServiceTypeClusterIP, lab.TCP)
	slice := func(i int) *discoveryv1.EndpointSlice {
		slice := lab.NewSlice(service, lab.IPv4)
		slice.Name, slice.Endpoints = fmt.Sprint(slice.Name, "-", i), imaginary(i*100, 100)
		return slice
	}
	if err := lab.Each(50, func(i int) error { return b.Cluster.WriteSlice(b.ctx, slice(i)) }); err != nil {
		return 0, err
	}
	if err := b.Cluster.CreateService(b.ctx, service); err != nil {
		return 0, err
	}
	changed := slice(7)
	changed.Endpoints[0].Conditions.Ready, changed.Endpoints[0].Conditions.Terminating = new(false), new(true)
	passes, err := passesDuring(agent, func() error { return b.Cluster.WriteSlice(b.ctx, changed) })
	if err != nil {
		return 0, err
	}
	writes := 0
	for _, pass := range passes {
		writes += pass.IPVSWrites + pass.RouteWrites
	}
	return writes, b.Cluster.DeleteService(b.ctx, service)
}

// countWork restarts the agent over the kernel that it left, and reads from its log how much it does.
// No agent runs afterwards.
func (b *bench) countWork(old *lab.Agent, r results) (err error) {
	if err := old.Kill(); err != nil {
		return err
	}
	progress("counting writes and passes")
	agent, err := b.start(fairlead, "--log-level=debug")
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, agent.Kill()) }()
	restart, err := awaitFirstPass(agent)
	if err != nil {
		return err
	}
	idle, err := passesDuring(agent, b.makeNoise)
	if err != nil {
		return err
	}
	writes, err := b.countWritesOfOneEndpoint(agent)
	if err != nil {
		return err
	}

	r.add(restartWrites, float64(restart.IPVSWrites+restart.RouteWrites))
	r.add(endpointWrites, float64(writes))
	r.add(noisePasses, float64(len(idle)))
	return b.timeOtherRepairs(agent, r)
}

func (b *bench) makeNoise() error {
	service := b.NewService(corev1.ServiceTypeClusterIP, lab.TCP)
	service.Spec.ClusterIP = corev1.ClusterIPNone
	if err := b.Cluster.CreateService(b.ctx, service); err != nil {
		return err
	}
	for i := range 50 {
		heartbeat := fmt.Appendf(nil, `{"status": {"conditions": [{"type": "Ready", "lastHeartbeatTime": %q}]}}`,
			time.Unix(int64(i), 0).UTC().Format(time.RFC3339))
		_, err := b.Cluster.Core.Nodes().Patch(b.ctx, b.node.Name, types.StrategicMergePatchType, heartbeat,
			metav1.PatchOptions{}, "status")
		if err != nil {
			return err
		}
		slice := lab.NewSlice(service, lab.IPv4)
		slice.Labels[corev1.IsHeadlessService], slice.Endpoints = "", imaginary(i, 1)
		if err := b.Cluster.WriteSlice(b.ctx, slice); err != nil {
			return err
		}
	}
	return b.Cluster.DeleteService(b.ctx, service)
}
