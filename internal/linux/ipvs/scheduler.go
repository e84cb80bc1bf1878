package ipvs

import (
	"errors"
	"net/netip"

	"github.com/fairlead-lb/fairlead/internal/model"
)

// ProbeKey is the virtual server that [ProbeScheduler] makes for a moment. No packet has that destination.
var ProbeKey = model.KeyOf(netip.AddrPortFrom(netip.IPv4Unspecified(), 1), model.TCP)

// ProbeScheduler returns [ErrNoScheduler] if the kernel cannot load a scheduler. Only using it shows that.
func ProbeScheduler(kernel Kernel, scheduler model.Scheduler) error {
	probe := VirtualServer{Key: ProbeKey, Scheduler: scheduler, Flags: Ours}
	err := kernel.WriteServer(Add, probe)
	if errors.Is(err, ErrExists) { // an earlier process was killed just here
		err = kernel.WriteServer(Update, probe)
	}
	if err != nil {
		return err
	}
	return kernel.WriteServer(Delete, probe)
}
