package api

// The conditions that the allocator puts on Services.
const (
	// ConditionNodeAddresses says that the load balancer IPs are the nodes' own addresses.
	ConditionNodeAddresses = "fairlead.io/NodeAddresses"
	// ConditionReviewed gives a Service a new version, so that no write of an earlier leader can land.
	ConditionReviewed = "fairlead.io/Reviewed"
)
