package diagnose

import (
	"fmt"

	"github.com/fairlead-lb/fairlead/internal/model"
)

// Reason names a finding, as the reason of a condition. Where the allocator has an Event, it is that Event's.
type Reason string

// The reasons. docs/reference/status.md has each.
const (
	Assigned            Reason = "Assigned"
	AssignedWithProblem Reason = "AssignedWithProblem"
	UnknownClass        Reason = Reason(model.UnknownClass)
	Pending             Reason = "Pending"

	Announced            Reason = "Announced"
	NotRequested         Reason = "NotRequested"
	NoAddress            Reason = "NoAddress"
	NoAgent              Reason = "NoAgent"
	NoEndpoints          Reason = "NoEndpoints"
	NoLocalEndpoints     Reason = "NoLocalEndpoints"
	NotServed            Reason = "NotServed"
	NodesNotServing      Reason = "NodesNotServing"
	NodesDrained         Reason = "NodesDrained"
	NodesUnavailable     Reason = "NodesUnavailable"
	NodesNotSelected     Reason = "NodesNotSelected"
	InvalidAdvertisement Reason = Reason(model.InvalidAdvertisement)
	AggregateWithheld    Reason = "AggregateWithheld"
	NoLink               Reason = "NoLink"
	NoOwner              Reason = "NoOwner"
	NoPeer               Reason = Reason(model.NoPeer)
	OutsidePrefixes      Reason = "OutsidePrefixes"
	NotCarried           Reason = "NotCarried"
	FamilyNotNegotiated  Reason = "FamilyNotNegotiated"
	SessionsDown         Reason = "SessionsDown"
	Withheld             Reason = "Withheld"

	Valid            Reason = "Valid"
	Invalid          Reason = "Invalid"
	Established      Reason = "Established"
	NoNode           Reason = "NoNode"
	SomeSessionsDown Reason = "SomeSessionsDown"
	Progressing      Reason = "Progressing"
)

// Link is a part of the chain that has to hold for a client to reach a Service.
type Link uint8

// The links, in the order in which each needs the one before it.
const (
	AddressLink Link = iota
	EndpointsLink
	KernelLink
	AnnouncementLink
	SessionLink
	HealthPortLink
)

func (l Link) String() string {
	return [...]string{"address", "endpoints", "kernel", "announcement", "session", "health port"}[l]
}

// Finding says whether something holds, and why.
type Finding struct {
	Status model.ConditionStatus
	Reason Reason
	// Link is where a Service's chain breaks, unless Status is true.
	Link Link
	// Cause and Remedy are clauses. Remedy is empty if none is needed, or if Cause quotes a text that has it.
	Cause, Remedy string
}

// Holds reports whether the finding is known to be true.
func (f Finding) Holds() bool { return f.Status == model.ConditionTrue }

// Message joins the cause and the remedy.
func (f Finding) Message() string {
	if f.Remedy == "" {
		return f.Cause
	}
	return f.Cause + "; " + f.Remedy
}

// Condition returns the finding for an object's status, without its time.
func (f Finding) Condition(kind model.ConditionType, generation int64) model.Condition {
	return model.Condition{
		Type:       kind,
		Status:     f.Status,
		Reason:     string(f.Reason),
		Message:    f.Message(),
		Generation: generation,
	}
}

func holds(reason Reason, format string, args ...any) Finding {
	return Finding{Status: model.ConditionTrue, Reason: reason, Cause: fmt.Sprintf(format, args...)}
}
