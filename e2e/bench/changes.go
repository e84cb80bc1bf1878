package main

import (
	"context"
	"errors"
	"fmt"
	"net/netip"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/fairlead-lb/fairlead/e2e/lab"
)

const probeTimeout = time.Second

// await polls as fast as it can at first. Later the pauses are a twentieth of the time so far, and so is the error.
func await(check func() error) error {
	for begun := time.Now(); ; time.Sleep(time.Since(begun) / 20) {
		if err := check(); err == nil || time.Since(begun) > patience {
			return err
		}
	}
}

func (b *bench) awaitPod(at netip.AddrPort, pod *lab.Pod) error {
	return awaitReply(func() (lab.Reply, error) { return b.client.Ask(lab.TCP, at, lab.Within(probeTimeout)) }, pod)
}

func awaitReply(ask func() (lab.Reply, error), pod *lab.Pod) error {
	return await(func() error {
		reply, err := ask()
		if err == nil && reply.Pod != pod.Name {
			err = fmt.Errorf("%s answers, not %s", reply.Pod, pod.Name)
		}
		return err
	})
}

func (b *bench) timeRemoteChanges(agent *lab.Agent, r *result) error {
	return b.timeSwaps(agent, r, b.far, &r.remote, &r.cpuPerChange)
}

func (b *bench) timeLocalChanges(agent *lab.Agent, r *result) error {
	return b.timeSwaps(agent, r, b.near[1:], &r.local, new(sample))
}

// timeSwaps replaces a Service's only endpoint again and again, in five rounds.
func (b *bench) timeSwaps(agent *lab.Agent, r *result, pods []*lab.Pod, times, cpu *sample) error {
	const rounds = 5
	service, at := b.newProbe(corev1.ServiceTypeClusterIP, lab.TCP)
	if err := errors.Join(b.Cluster.CreateService(b.ctx, service), b.Cluster.SetEndpoints(b.ctx, service, pods[0].Ready()),
		b.awaitPod(at, pods[0]), awaitQuiet(agent)); err != nil {
		return err
	}
	for range rounds {
		before, err := agent.Usage()
		for i := 0; i < r.changes/rounds && err == nil; i++ {
			pod, begun := pods[(len(*times)+1)%2], time.Now()
			err = errors.Join(b.Cluster.SetEndpoints(b.ctx, service, pod.Ready()), b.awaitPod(at, pod))
			times.since(begun)
		}
		if err == nil && r.proxy != fairlead {
			err = awaitQuiet(agent) // its sync goes on after the packet
		}
		after, afterErr := agent.Usage()
		if err = errors.Join(err, afterErr); err != nil {
			return err
		}
		cpu.add((after.CPU - before.CPU).Seconds() / float64(r.changes/rounds))
	}
	return errors.Join(b.Cluster.DeleteService(b.ctx, service), awaitQuiet(agent))
}

func (b *bench) timeNewServices(agent *lab.Agent, r *result) error {
	var made []*corev1.Service
	for range r.changes / 4 {
		service, at := b.newProbe(corev1.ServiceTypeClusterIP, lab.TCP)
		if err := b.Cluster.SetEndpoints(b.ctx, service, b.far[0].Ready()); err != nil {
			return err
		}
		begun := time.Now()
		err := b.Cluster.CreateService(b.ctx, service)
		r.createCall.since(begun)
		if err = errors.Join(err, b.awaitPod(at, b.far[0])); err != nil {
			return err
		}
		r.created.since(begun)
		made = append(made, service)
	}
	// Only now, so that no removal is timed with the next Service.
	return errors.Join(lab.Each(len(made), func(i int) error { return b.Cluster.DeleteService(b.ctx, made[i]) }), awaitQuiet(agent))
}

// timeWithdrawals takes a Local Service's only endpoint away. The audit runs meanwhile, as it always does.
func (b *bench) timeWithdrawals(_ *lab.Agent, r *result) error {
	ctx, cancel := context.WithTimeout(b.ctx, patience)
	defer cancel()
	service, _ := b.newProbe(corev1.ServiceTypeLoadBalancer, lab.TCP)
	service.Spec.ExternalTrafficPolicy = corev1.ServiceExternalTrafficPolicyLocal
	vip, err := b.NewVIP()
	changes := make(chan lab.RouteChange, 16)
	if err = errors.Join(err, b.Cluster.CreateService(ctx, service), b.Cluster.SetIngress(ctx, service, vip.V4),
		b.Router.WatchRoutes(ctx, func(change lab.RouteChange) {
			if change.VIP == vip.V4 {
				changes <- change
			}
		})); err != nil {
		return err
	}
	port := b.node.AddrPort(lab.IPv4, uint16(service.Spec.HealthCheckNodePort))
	for i := range 4 * r.changes {
		endpoint, status, begun := b.near[0].Ready(), 200, time.Now()
		if i%2 == 1 {
			endpoint, status = b.near[0].NotReady(), 503
		}
		if err := errors.Join(b.Cluster.SetEndpoints(ctx, service, endpoint), b.awaitStatus(port, status)); err != nil {
			return err
		}
		answered := time.Now()
		select {
		case <-ctx.Done():
			return errors.New("the router did not follow")
		case change := <-changes:
			if change.Deleted {
				r.routeGone.add(change.At.Sub(begun).Seconds())
				r.healthFailing.add(answered.Sub(begun).Seconds())
			}
		}
	}
	return b.Cluster.DeleteService(ctx, service)
}

func (b *bench) awaitStatus(at netip.AddrPort, status int) error {
	return await(func() error {
		response, err := b.Balancer.Get(at, "/")
		if err == nil && response.Status != status {
			err = fmt.Errorf("%s says %d", at, response.Status)
		}
		return err
	})
}

func (b *bench) timeIdling(agent *lab.Agent, r *result) error {
	const window = 5 * time.Second
	for range 3 {
		before, beforeErr := agent.Usage()
		time.Sleep(window)
		after, err := agent.Usage()
		if err = errors.Join(beforeErr, err); err != nil {
			return err
		}
		r.idle.add(100 * float64(after.CPU-before.CPU) / float64(window))
	}
	return nil
}
