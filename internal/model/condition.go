package model

import (
	"slices"
	"time"
)

// ConditionType names a condition.
type ConditionType string

// The conditions.
const (
	// ReadyCondition sums up a BGPPeer, an AddressPool or an Advertisement. The next four are the last one's details.
	ReadyCondition ConditionType = "Ready"
	// Accepted is false for an invalid Advertisement, which has no other detail.
	Accepted ConditionType = "Accepted"
	// Resolved is false while a pool or a peer that it names is missing, or it selects no node.
	Resolved ConditionType = "Resolved"
	// Conflicted is true while an older Advertisement has its way on some route.
	Conflicted ConditionType = "Conflicted"
	// Aggregated is false while some VIP keeps its host route, as its aggregate is wider than the pools.
	Aggregated ConditionType = "Aggregated"

	// AddressAssigned is true while a LoadBalancer Service has an address.
	AddressAssigned ConditionType = "fairlead.io/AddressAssigned"
	// Announced is true while some node advertises each of its addresses.
	Announced ConditionType = "fairlead.io/Announced"
)

// ServiceConditions are those that sum up a Service, in their order.
var ServiceConditions = [...]ConditionType{AddressAssigned, Announced}

// ConditionStatus says whether a condition holds.
type ConditionStatus string

// The statuses, as the API spells them.
const (
	ConditionTrue    ConditionStatus = "True"
	ConditionFalse   ConditionStatus = "False"
	ConditionUnknown ConditionStatus = "Unknown"
)

// Condition is one finding on an object.
type Condition struct {
	Type       ConditionType
	Status     ConditionStatus
	Reason     string
	Message    string
	Generation int64     // of the object that was looked at
	Since      time.Time // when Status last changed
}

// FindCondition returns the zero value if there is none of the type.
func FindCondition(conditions []Condition, kind ConditionType) Condition {
	i := slices.IndexFunc(conditions, func(c Condition) bool { return c.Type == kind })
	if i < 0 {
		return Condition{}
	}
	return conditions[i]
}

// SessionCount counts a BGPPeer's sessions, on the nodes that report.
type SessionCount struct{ Established, Wanted int }

// ObjectStatus is the part of an object's status that sums up the cluster.
type ObjectStatus struct {
	Conditions []Condition
	Sessions   SessionCount // only a BGPPeer has any
}

// Equal reports whether both are the same.
func (s ObjectStatus) Equal(other ObjectStatus) bool {
	return s.Sessions == other.Sessions && slices.Equal(s.Conditions, other.Conditions)
}
