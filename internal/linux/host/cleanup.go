package host

import (
	"context"
	"errors"
	"io/fs"
	"os"

	"github.com/fairlead-lb/fairlead/internal/dataplane"
)

// Kernel returns what a dataplane writes to.
func (n *Host) Kernel(flows dataplane.Sweeper) dataplane.Kernel {
	return dataplane.Kernel{Rules: n.Rules, Routes: n.Routes, Servers: n.Servers, Ledger: n.Ledger, Flows: flows}
}

// Cleanup removes all that is Fairlead's and nothing else. It leaves the
// modules and the sysctls, which others may have come to rely on.
func (n *Host) Cleanup(ctx context.Context) error {
	flows, err := dataplane.New(n.Kernel(nil), 0).Clear()
	if err != nil {
		return err
	}
	if err := errors.Join(n.Rules.Delete(ctx), n.Routes.DeleteLink(), flows.Delete()); err != nil {
		return err
	}
	// The ledger stays if it holds files that are not ours. A killed agent leaves its socket.
	for _, path := range []string{string(n.Ledger), Socket} {
		if err := os.Remove(path); err != nil && !errors.Is(err, fs.ErrNotExist) && !errors.Is(err, fs.ErrExist) {
			return err
		}
	}
	return nil
}
