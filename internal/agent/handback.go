package agent

import (
	"context"
	"net/netip"

	"github.com/fairlead-lb/fairlead/internal/model"
	"github.com/fairlead-lb/fairlead/internal/plan"
	"github.com/fairlead-lb/fairlead/internal/status"
)

// SetHandBackProblems takes all that is wrong with hand-back, each with its remedy.
// They cost no route: the node serves new connections all the same.
func (a *Agent) SetHandBackProblems(ctx context.Context, problems []string) error {
	return a.setNodeIssues(ctx, fromHandBack, func() []model.Issue {
		return a.nodeIssues(model.HandBackFailed, problems)
	})
}

// HandBackReporter says what hand-back does on the node.
type HandBackReporter interface {
	Status() status.HandBack
	// Pins reads those at some frontends from the kernel.
	Pins(frontends []netip.AddrPort) ([]status.Pin, error)
}

// maxListedPins keeps an explanation readable.
const maxListedPins = 100

func (r *Reporter) describeHandBack() *status.HandBack {
	if r.HandBack == nil {
		return nil
	}
	return new(r.HandBack.Status())
}

// addPins adds a Service's pins to its description.
func (r *Reporter) addPins(service *status.Service, claims []plan.Claim) {
	var frontends []netip.AddrPort
	for _, claim := range claims {
		if claim.Served() && claim.Key.Protocol == model.TCP && claim.Kind.External() {
			frontends = append(frontends, claim.Key.AddrPort())
		}
	}
	if r.HandBack == nil || len(frontends) == 0 || service.KernelError != "" {
		return
	}
	pins, err := r.HandBack.Pins(frontends)
	if err != nil {
		service.KernelError = err.Error()
	}
	service.PinCount = len(pins)
	service.Pins = pins[:min(len(pins), maxListedPins)]
}
