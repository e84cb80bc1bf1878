package main

import (
	"sync"
	"time"

	"github.com/fairlead-lb/fairlead/internal/dataplane"
	"github.com/fairlead-lb/fairlead/internal/linux/host"
	"github.com/fairlead-lb/fairlead/internal/model"
	"github.com/fairlead-lb/fairlead/internal/status"
)

// kernelOf returns all of a dataplane's kernel but its sweeper.
func kernelOf(machine *host.Host) dataplane.Kernel {
	return dataplane.Kernel{
		Rules:     machine.Rules,
		Routes:    host.RoutesWithIPv6{Kernel: machine.Routes},
		Servers:   host.ServersCheckingSCTP{Kernel: machine.Servers},
		Owned:     machine.Ledger,
		Sysctls:   machine.Sysctls,
		ColdStart: host.ColdStartMarker,
	}
}

// lazyInspector opens handles of its own when it is first asked. Most agents never are, and it would slow the start.
type lazyInspector struct {
	timeout time.Duration

	mu        sync.Mutex
	machine   *host.Host
	inspector *dataplane.Inspector
}

func (l *lazyInspector) close() {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.machine != nil {
		l.machine.Close()
	}
}

func (l *lazyInspector) Inspect(f *model.Frontend) (status.KernelFrontend, error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.inspector == nil {
		machine, err := host.OpenToRead(l.timeout)
		if err != nil {
			return status.KernelFrontend{}, err
		}
		l.machine = machine
		l.inspector = dataplane.NewInspector(kernelOf(machine))
	}
	return l.inspector.Inspect(f)
}
