package dataplane

import (
	"errors"

	"github.com/fairlead-lb/fairlead/internal/linux/ipvs"
	"github.com/fairlead-lb/fairlead/internal/linux/nft"
	"github.com/fairlead-lb/fairlead/internal/model"
)

// Inspection is what the kernel has for one frontend.
type Inspection struct {
	Reals       []ipvs.RealServer
	Differences []ipvs.Difference
}

// InspectServer compares a virtual server with its frontend, or with nothing when that is nil. It only reads.
func (d *Dataplane) InspectServer(key model.FrontendKey, f *model.Frontend) (Inspection, error) {
	server, reals, err := d.kernel.Servers.Read(key)
	switch missing := errors.Is(err, ipvs.ErrNotFound); {
	case missing && f == nil:
		return Inspection{}, nil
	case missing:
		return Inspection{Differences: ipvs.Compare(f, nil, nil)}, nil
	case err != nil:
		return Inspection{}, err
	case f == nil:
		return Inspection{reals, []ipvs.Difference{{What: "virtual server", Kernel: server.Describe(), Plan: ipvs.Absent}}}, nil
	}
	return Inspection{reals, ipvs.Compare(f, &server, reals)}, nil
}

// Inspect is InspectServer with the frontend's route and rules as well.
func (d *Dataplane) Inspect(f *model.Frontend) (Inspection, error) {
	found, err := d.InspectServer(f.Key, f)
	note := func(what string, has, want bool, readErr error) {
		words := map[bool]string{true: "present", false: ipvs.Absent}
		if err = errors.Join(err, readErr); readErr == nil && has != want {
			found.Differences = append(found.Differences, ipvs.Difference{What: what, Kernel: words[has], Plan: words[want]})
		}
	}
	if f.Virtual {
		local, err := d.kernel.Routes.Local(f.Key.Addr())
		note("local route", local, true, err)
	}
	present, readErr := d.rules.Present()
	if note("nftables rules", present, true, readErr); !present {
		return found, err
	}
	for e, want := range nft.Expected(f.Key, nft.ElementsOf(f)) {
		has, err := d.kernel.Rules.Has(e)
		note("element of "+e.SetName(), has, want, err)
	}
	return found, err
}
