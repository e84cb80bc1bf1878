// Package host checks that a machine is fit to run the agent, takes charge of
// its kernel, and prepares or clears it. A check that fails gives one message
// with the remedy, and comes before any write.
package host

import (
	"errors"
	"fmt"
	"time"

	"github.com/fairlead-lb/fairlead/internal/linux/ipvs"
	"github.com/fairlead-lb/fairlead/internal/linux/localroute"
	"github.com/fairlead-lb/fairlead/internal/linux/nft"
	"github.com/fairlead-lb/fairlead/internal/linux/sysctl"
)

const (
	// StateDir holds the lock and the record of our virtual servers. It must be the host's,
	// and like the kernel's state it is gone after a reboot.
	StateDir = "/run/fairlead"
	// Socket is where the agent serves its reports.
	Socket = StateDir + "/agent.sock"
	// HandoverSocket is where the agent in charge is asked for the node.
	HandoverSocket = StateDir + "/handover.sock"
)

// ErrNoIPVS is what [OpenToRead] wraps on a kernel that lacks it.
var ErrNoIPVS = errors.New("this kernel has no IPVS")

// Host is the means to read and write Fairlead's state in this kernel.
type Host struct {
	Rules   *nft.Linux
	Routes  *localroute.Netlink
	Servers *ipvs.Netlink
	Sysctls *sysctl.Polled
	Ledger  *Ledger
}

// OpenToRead checks the machine. No call to the kernel may then take longer than timeout.
// The caller writes nothing, or only while it holds a [Lock].
func OpenToRead(timeout time.Duration) (_ *Host, err error) {
	if err := CheckRelease(Release()); err != nil {
		return nil, err
	}
	if err := CheckPrivileges(); err != nil {
		return nil, err
	}

	n := &Host{Sysctls: sysctl.NewPolled(sysctl.Find()), Ledger: newLedger(StateDir)}
	defer func() {
		if err != nil {
			n.Close()
		}
	}()
	n.Servers, err = ipvs.Open(timeout)
	if err != nil {
		return nil, fmt.Errorf("%w (%w); "+
			"run \"fairlead init\" as root to load the module ip_vs, or boot a kernel that has it", ErrNoIPVS, err)
	}
	n.Rules, err = nft.Open(timeout)
	if err != nil {
		return nil, fmt.Errorf("this kernel has no nf_tables (%w); "+
			"run \"fairlead init\" as root to load the module nf_tables, or boot a kernel that has it", err)
	}
	n.Routes, err = localroute.Open(timeout)
	if err != nil {
		return nil, fmt.Errorf("open a netlink socket: %w", err)
	}
	return n, nil
}

// Close gives up the sockets and files, and leaves the kernel as it is.
func (n *Host) Close() {
	n.Sysctls.Close()
	if n.Rules != nil {
		n.Rules.Close()
	}
	if n.Routes != nil {
		n.Routes.Close()
	}
	if n.Servers != nil {
		n.Servers.Close()
	}
}
