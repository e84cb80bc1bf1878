package main

import (
	"context"
	"errors"
	"fmt"
	"net/netip"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/fairlead-lb/fairlead/e2e/lab"
)

const (
	floodRate = 100_000 // or as fast as the machine can send
	floodSize = 10_000_000
)

// measureFlood times withdrawals and real strays on node3, with and without forged segments coming at it.
func (h *handBackBench) measureFlood() error {
	for _, node := range h.Nodes {
		if err := h.restart(node, true); err != nil {
			return err
		}
	}
	at, err := h.serveOnNewPods()
	if err != nil {
		return err
	}
	table("Forged segments", "Withdrawal", "A real stray's answer", "Broken", "Agent's memory", "Asks")
	for _, flooded := range []bool{false, true} {
		progress("timing withdrawals, with a flood: %t", flooded)
		if err := h.measureUnderFlood(at, flooded); err != nil {
			return err
		}
	}
	return nil
}

func (h *handBackBench) measureUnderFlood(at netip.AddrPort, flooded bool) error {
	const samples = 20
	node := h.Nodes[2]
	pod, err := node.NewPod(h.Name("pod"))
	if err != nil {
		return err
	}
	target, err := h.serve(pod)
	if err != nil {
		return err
	}
	before, err := node.HandBack()
	if err != nil {
		return err
	}

	ctx, stop := context.WithCancel(h.ctx)
	defer stop()
	var flood errgroup.Group
	forged := 0
	if flooded {
		flood.Go(func() (err error) {
			forged, err = h.Balancer.ForgeSegments(ctx, target.at, floodRate, floodSize)
			return err
		})
	}
	begun := time.Now()
	var withdrawals sample
	var strays moveResult
	for range samples {
		if err := errors.Join(h.timeWithdrawal(node, &withdrawals), h.move(at, 1, &strays)); err != nil {
			return err
		}
	}
	usage, usageErr := h.agents[node].Usage()
	after, statusErr := node.HandBack()
	took := time.Since(begun).Seconds()
	stop()
	if err := errors.Join(usageErr, statusErr, flood.Wait()); err != nil {
		return err
	}

	broken := 0
	for _, count := range strays.broken {
		broken += int(count)
	}
	row(perSecond(float64(forged)/took), withdrawals.format(seconds), strays.slowest.format(seconds),
		fmt.Sprint(broken, " of ", samples), mebibytes(float64(usage.AnonymousBytes)/(1<<20)),
		perSecond(float64(after.AsksSent-before.AsksSent)/took))
	return nil
}

// timeWithdrawal runs from the write of the slice until the router's kernel has no route.
func (h *handBackBench) timeWithdrawal(node *lab.Node, into *sample) error {
	if h.withdrawn == nil {
		pod, err := node.NewPod(h.Name("pod"))
		if err != nil {
			return err
		}
		h.withdrawn, err = h.serve(pod)
		if err != nil {
			return err
		}
	}
	s := h.withdrawn
	err := errors.Join(
		h.Cluster.SetEndpoints(h.ctx, s.service, s.pods[0].Ready()),
		h.Router.WaitRoutes(timeout, s.at.Addr(), node.Name))
	if err != nil {
		return err
	}

	ctx, stop := context.WithTimeout(h.ctx, timeout)
	defer stop()
	gone := make(chan time.Time, 1)
	err = h.Router.WatchRoutes(ctx, func(change lab.RouteChange) {
		if change.VIP == s.at.Addr() && change.Deleted && len(gone) == 0 {
			gone <- change.At
		}
	})
	begun := time.Now()
	if err := errors.Join(err, h.Cluster.SetEndpoints(ctx, s.service, s.pods[0].NotReady())); err != nil {
		return err
	}
	select {
	case at := <-gone:
		into.add(at.Sub(begun).Seconds())
		return nil
	case <-ctx.Done():
		return ctx.Err()
	}
}
