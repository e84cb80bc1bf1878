// Package ipvs keeps the kernel's virtual and real servers as the plan wants them.
package ipvs

import (
	"errors"
	"net/netip"
	"time"

	"github.com/fairlead-lb/fairlead/internal/model"
)

// The failures that callers tell apart.
var (
	ErrExists      = errors.New("it exists already")
	ErrNotFound    = errors.New("it does not exist")
	ErrNoScheduler = errors.New("the kernel cannot load the scheduler")
	ErrBadAddress  = errors.New("the kernel takes no real server at that address")
	ErrTimeout     = errors.New("IPVS did not answer")
	ErrForeign     = errors.New("another program has the virtual server")
)

// Op is a kind of write.
type Op uint8

// The kinds of write.
const (
	Add Op = iota
	Update
	Delete
)

func (op Op) String() string { return [...]string{"add", "update", "delete"}[op] }

// Flags are the flags of a virtual server.
type Flags uint32

// The flags that Fairlead sets. Fallback and HashPort mean this to sh and mh only.
const (
	Persistent Flags = 0x1
	Fallback   Flags = 0x8 // hash again when the chosen server has weight 0
	HashPort   Flags = 0x10
	// Ours is the third scheduler flag, which no scheduler reads. IPVS has no other place for an owner.
	Ours Flags = 0x20
)

// VirtualServer is a virtual server.
type VirtualServer struct {
	Key       model.FrontendKey
	Scheduler model.Scheduler
	Flags     Flags
	Affinity  time.Duration
}

// Foreign reports whether another program made the virtual server.
func (s VirtualServer) Foreign() bool { return s.Flags&Ours == 0 }

// RealServer is a real server.
type RealServer struct {
	Addr   netip.AddrPort
	Weight int

	// These are only read.
	Connections int
	Altered     bool // it has a forwarding method or a limit that Fairlead never sets
}

// RealWrite is one write to a real server of the virtual server at Key.
type RealWrite struct {
	Op   Op
	Key  model.FrontendKey
	Real RealServer
}

// Kernel is the IPVS table of one network namespace.
type Kernel interface {
	// Servers lists the virtual servers that have an address, in the order in which a flush would delete them.
	Servers() ([]VirtualServer, error)
	// ReadServer returns one virtual server alone, which costs the same however many real servers it has.
	ReadServer(model.FrontendKey) (VirtualServer, error)
	// Read returns one virtual server and its real servers.
	Read(model.FrontendKey) (VirtualServer, []RealServer, error)
	WriteServer(Op, VirtualServer) error
	WriteReal(Op, model.FrontendKey, RealServer) error
	// AddServers and WriteReals make many writes in order, and return the result of each.
	// One that fails stops no other.
	AddServers([]VirtualServer) []error
	WriteReals([]RealWrite) []error
}

// serverFor returns the virtual server of a frontend.
func serverFor(f *model.Frontend) VirtualServer {
	s := VirtualServer{Key: f.Key, Scheduler: f.Scheduler, Flags: Ours, Affinity: f.Affinity}
	if f.Affinity > 0 {
		s.Flags |= Persistent
	}
	// Without Fallback, a draining server refuses its share of the clients.
	if f.Scheduler == model.SourceHash || f.Scheduler == model.MaglevHash {
		s.Flags |= Fallback
	}
	if f.Scheduler == model.MaglevHash && !f.HashSourceOnly {
		s.Flags |= HashPort
	}
	return s
}
