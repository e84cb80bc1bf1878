package status

// Layer2Link is how the election on one link stands.
type Layer2Link struct {
	Link string `json:"link"`
	// OtherNodes counts those whose heartbeats are heard.
	OtherNodes int `json:"otherNodes"`
	VIPs       int `json:"vips"`
	// Owned counts the VIPs that this node answers for.
	Owned int `json:"owned"`
}

// Layer2Owner says who answers ARP or NDP for a VIP on one link.
type Layer2Owner struct {
	Link string `json:"link"`
	// Node is empty if none does.
	Node string `json:"node,omitempty"`
}
