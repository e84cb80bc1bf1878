package status

// Preview is the report of a dry run.
type Preview struct {
	Changes   []Change  `json:"changes"`
	Unchanged int       `json:"unchanged"`
	Foreign   []string  `json:"foreign"`
	Leftovers string    `json:"leftovers,omitempty"`
	Routes    []Route   `json:"routes"`
	Problems  []Problem `json:"problems"`
	// OtherProxy is nil unless the agent would be speaker-only.
	OtherProxy *OtherProxy `json:"otherProxy,omitempty"`
}

// Change is one way in which a virtual server would change.
type Change struct {
	Frontend string `json:"frontend"`
	Service  string `json:"service,omitempty"`
	Difference
	Reason string `json:"reason,omitempty"`
}
