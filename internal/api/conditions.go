package api

// The conditions that the allocator puts on Services.
const (
	// ConditionNodeAddresses says that the load balancer IPs are the nodes' own addresses.
	ConditionNodeAddresses = "fairlead.io/NodeAddresses"
	// ConditionReviewed gives a Service a new version, so that no write of an earlier leader can land.
	ConditionReviewed = "fairlead.io/Reviewed"
	// ConditionPoolRequest says which pool the Service named when its addresses were last settled.
	ConditionPoolRequest = "fairlead.io/PoolRequest"
	// ConditionSwapping says that the Service has given up an address for a swap that is not over.
	ConditionSwapping = "fairlead.io/Swapping"
)

// The reasons of [ConditionPoolRequest].
const (
	// ReasonPoolNamed comes with the pool's name as the message.
	ReasonPoolNamed   = "PoolNamed"
	ReasonNoPoolNamed = "NoPoolNamed"
)
