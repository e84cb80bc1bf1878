package status

import "net/netip"

// HandBack is how a node hands stray connections back to their owners. The counts are since the agent started.
type HandBack struct {
	// Wanted says that the flags ask for it.
	Wanted bool `json:"wanted"`
	On     bool `json:"on"`
	// Off says why it is not on.
	Off string `json:"off,omitempty"`

	// Strays counts the connections whose owner was looked for.
	Strays     uint64 `json:"strays"`
	HandedBack uint64 `json:"handedBack"`
	Orphans    uint64 `json:"orphans"`
	Unpinnable uint64 `json:"unpinnable"`
	// Undelivered counts those that were handed back, and reset since their segments did not arrive.
	Undelivered uint64 `json:"undelivered"`
	// RefusedForLoad counts the packets that were dropped with no search.
	RefusedForLoad uint64 `json:"refusedForLoad"`

	AsksSent         uint64 `json:"asksSent"`
	AsksAnswered     uint64 `json:"asksAnswered"`
	RejectedMessages uint64 `json:"rejectedMessages"`

	PinsAway int `json:"pinsAway"`
	PinsHome int `json:"pinsHome"`
}

// Pin is a connection that is handed back, by this node or to it.
type Pin struct {
	Client    netip.AddrPort `json:"client"`
	Frontend  netip.AddrPort `json:"frontend"`
	Direction string         `json:"direction"`
	// Owner is the node that carries the connection. It is empty if no Node has the address any more.
	Owner        string     `json:"owner"`
	OwnerAddress netip.Addr `json:"ownerAddress"`
	Segments     uint64     `json:"segments"`
}
