package model

import (
	"net/netip"
	"time"
)

// Generation numbers the versions of a node's plan, from 1.
type Generation uint64

// FrontendChange is a frontend that the kernel should have, or give up when Frontend is nil.
type FrontendChange struct {
	Key        FrontendKey
	Frontend   *Frontend
	Generation Generation
	// Bulk marks one of many that follow from a change to the node. A Service's own changes go first.
	Bulk bool
	// Announced says that a route or a 200 rests on it, so it goes first in a start or a repair.
	Announced bool
}

// ForwardingNode is what every frontend of a node depends on.
type ForwardingNode struct {
	Rules     RuleSettings
	Primary   PerFamily[netip.Addr] // the source of the node's own connections to VIPs
	LinkAddrs []netip.Addr
	// HasBeenReady says that the agent has seen the Node Ready.
	HasBeenReady bool
}

// PreviousProxy is what a proxy that has stopped left on the node.
type PreviousProxy struct {
	Present bool
	// VIPs are the addresses that it bound for IPVS. A proxy that used DNAT has none.
	VIPs map[netip.Addr]bool
}

// FrontendState is what the kernel is known to do for a frontend.
type FrontendState uint8

// The states.
const (
	Unknown  FrontendState = iota // it has not been tried
	Unserved                      // new connections may fail
	Serving                       // as planned
	Degraded                      // it serves, though a write for some of its backends fails
)

func (s FrontendState) String() string {
	return [...]string{"unknown", "unserved", "serving", "degraded"}[s]
}

// Served reports whether new connections go where they should.
func (s FrontendState) Served() bool { return s == Serving || s == Degraded }

// Report is how one frontend stands in the kernel.
type Report struct {
	Generation Generation
	State      FrontendState
	// Pending says that this generation is not written yet. State is that of what the kernel had before.
	Pending bool
	// Err is why the last write failed. The write is tried again.
	Err error
}

// Reports is what a forwarder has found since it was last asked.
type Reports struct {
	Frontends map[FrontendKey]Report
	// Urgent names those to read first: they are lost, and a route or a 200
	// rested on them at their last change. A key may repeat.
	Urgent []FrontendKey
	// Foreign has the virtual servers that another program turns out to have (true), or has given up (false).
	Foreign           map[FrontendKey]bool
	MissingSchedulers []Scheduler
	// Passes are the times from when work arrived until all that waited then had been tried.
	Passes []time.Duration
	Status ForwarderStatus
}

// ForwarderStatus is how a forwarder stands as a whole.
type ForwarderStatus struct {
	At time.Time // its last sign of life

	// Adopted says that what the kernel went on serving without an agent has been reported.
	Adopted bool
	// Predecessor says whose that was.
	Predecessor Predecessor
	// ColdStart says that the node has yet to be Ready for the first time under Fairlead.
	ColdStart bool
	// Started says that every frontend has been tried once, and that the kubernetes Service works.
	Started bool

	// RulesLoaded says that the rules which every frontend needs are in the kernel, and in force.
	RulesLoaded bool
	RulesErr    error // why they cannot be written
	// Staging says that a previous proxy's rules still take the new connections.
	Staging bool
	// OtherProxyErr says why the proxy that forwards for a speaker-only agent did not pass its last health check.
	OtherProxyErr error
	// OtherProxyFailed says that it no longer counts as serving for that.
	OtherProxyFailed bool
	// ForwardingErr says which sysctl keeps the node from forwarding a family.
	ForwardingErr PerFamily[error]

	Waiting   int  // frontends that wait for their turn
	Repairing bool // some that were served were lost, and are not back yet
	Repairs   PerDrift[int]
}

// Predecessor is who wrote the entries that an agent finds in the kernel at its start.
type Predecessor uint8

// The predecessors.
const (
	NoPredecessor Predecessor = iota // there were none
	EarlierAgent
	AnotherProxy
)

// Drift is a kind of change that somebody else made to Fairlead's state in the kernel.
type Drift uint8

// The kinds of drift.
const (
	RulesChanged Drift = iota
	RoutesGone
	VirtualServersGone
	RealServersChanged
	SysctlsChanged
)

// PerDrift holds one value for each [Drift].
type PerDrift[T any] [SysctlsChanged + 1]T

// String is the drift's name in metrics. It never changes.
func (d Drift) String() string {
	return PerDrift[string]{"rules", "routes", "virtual-servers", "real-servers", "sysctls"}[d]
}
