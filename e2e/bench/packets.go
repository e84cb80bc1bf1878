package main

import (
	"errors"
	"fmt"
	"net/netip"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/fairlead-lb/fairlead/e2e/lab"
)

// timePackets connects from a pod to each sampled ClusterIP in turn. The machine's speed drifts, so a
// control follows each connection: from a pod straight to a pod, between two nodes that have no proxy.
func (b *bench) timePackets(_ *lab.Agent, r results) error {
	const batches, each = 15, 200
	targets, bare := b.sampled(), b.clients[1]
	for range batches {
		var vip, control connections
		for i := range each {
			direct := b.far[i%len(b.far)].AddrPort(lab.IPv4, lab.PodPort)
			if err := vip.time(b.client.Host, targets[i%len(targets)]); err != nil {
				return err
			}
			if err := control.time(bare.Host, direct); err != nil {
				return err
			}
		}
		r.add(relativeLatency, vip.opening.median()/control.opening.median())
		r.add(relativeRate, control.whole.Seconds()/vip.whole.Seconds())
	}
	return nil
}

// connections are made one at a time, with one request each.
type connections struct {
	opening sample
	whole   time.Duration
}

func (c *connections) time(from *lab.Host, to netip.AddrPort) error {
	begun := time.Now()
	conn, err := from.Open(lab.TCP, to)
	if err != nil {
		return err
	}
	c.opening.since(begun)
	_, err = conn.Ask()
	err = errors.Join(err, conn.Reset())
	c.whole += time.Since(begun)
	return err
}

// timeFlows times a UDP sender that keeps its source port: it starts before its Service, and then its pod is
// replaced. A pod's flow to a Local load balancer IP is the hardest to move, as both conntrack and IPVS hold it.
func (b *bench) timeFlows(_ *lab.Agent, r results) error {
	for range b.proxy.changes / 10 {
		if err := b.timeFlow(r); err != nil {
			return err
		}
	}
	return nil
}

func (b *bench) timeFlow(r results) error {
	const resend = 25 * time.Millisecond
	service, _ := b.newProbe(corev1.ServiceTypeLoadBalancer, lab.UDP)
	service.Spec.ExternalTrafficPolicy = corev1.ServiceExternalTrafficPolicyLocal
	vip, err := b.NewVIP()
	if err != nil {
		return err
	}
	flow, err := b.client.Open(lab.UDP, vip.AddrPort(lab.IPv4, lab.ServicePort), lab.Within(resend))
	if err != nil {
		return err
	}
	if reply, err := flow.Ask(); err == nil {
		return fmt.Errorf("%s answers before the Service exists", reply.Pod)
	}
	if err := b.Cluster.SetEndpoints(b.ctx, service, b.far[0].Ready()); err != nil {
		return err
	}
	begun := time.Now()
	if err := b.Cluster.CreateService(b.ctx, service); err != nil {
		return err
	}
	if err := b.Cluster.SetIngress(b.ctx, service, vip.V4); err != nil {
		return err
	}
	if err := awaitReply(flow.Ask, b.far[0]); err != nil {
		return err
	}
	r.since(earlyFlow, begun)

	begun = time.Now()
	if err := b.Cluster.SetEndpoints(b.ctx, service, b.far[1].Ready()); err != nil {
		return err
	}
	if err := awaitReply(flow.Ask, b.far[1]); err != nil {
		return err
	}
	r.since(movedFlow, begun)
	return errors.Join(flow.Close(), b.Cluster.DeleteService(b.ctx, service))
}
