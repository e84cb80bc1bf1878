package main

import (
	"errors"
	"fmt"
	"slices"

	"github.com/fairlead-lb/fairlead/e2e/lab"
	"github.com/fairlead-lb/fairlead/e2e/lab/machine"
)

// step measures something of a proxy that runs on the first node.
type step func(*lab.Agent, results) error

// measureCurve is one whole run in the lab. Each timed start has a node whose IPVS is as after a reboot.
func (b *bench) measureCurve(found *record) error {
	found.InGuest = machine.InGuest()
	if err := b.prepareCluster(fairlead, nftables, ipvs); err != nil {
		return err
	}
	small, middle, large := *compared/curveStep, *compared, *compared*curveStep
	common := []step{b.timeRemoteChanges, b.timePackets, readMemoryInUse}
	own := []step{
		b.timeRemoteChanges, b.timePackets, b.timeLocalChanges, b.timeNewServices, b.timeFlows, b.timeWithdrawals,
		readMemoryInUse, b.timeIdling,
	}
	for _, measure := range []func() error{
		func() error { return b.try(trial{fairlead, small, 0, own}, found) },
		func() error { return b.measureWrites(middle, found) },
		func() error {
			return b.try(trial{fairlead, middle, 1, slices.Concat(own, []step{b.countWork, b.timePath(found)})}, found)
		},
		func() error { return b.try(trial{nftables, middle, 0, common}, found) },
		func() error { return b.try(trial{ipvs, middle, 2, common}, found) },
		func() error { return b.measureWorkerAlone(found) },
		func() error {
			return b.try(trial{fairlead, large, 0, slices.Concat(own, []step{b.timeServersRepair})}, found)
		},
		func() error { return b.measureTightHeap(found) },
		func() error { return b.measureWrites(large, found) },
	} {
		if err := measure(); err != nil {
			return fmt.Errorf("%s: %w", b.proxy.at(b.size), err)
		}
	}
	return nil
}

// trial is the life of one proxy at one size.
type trial struct {
	proxy
	size int
	// startNode has the timed start. The steps are on the first node, which has the pods for them.
	startNode int
	steps     []step
}

func (b *bench) try(t trial, found *record) error {
	if err := b.grow(t.size); err != nil {
		return err
	}
	measured := results{}
	if err := b.prepareNode(t.proxy, b.Nodes[t.startNode]); err != nil {
		return err
	}
	progress("%s: cold start", t.at(t.size))
	agent, err := b.timeColdStart(measured)
	if err == nil && t.startNode != 0 {
		agent, err = b.moveToFirstNode(agent)
	}
	if err != nil {
		return err
	}
	progress("%s: served after %s", t.at(t.size), seconds(measured[coldStart][0]))
	for _, step := range append([]step{readMemory}, t.steps...) {
		if err := step(agent, measured); err != nil {
			return err
		}
	}
	found.add(t.at(t.size), measured)
	return errors.Join(agent.Kill(), b.wipe())
}

// prepareCluster installs the kinds, and has the kernel load its modules and each program before any start is timed.
func (b *bench) prepareCluster(proxies ...proxy) error {
	if _, err := b.Cluster.Kubectl(b.ctx, "apply", "--server-side", "-k", "manifests/base"); err != nil {
		return err
	}
	if err := b.createDNS(); err != nil {
		return err
	}
	b.moveTo(b.Nodes[0])
	for _, p := range proxies {
		agent, err := b.start(p)
		if err != nil {
			return err
		}
		if p == withoutIPVS {
			_, err = awaitFirstPass(agent)
		} else {
			err = await(b.client.Connects(dnsAddr, lab.Within(probeTimeout)))
		}
		if err := errors.Join(err, agent.Kill(), b.wipe()); err != nil {
			return err
		}
	}
	clear(b.wiped) // so few real servers slow nothing
	return nil
}

// measureNatively is one whole run of all that needs no IPVS.
func (b *bench) measureNatively(found *record) error {
	if err := b.prepareCluster(withoutIPVS, nftables); err != nil {
		return err
	}
	if err := b.measureAllocator(found); err != nil {
		return err
	}
	if err := b.measureNodeWatch(found); err != nil {
		return err
	}
	for _, p := range []proxy{withoutIPVS, nftables} {
		if err := b.try(trial{p, *compared, 0, []step{b.timeRemoteChanges}}, found); err != nil {
			return fmt.Errorf("%s: %w", p.name, err)
		}
	}
	return nil
}

func readMemory(agent *lab.Agent, r results) error {
	if err := awaitQuiet(agent); err != nil {
		return err
	}
	usage, err := agent.Usage()
	r.addBytes(memory, usage.AnonymousBytes)
	return err
}

func readMemoryInUse(agent *lab.Agent, r results) error {
	usage, err := agent.Usage()
	r.addBytes(memoryInUse, usage.AnonymousBytes)
	return err
}
