package main

import (
	"errors"
	"fmt"
	"net/netip"
	"time"

	"github.com/fairlead-lb/fairlead/e2e/lab"
)

// trashLife is how long the kernel keeps deleted real servers. It searches them for each one that is added.
const trashLife = 185 * time.Second

// prepareNode has the next start on a node, once that is as after a reboot.
func (b *bench) prepareNode(p proxy, node *lab.Node) error {
	b.proxy = p
	b.moveTo(node)
	if p.usesIPVS {
		time.Sleep(time.Until(b.wiped[node].Add(trashLife)))
	}
	if p == fairlead {
		return node.Init()
	}
	return nil
}

func (b *bench) timeColdStart(r results) (*lab.Agent, error) {
	begun := time.Now()
	agent, err := b.start(b.proxy)
	if err != nil {
		return nil, err
	}
	switch b.proxy {
	case fairlead:
		err = b.timeOwnStart(agent, begun, r)
	case withoutIPVS:
		var pass line
		pass, err = awaitFirstPass(agent)
		r.add(coldStart, pass.Time.Sub(begun).Seconds())
	default:
		err = b.awaitServed()
		r.since(coldStart, begun)
	}
	if err != nil {
		return nil, fmt.Errorf("%w\n%s", err, agent.Log())
	}
	return agent, nil
}

func (b *bench) timeOwnStart(agent *lab.Agent, begun time.Time, r results) error {
	if err := b.awaitUrgent(); err != nil {
		return err
	}
	r.since(urgentServed, begun)
	if err := b.awaitServed(); err != nil {
		return err
	}
	served := time.Since(begun)
	pass, err := awaitFirstPass(agent)
	if err != nil {
		return err
	}
	// Only a sample of the Services is probed, so the agent's own word counts if it is later.
	r.add(coldStart, max(served, pass.Time.Sub(begun)).Seconds())
	r.add(beforeWrites, (pass.Time.Sub(begun) - pass.Writing.Duration).Seconds())
	r.add(kernelWrites, pass.Writing.Seconds())
	r.add(ipvsWrites, pass.WritingIPVS.Seconds())

	usage, err := agent.Usage()
	if err != nil {
		return err
	}
	r.addBytes(peakMemory, usage.PeakAnonymousBytes)
	_, err = awaitLine(agent, "The BGP session is up")
	return err
}

// awaitUrgent waits until the kernel has the real servers of DNS and of every load balancer IP, and some answer.
func (b *bench) awaitUrgent() error {
	const atOnce = 50
	waiting := []netip.AddrPort{dnsAddr}
	for i := 0; i < b.size; i += balancerEvery {
		waiting = append(waiting, balancerIP(i))
	}
	err := await(func() error {
		for len(waiting) > 0 {
			next := waiting[:min(len(waiting), atOnce)]
			count, err := countRealServersAt(b.node, next)
			if err != nil || count < len(next)*endpointsEach {
				return errors.Join(err, fmt.Errorf("real servers are missing from %s on", next[0]))
			}
			waiting = waiting[len(next):]
		}
		return nil
	})
	if err != nil {
		return err
	}
	return b.awaitAnswers(dnsAddr, balancerIP(b.size-1))
}

// moveToFirstNode ends a proxy, and starts another there.
func (b *bench) moveToFirstNode(old *lab.Agent) (*lab.Agent, error) {
	if err := errors.Join(old.Kill(), b.wipe()); err != nil {
		return nil, err
	}
	b.moveTo(b.Nodes[0])
	if b.proxy == ipvs {
		return b.startOverFullSets()
	}
	agent, err := b.start(b.proxy)
	if err != nil {
		return nil, err
	}
	return agent, b.awaitServed()
}
