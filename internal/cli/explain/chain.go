// Package explain walks the chain that has to hold for a client to reach a Service, from what the API server
// knows, and stops at the first link that is broken or cannot be known.
package explain

import (
	"fmt"
	"slices"

	"github.com/fairlead-lb/fairlead/internal/diagnose"
	"github.com/fairlead-lb/fairlead/internal/model"
)

// State is how a link stands. Only the first four can be the verdict on a chain.
type State string

// The states.
const (
	OK State = "ok"
	// Degraded works, but on fewer nodes, sessions or ports than it should.
	Degraded State = "degraded"
	Unknown  State = "unknown"
	Broken   State = "broken"

	NotNeeded State = "not-needed"
	// NotChecked is another program's part, or is passed over on the way to a fault that the allocator has seen.
	NotChecked State = "not-checked"
	// NotReached comes after the link at which the walk ended.
	NotReached State = "not-reached"
)

// severity is 0 for a state that is no fault.
func (s State) severity() int { return slices.Index([]State{Degraded, Unknown, Broken}, s) + 1 }

// The reasons that no condition has, as the allocator cannot give them or does not look that far.
const (
	NoAllocator          diagnose.Reason = "NoAllocator"
	SomeEndpointsMissing diagnose.Reason = "SomeEndpointsMissing"
	PortConflict                         = diagnose.Reason(model.PortConflict)
	InvalidService                       = diagnose.Reason(model.InvalidService)
	HealthPortFailed                     = diagnose.Reason(model.HealthPortFailed)
)

// Step is one link of a chain.
type Step struct {
	Link  string `json:"link"`
	State State  `json:"state"`
	// Reason and Remedy are for a fault.
	Reason diagnose.Reason `json:"reason,omitempty"`
	Detail string          `json:"detail,omitempty"`
	Remedy string          `json:"remedy,omitempty"`
}

func step(state State, format string, args ...any) Step {
	return Step{State: state, Detail: fmt.Sprintf(format, args...)}
}

func fault(state State, reason diagnose.Reason, cause, remedy string) Step {
	return Step{State: state, Reason: reason, Detail: cause, Remedy: remedy}
}

// stopAt is the step for a finding that does not hold.
func stopAt(f diagnose.Finding) Step {
	if f.Status == model.ConditionFalse {
		return fault(Broken, f.Reason, f.Cause, f.Remedy)
	}
	return fault(Unknown, f.Reason, f.Cause, f.Remedy)
}

// degradedBy is the step for a finding that holds on some nodes and not on others.
func degradedBy(f diagnose.Finding) Step { return fault(Degraded, f.Reason, f.Cause, f.Remedy) }

// Conclusion sums up a chain.
type Conclusion struct {
	Verdict State `json:"verdict"`
	// Reason is that of the Service's conditions. So for a chain that works, it is Announced or NotRequested.
	Reason diagnose.Reason `json:"reason"`
	// Link, Cause and Remedy are those of the worst link, unless the verdict is ok.
	Link   string `json:"link,omitempty"`
	Cause  string `json:"cause,omitempty"`
	Remedy string `json:"remedy,omitempty"`
}

// Works reports whether clients get through, as far as Fairlead has a part in that.
func (c Conclusion) Works() bool { return c.Verdict == OK || c.Verdict == Degraded }

// Chain is the way to one address of a Service.
type Chain struct {
	// Address is an IP address or a host name. It is empty if there is none, or if every node's will do.
	Address string `json:"address,omitempty"`
	Kind    string `json:"kind"`
	Conclusion
	Links []Step `json:"links"`
	// ByHealthPort says that a load balancer brings the traffic, and so that a health check decides where it goes.
	ByHealthPort bool `json:"byHealthPort,omitempty"`

	// admitted names the source ranges of a chain that works, if it has some.
	admitted string
}

// worst returns the first of the chains that have the worst verdict.
func worst(chains []Chain) int {
	found := 0
	for i, chain := range chains {
		if chain.Verdict.severity() > chains[found].Verdict.severity() {
			found = i
		}
	}
	return found
}
