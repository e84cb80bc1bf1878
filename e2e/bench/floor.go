package main

import (
	"errors"
	"net/netip"
	"slices"
	"time"

	"github.com/fairlead-lb/fairlead/e2e/lab"
	kernelipvs "github.com/fairlead-lb/fairlead/internal/linux/ipvs"
	"github.com/fairlead-lb/fairlead/internal/linux/localroute"
	"github.com/fairlead-lb/fairlead/internal/linux/nft"
	"github.com/fairlead-lb/fairlead/internal/model"
)

func (b *bench) measureWrites(size int, found *record) error {
	if err := b.grow(size); err != nil {
		return err
	}
	measured := results{}
	err := b.compareWithFloor(b.Nodes[2], func() (*lab.Agent, error) { return b.start(fairlead) }, measured)
	found.add(fairlead.at(size), measured)
	return err
}

// compareWithFloor times a cold start's writes and then the bare loop. No probe takes the CPUs from either.
func (b *bench) compareWithFloor(node *lab.Node, start func() (*lab.Agent, error), r results) error {
	if err := b.prepareNode(fairlead, node); err != nil {
		return err
	}
	agent, err := start()
	if err != nil {
		return err
	}
	pass, err := awaitFirstPass(agent)
	if err == nil {
		err = b.awaitServed()
	}
	if err := errors.Join(err, agent.Kill(), b.wipe()); err != nil {
		return err
	}
	r.add(quietWrites, pass.Writing.Seconds())
	r.add(quietIPVS, pass.WritingIPVS.Seconds())
	return b.timeFloor(r)
}

// timeFloor makes the writes of a cold start through Fairlead's drivers, with no bookkeeping,
// each time in a new network namespace. The namespaces stay, or the kernel would clear them up during a later
// measurement. Their tables go, since all share the kernel's buckets.
func (b *bench) timeFloor(r results) error {
	for range 3 {
		spare, err := b.Nodes[0].NewPod(b.Name("floor"))
		if err != nil {
			return err
		}
		if err := spare.Do(func() error { return b.writeFloor(spare.V4, r) }); err != nil {
			return err
		}
		if _, err := spare.Run("ipvsadm", "--clear"); err != nil {
			return err
		}
	}
	return nil
}

// floorWrites are those of some frontends, few enough for each real server to find its virtual server at once.
type floorWrites struct {
	routes  []localroute.Route
	servers []kernelipvs.VirtualServer
	reals   []kernelipvs.RealWrite
}

func (b *bench) planFloor(source netip.Addr) (elements []nft.Element, batches []floorWrites) {
	const frontendsEach = 128
	var frontends []netip.AddrPort
	for i := range b.size {
		frontends = append(frontends, clusterIP(i))
		if i%balancerEvery == 0 {
			frontends = append(frontends, balancerIP(i))
		}
	}
	for chunk := range slices.Chunk(frontends, frontendsEach) {
		var w floorWrites
		for _, at := range chunk {
			key := model.KeyOf(at, model.TCP)
			elements = append(elements, nft.Guard(at.Addr()), nft.Element{Set: nft.Internal, Key: key})
			w.routes = append(w.routes, localroute.Route{VIP: at.Addr(), Source: source})
			w.servers = append(w.servers, kernelipvs.VirtualServer{Key: key, Scheduler: model.RoundRobin})
			for n := range endpointsEach {
				backend := netip.AddrPortFrom(imaginaryAddr(len(elements)*endpointsEach+n), lab.PodPort)
				server := kernelipvs.RealServer{Addr: backend, Weight: 1}
				w.reals = append(w.reals, kernelipvs.RealWrite{Op: kernelipvs.Add, Key: key, Real: server})
			}
		}
		batches = append(batches, w)
	}
	return elements, batches
}

func (b *bench) writeFloor(source netip.Addr, r results) error {
	rules, rulesErr := nft.Open(timeout)
	routes, routesErr := localroute.Open(timeout)
	servers, serversErr := kernelipvs.Open(timeout)
	if err := errors.Join(rulesErr, routesErr, serversErr); err != nil {
		return err
	}
	defer rules.Close()
	defer routes.Close()
	defer servers.Close()
	elements, batches := b.planFloor(source)

	defer r.since(floor, time.Now())
	if err := rules.Replace(b.ctx, nft.Settings{}, elements); err != nil {
		return err
	}
	var inIPVS time.Duration
	for _, w := range batches {
		routeResults := routes.PutAll(w.routes)
		begun := time.Now()
		serverResults := servers.AddServers(w.servers)
		realResults := servers.WriteReals(w.reals)
		inIPVS += time.Since(begun)
		if err := errors.Join(slices.Concat(routeResults, serverResults, realResults)...); err != nil {
			return err
		}
	}
	r.add(floorIPVS, inIPVS.Seconds())
	return nil
}
