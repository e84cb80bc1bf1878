package main

import (
	"github.com/fairlead-lb/fairlead/internal/bgp"
	"github.com/fairlead-lb/fairlead/internal/linux/host"
)

// newSpeaker returns one that dials nothing until the sessions are this process's.
func (n nodeParts) newSpeaker(leaving func() bool) *bgp.Speaker {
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
