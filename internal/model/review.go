package model

import "time"

// ReviewedCluster is all that it takes to say what is wrong with the Advertisements, and which VIPs nothing carries.
type ReviewedCluster struct {
	Policy
	// Conditions are those that each Advertisement has now, by its name.
	Conditions map[string][]Condition
	Namespaces map[string]*Labels
	Nodes      []*Labels
	Services   []*Service
	Peers      []*PeerSpec
	// HasFlagPeers says that the agents' flags are known to name a router.
	HasFlagPeers bool
}

// ReviewedAdvertisement is an Advertisement with its status.
type ReviewedAdvertisement struct {
	*Advertisement
	Conditions []Condition
}

// ConditionType names a condition of an Advertisement.
type ConditionType string

// The conditions.
const (
	// Accepted is false for an invalid Advertisement, which has no other condition.
	Accepted ConditionType = "Accepted"
	// Resolved is false while a pool or a peer that it names is missing, or it selects no node.
	Resolved ConditionType = "Resolved"
	// Conflicted is true while an older Advertisement has its way on some route.
	Conflicted ConditionType = "Conflicted"
	// Aggregated is false while some VIP keeps its host route, as its aggregate is wider than the pools.
	Aggregated ConditionType = "Aggregated"
)

// Condition is one finding on an Advertisement.
type Condition struct {
	Type       ConditionType
	Status     bool
	Reason     string
	Message    string
	Generation int64     // of the Advertisement that was looked at
	Since      time.Time // when Status last changed
}
