package status

import "net/netip"

// OtherProxy is how the proxy stands that forwards for a speaker-only agent.
type OtherProxy struct {
	// Healthz is where its health is asked. It is not valid if nothing is.
	Healthz netip.AddrPort `json:"healthz,omitzero"`
	// Failure says why the last check did not pass.
	Failure string `json:"failure,omitempty"`
}

// String is a clause.
func (p OtherProxy) String() string {
	switch {
	case p.Failure != "":
		return p.Failure
	case p.Healthz.IsValid():
		return "the other proxy's /healthz at " + p.Healthz.String() + " says 200"
	}
	return "nothing checks the other proxy, since --other-proxy-healthz is empty"
}
