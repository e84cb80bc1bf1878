package status

import (
	"net/netip"

	"github.com/fairlead-lb/fairlead/internal/model"
)

// KernelFrontend is what the kernel has for one frontend.
type KernelFrontend struct {
	RealServers []RealServer
	Mismatches  []Mismatch
}

// RealServer is a backend as the kernel has it.
type RealServer struct {
	Addr        netip.AddrPort
	Weight      int
	Connections int
}

// Mismatch is a [Difference], and why the plan is as it is.
type Mismatch struct {
	Difference
	Why string
}

// KernelPreview is what a start would change in the kernel.
type KernelPreview struct {
	Changes   []ServerChange
	Unchanged int
}

// ServerChange is how one virtual server would change.
type ServerChange struct {
	Key        model.FrontendKey
	Mismatches []Mismatch
}
