package takeover

import (
	"context"
	"fmt"

	"github.com/fairlead-lb/fairlead/internal/model"
)

// RunningProxy is one that still serves the node, beside a speaker-only agent.
type RunningProxy struct {
	state       *ProxyState
	healthzPort uint16 // 0 for none
}

// FindRunningProxy surveys the node once, so that waiting costs little.
func FindRunningProxy(ctx context.Context, healthzPort uint16) (*RunningProxy, error) {
	state, err := Survey(ctx)
	if err != nil {
		return nil, err
	}
	return &RunningProxy{state: state, healthzPort: healthzPort}, nil
}

// Has reports whether a port is one that [RunningProxy.CheckStopped] waits for.
func (p *RunningProxy) Has(port uint16) bool {
	return port == p.healthzPort || port == model.DefaultHealthzPort && p.state.Present()
}

// CheckStopped returns a [model.RemediableError] for as long as the proxy is seen to run.
func (p *RunningProxy) CheckStopped() error {
	if err := p.state.CheckNoOtherProxy(); err != nil {
		return err
	}
	if p.healthzPort != 0 && PortInUse(p.healthzPort) {
		return &model.RemediableError{
			Problem: fmt.Sprintf("the other proxy is still running, since port %d is in use", p.healthzPort),
			Remedy:  "stop it first",
		}
	}
	return nil
}
