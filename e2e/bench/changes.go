package main

import (
	"context"
	"errors"
	"fmt"
	"net/netip"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/fairlead-lb/fairlead/e2e/lab"
)

const probeTimeout = time.Second

// timing is how long changes took to show, and how long each one's API call took.
// The call does not wait for the proxy, so it shows the machine's speed at that moment.
type timing struct{ whole, call sample }

func (t *timing) add(begun, written, shown time.Time) {
	t.whole.add(shown.Sub(begun).Seconds())
	t.call.add(written.Sub(begun).Seconds())
}

// time times a write, and the wait until it shows.
func (t *timing) time(write, wait func() error) error {
	begun := time.Now()
	if err := write(); err != nil {
		return err
	}
	written := time.Now()
	err := wait()
	t.add(begun, written, time.Now())
	return err
}

// relative gives each change as a multiple of its API call.
func (t *timing) relative() (s sample) {
	for i, whole := range t.whole {
		s.add(whole / t.call[i])
	}
	return s
}

func await(check func() error) error { return awaitWithin(timeout, check) }

// awaitWithin polls as fast as it can at first. Later the pauses are a twentieth of the time so far, and so is the
// error.
func awaitWithin(limit time.Duration, check func() error) error {
	begun := time.Now()
	for {
		err := check()
		if err == nil || time.Since(begun) > limit {
			return err
		}
		time.Sleep(time.Since(begun) / 20)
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

// awaitPass is for an agent that forwards nothing. It waits until that has logged more passes than before.
func awaitPass(agent *lab.Agent, before int) error {
	return await(func() error {
		if strings.Count(agent.Log(), passMessage) == before {
			return errors.New("the agent has logged no pass")
		}
		return nil
	})
}

func (b *bench) timeRemoteChanges(agent *lab.Agent, r results) error {
	var times timing
	var cpu sample
	err := b.timeSwaps(agent, b.far, &times, &cpu)
	r.add(remoteChange, times.whole...)
	r.add(remoteRelative, times.relative()...)
	r.add(cpuPerChange, cpu...)
	return err
}

func (b *bench) timeLocalChanges(agent *lab.Agent, r results) error {
	var times timing
	err := b.timeSwaps(agent, b.near[1:], &times, new(sample))
	r.add(localChange, times.whole...)
	r.add(localRelative, times.relative()...)
	return err
}

// swap gives a Service another endpoint, and waits until that shows.
func (b *bench) swap(agent *lab.Agent, service *corev1.Service, at netip.AddrPort, pod *lab.Pod, times *timing) error {
	wait := func() error { return b.awaitPod(at, pod) }
	if b.proxy == withoutIPVS {
		passes := strings.Count(agent.Log(), passMessage)
		wait = func() error { return awaitPass(agent, passes) }
	}
	return times.time(func() error { return b.Cluster.SetEndpoints(b.ctx, service, pod.Ready()) }, wait)
}

// timeSwaps replaces a Service's only endpoint again and again, in five rounds.
func (b *bench) timeSwaps(agent *lab.Agent, pods []*lab.Pod, times *timing, cpu *sample) error {
	const rounds = 5
	service, at := b.newProbe(corev1.ServiceTypeClusterIP, lab.TCP)
	if err := b.Cluster.CreateService(b.ctx, service); err != nil {
		return err
	}
	if err := b.swap(agent, service, at, pods[0], &timing{}); err != nil {
		return err
	}
	if err := awaitQuiet(agent); err != nil {
		return err
	}
	for range rounds {
		before, err := agent.Usage()
		for i := 0; i < b.proxy.changes/rounds && err == nil; i++ {
			err = b.swap(agent, service, at, pods[(len(times.whole)+1)%2], times)
		}
		if err == nil && b.proxy.mode != "" {
			err = awaitQuiet(agent) // its sync goes on after the packet
		}
		after, afterErr := agent.Usage()
		if err := errors.Join(err, afterErr); err != nil {
			return err
		}
		cpu.add((after.CPU - before.CPU).Seconds() / float64(b.proxy.changes/rounds))
	}
	return errors.Join(b.Cluster.DeleteService(b.ctx, service), awaitQuiet(agent))
}

func (b *bench) timeNewServices(agent *lab.Agent, r results) error {
	var created timing
	var made []*corev1.Service
	for range b.proxy.changes / 4 {
		service, at := b.newProbe(corev1.ServiceTypeClusterIP, lab.TCP)
		if err := b.Cluster.SetEndpoints(b.ctx, service, b.far[0].Ready()); err != nil {
			return err
		}
		err := created.time(
			func() error { return b.Cluster.CreateService(b.ctx, service) },
			func() error { return b.awaitPod(at, b.far[0]) })
		if err != nil {
			return err
		}
		made = append(made, service)
	}
	r.add(newService, created.whole...)
	r.add(newServiceCall, created.call...)
	// Only now, so that no removal is timed with the next Service.
	if err := lab.Each(len(made), func(i int) error { return b.Cluster.DeleteService(b.ctx, made[i]) }); err != nil {
		return err
	}
	return awaitQuiet(agent)
}

// timeWithdrawals takes a Local Service's only endpoint away. The audit runs meanwhile, as it always does.
func (b *bench) timeWithdrawals(_ *lab.Agent, r results) error {
	ctx, cancel := context.WithTimeout(b.ctx, timeout)
	defer cancel()
	service, _ := b.newProbe(corev1.ServiceTypeLoadBalancer, lab.TCP)
	service.Spec.ExternalTrafficPolicy = corev1.ServiceExternalTrafficPolicyLocal
	vip, err := b.NewVIP()
	if err != nil {
		return err
	}
	if err := b.Cluster.CreateService(ctx, service); err != nil {
		return err
	}
	if err := b.Cluster.SetIngress(ctx, service, vip.V4); err != nil {
		return err
	}
	changes := make(chan lab.RouteChange, 16)
	err = b.Router.WatchRoutes(ctx, func(change lab.RouteChange) {
		if change.VIP == vip.V4 {
			changes <- change
		}
	})
	if err != nil {
		return err
	}
	port := b.node.AddrPort(lab.IPv4, uint16(service.Spec.HealthCheckNodePort))
	var gone, failing sample
	for i := range 4 * b.proxy.changes {
		endpoint, status, begun := b.near[0].Ready(), 200, time.Now()
		if i%2 == 1 {
			endpoint, status = b.near[0].NotReady(), 503
		}
		err := b.Cluster.SetEndpoints(ctx, service, endpoint)
		if err != nil {
			return err
		}
		if err := await(func() error { return b.hasStatus(port, status) }); err != nil {
			return err
		}
		answered := time.Now()
		select {
		case <-ctx.Done():
			return errors.New("the router did not follow")
		case change := <-changes:
			if change.Deleted {
				gone.add(change.At.Sub(begun).Seconds())
				failing.add(answered.Sub(begun).Seconds())
			}
		}
	}
	r.add(routeGone, gone.quantile(0.99))
	r.add(healthFailing, failing.quantile(0.99))
	return b.Cluster.DeleteService(ctx, service)
}

func (b *bench) hasStatus(at netip.AddrPort, status int) error {
	response, err := b.Balancer.Get(at, "/")
	if err == nil && response.Status != status {
		return fmt.Errorf("%s says %d", at, response.Status)
	}
	return err
}

// timeIdling takes longer in the largest cluster, where the collection that Go makes every two minutes counts.
func (b *bench) timeIdling(agent *lab.Agent, r results) error {
	window := 20 * time.Second
	if b.size > *compared {
		window = 2 * time.Minute
	}
	before, beforeErr := agent.Usage()
	time.Sleep(window)
	after, err := agent.Usage()
	r.add(idleShare, 100*float64(after.CPU-before.CPU)/float64(window))
	return errors.Join(beforeErr, err)
}
