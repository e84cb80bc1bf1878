package dataplane

import (
	"errors"
	"fmt"

	"github.com/fairlead-lb/fairlead/internal/linux/conntrack"
	"github.com/fairlead-lb/fairlead/internal/linux/ipvs"
	"github.com/fairlead-lb/fairlead/internal/model"
)

// Clear removes every virtual server, route and record of ours, and returns the
// UDP flows that went through them. The rules are the caller's to remove, and
// only after a success: without them, a VIP that is left would expose the host.
func Clear(kernel Kernel) (conntrack.Stale, error) {
	w := NewWorker(kernel, Options{})
	left, err := w.readLeftovers()
	if err != nil {
		return nil, err
	}
	found, err := w.survey(left)
	if err != nil {
		return nil, err
	}
	w.ownUnusedRoutes(left)

	errs := []error{kernel.ColdStart.Set(false)}
	if found.probeLeft {
		errs = append(errs, kernel.Servers.WriteServer(ipvs.Delete, ipvs.VirtualServer{Key: ipvs.ProbeKey}))
	}
	stale := conntrack.Stale{}
	for key, s := range w.frontends {
		errs = append(errs, w.remove(s))
		if key.Protocol == model.UDP {
			stale[key] = nil
		}
	}
	if len(found.unrecorded) > 0 {
		errs = append(errs, fmt.Errorf(
			"virtual servers with Fairlead's flag but no route or record are left (%d, such as %s); "+
				"run cleanup with the host's /run/fairlead, or delete them with ipvsadm -D",
			len(found.unrecorded), found.unrecorded[0]))
	}
	return stale, errors.Join(errs...)
}
