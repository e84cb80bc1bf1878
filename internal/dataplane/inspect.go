package dataplane

import (
	"errors"
	"sync"

	"github.com/fairlead-lb/fairlead/internal/linux/ipvs"
	"github.com/fairlead-lb/fairlead/internal/linux/nft"
	"github.com/fairlead-lb/fairlead/internal/model"
	"github.com/fairlead-lb/fairlead/internal/status"
)

// Inspector compares frontends with the kernel, for people to read. It only reads, and is safe for concurrent use.
type Inspector struct {
	mu     sync.Mutex
	kernel Kernel
}

// NewInspector returns an Inspector. The kernel's handles must not be a worker's.
func NewInspector(kernel Kernel) *Inspector { return &Inspector{kernel: kernel} }

// Inspect returns what the kernel has for a frontend: its virtual server, its route and its rules.
func (i *Inspector) Inspect(f *model.Frontend) (status.KernelFrontend, error) {
	i.mu.Lock()
	defer i.mu.Unlock()
	found, err := inspectServer(i.kernel.Servers, f.Key, f)
	note := func(what string, has, want bool, readErr error) {
		err = errors.Join(err, readErr)
		if readErr == nil && has != want {
			difference := status.Difference{What: what, Kernel: presence(has), Plan: presence(want)}
			found.Mismatches = append(found.Mismatches, status.Mismatch{Difference: difference})
		}
	}

	held := nft.ElementsOf(f)
	if f.Binding == model.VIP {
		local, readErr := i.kernel.Routes.Local(f.Key.Addr())
		note("local route", local, true, readErr)
		held = append([]nft.Element{nft.Guard(f.Key.Addr())}, held...)
	}
	if f.Binding == model.Intercepted {
		local, readErr := i.kernel.Routes.Local(f.Via)
		note("local route to the ClusterIP", local, true, readErr)
	}
	mode, readErr := i.kernel.Rules.Mode()
	note("nftables rules", mode == nft.Active, true, readErr)
	if mode == nft.Absent {
		return found, err
	}
	for e, want := range nft.Expected(f.Key, held) {
		has, readErr := i.kernel.Rules.Has(e)
		note("element of "+e.SetName(), has, want, readErr)
	}
	return found, err
}

func presence(present bool) string {
	if present {
		return "present"
	}
	return ipvs.Absent
}

// inspectServer compares a virtual server with its frontend, or with nothing when that is nil.
func inspectServer(kernel ipvs.Kernel, key model.FrontendKey, f *model.Frontend) (status.KernelFrontend, error) {
	server, reals, err := kernel.Read(key)
	if errors.Is(err, ipvs.ErrNotFound) {
		return status.KernelFrontend{Mismatches: ipvs.Compare(f, nil, nil)}, nil
	}
	if err != nil {
		return status.KernelFrontend{}, err
	}
	found := status.KernelFrontend{Mismatches: ipvs.Compare(f, &server, reals)}
	for _, r := range reals {
		found.RealServers = append(found.RealServers,
			status.RealServer{Addr: r.Addr, Weight: r.Weight, Connections: r.Connections})
	}
	return found, nil
}
