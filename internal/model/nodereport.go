package model

import (
	"net/netip"
	"slices"
	"time"
)

// MaxReportedBlocks is how many blocks of an [AddrSet] a report may have in all. Each takes under 100 bytes.
const MaxReportedBlocks = 2048

// NodeReport is what one agent has told the API server of its node. It is never modified once made.
type NodeReport struct {
	Node string
	// Written is when the API server took it, by that server's clock.
	Written time.Time
	// ValidFor is how long it counts from then.
	ValidFor time.Duration
	NodeState
}

// Current reports whether it still counts, at a time by the API server's clock.
func (r *NodeReport) Current(now time.Time) bool { return now.Sub(r.Written) <= r.ValidFor }

// NodeState is how a node stands. Nothing in it changes with time alone, or with an endpoint that is one of several.
type NodeState struct {
	Version     string
	SpeakerOnly bool
	// OutOfSync says why the kernel may not have what the cluster asks for. It is empty if it has.
	OutOfSync string
	// Withholding says why the node advertises no VIP at all, if its own state is the cause.
	Withholding string
	Drained     bool

	Sessions []ReportedSession
	// VIPs has all that Services name, but for the ClusterIPs that nobody asked to advertise.
	VIPs []VIPGroup
	// OmittedVIPs counts those that did not fit.
	OmittedVIPs int

	// PassingHealthPorts are the healthCheckNodePorts that say 200, in order.
	PassingHealthPorts PerFamily[[]uint16]
	// ClosedHealthPorts are those that cannot be opened, in order.
	ClosedHealthPorts []uint16

	// Problems are some of ProblemCount. Their objects have no UID.
	Problems     []Problem
	ProblemCount int
}

// NodeSnapshot is what an agent is about to report.
type NodeSnapshot struct {
	Node Object
	// ClusterSize counts the Nodes, all of which may be reporting too.
	ClusterSize int
	State       NodeState
}

// VIPGroup is the VIPs that have one outcome on a node.
type VIPGroup struct {
	Outcome
	Addrs AddrSet
}

// OutcomeOf returns what the node does with a VIP, if it has told.
func (s *NodeState) OutcomeOf(vip netip.Addr) (Outcome, bool) {
	i := slices.IndexFunc(s.VIPs, func(group VIPGroup) bool { return group.Addrs.Has(vip) })
	if i < 0 {
		return Outcome{}, false
	}
	return s.VIPs[i].Outcome, true
}

// ReportedSession is how one BGP session stands.
type ReportedSession struct {
	// Peer names its BGPPeer. It is empty for a router from the flags.
	Peer string
	// Generation is the BGPPeer's that the agent has taken up.
	Generation int64
	// ChangeWaits says that an edit will end the session at the node's turn.
	ChangeWaits bool

	Router netip.Addr
	ASN    uint32 // 0 until a router of any AS has said which
	Up     bool
	// Since is when it came up, by the node's clock. It is zero while it is down.
	Since time.Time
	BFD   string // its state; empty without BFD
	// Error says why it is down, once that is known.
	Error string
	// Offered has the families that the node would send, and Declined those of them that the router does not take.
	Offered, Declined PerFamily[bool]
}

// ReportedCluster is every node with what it has told, at one time.
type ReportedCluster struct {
	// Now is by the API server's clock.
	Now     time.Time
	Nodes   map[string]*Labels
	Reports map[string]*NodeReport
	// ReportsUnknown says that the NodeReports cannot be read.
	ReportsUnknown bool
	Peers          []*PeerSpec
}
