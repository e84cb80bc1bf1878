package main

import (
	"context"

	"github.com/fairlead-lb/fairlead/internal/bgp"
	"github.com/fairlead-lb/fairlead/internal/linux/host"
)

// newSpeaker returns one that dials nothing until the sessions are this process's.
func (n nodeParts) newSpeaker(ctx context.Context, shutdown *shutdownNotice) *bgp.Speaker {
	leaving := func() bool {
		if shutdown.underWay.Load() {
			return true
		}
		// Only a signal ends ctx. After a failure of our own, the kubelet starts another agent.
		return ctx.Err() != nil && n.cfg.Pod.Name != "" && n.api.PodStays(context.WithoutCancel(ctx), n.cfg.Pod)
	}
	speaker := bgp.NewSpeaker(bgp.Options{
		Node:       n.cfg.Plan.NodeName,
		Log:        n.log.Named("bgp"),
		Leaving:    leaving,
		YieldTo:    n.cfg.BGP.YieldTo,
		RecordFile: host.SessionRecord,
	})
	speaker.Hold()
	return speaker
}
