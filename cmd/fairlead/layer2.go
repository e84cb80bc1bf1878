package main

import (
	"github.com/fairlead-lb/fairlead/internal/linux/sysctl"
	"github.com/fairlead-lb/fairlead/internal/members"
	"github.com/fairlead-lb/fairlead/internal/responder"
)

func (n nodeParts) newResponder(key *members.KeyFile, leaving func() bool) *responder.Responder {
	return responder.New(responder.Options{
		Node:           n.cfg.Plan.NodeName,
		Timers:         n.cfg.Layer2,
		Key:            key,
		KernelSendsARP: sysctl.Find().SendsARPForOtherLinks,
		Leaving:        leaving,
		Log:            n.log.Named("layer2"),
	})
}
