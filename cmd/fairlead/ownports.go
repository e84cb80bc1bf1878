package main

import (
	"errors"
	"fmt"
	"net/netip"
	"syscall"

	"github.com/fairlead-lb/fairlead/internal/httpserve"
)

// ownPorts are those without which the agent does not start.
type ownPorts struct {
	required  []requiredPort
	listeners *httpserve.Listeners
}

type requiredPort struct {
	at      netip.AddrPort
	explain func(error) error
}

func (c *commonParts) ownPorts() ownPorts {
	healthz := requiredPort{c.cfg.Healthz, healthzError}
	if c.cfg.Plan.SpeakerOnly {
		healthz.explain = speakerHealthzError
	}
	ports := ownPorts{listeners: c.web.listeners}
	for _, port := range []requiredPort{healthz, {profilingAddress(c.cfg), profilingError}} {
		if port.at.IsValid() {
			ports.required = append(ports.required, port)
		}
	}
	return ports
}

func healthzError(err error) error {
	if errors.Is(err, syscall.EADDRINUSE) {
		return fmt.Errorf("%w; stop kube-proxy if it still runs on this node, or change --healthz-bind-address", err)
	}
	return fmt.Errorf("%w; give --healthz-bind-address an address that every node has, such as 0.0.0.0", err)
}

func speakerHealthzError(err error) error {
	return fmt.Errorf("%w; change --healthz-bind-address", err)
}

func profilingError(err error) error { return fmt.Errorf("%w; change --profiling-port", err) }

// reserve binds them.
func (p ownPorts) reserve() error {
	for _, port := range p.required {
		if err := p.listeners.Reserve(port.at.String()); err != nil {
			return port.explain(err)
		}
	}
	return nil
}

// inUse returns those that another process has, and fails for one that could never be bound.
func (p ownPorts) inUse() ([]uint16, error) {
	var inUse []uint16
	for _, port := range p.required {
		listener, err := httpserve.Listen(port.at.String())
		switch {
		case err == nil:
			_ = listener.Close()
		case errors.Is(err, syscall.EADDRINUSE):
			inUse = append(inUse, port.at.Port())
		default:
			return nil, port.explain(err)
		}
	}
	return inUse, nil
}
