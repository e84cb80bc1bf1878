package main

import (
	"github.com/fairlead-lb/fairlead/internal/drain"
	"github.com/fairlead-lb/fairlead/internal/kube/drainapi"
	"github.com/fairlead-lb/fairlead/internal/linux/netinfo"
)

// newDrainMonitor returns the agent's side of the command drain.
func (n nodeParts) newDrainMonitor(loop drain.Agent, connections drain.Connections) *drain.Monitor {
	return &drain.Monitor{
		Agent:       loop,
		Connections: connections,
		PrefixesOn:  netinfo.PrefixesOn,
		Events:      drainapi.API{Client: n.api},
		Log:         n.log,
	}
}
