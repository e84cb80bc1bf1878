package ipvs

import (
	"fmt"
	"net/netip"
	"strconv"

	"github.com/fairlead-lb/fairlead/internal/model"
	"github.com/fairlead-lb/fairlead/internal/status"
)

// Absent stands for the side of a difference that lacks the thing.
const Absent = "none"

// Compare returns how a virtual server differs from the frontend's, whoever made it.
// Either may be nil, for none. A real server that only drains is no difference.
func Compare(f *model.Frontend, server *VirtualServer, reals []RealServer) []status.Mismatch {
	var found []status.Mismatch
	note := func(what, has, want, why string) {
		if has != want {
			difference := status.Difference{What: what, Kernel: has, Plan: want}
			found = append(found, status.Mismatch{Difference: difference, Why: why})
		}
	}
	has := Absent
	if server != nil {
		has = server.describe()
	}
	if f == nil {
		note("virtual server", has, Absent, "")
		return found
	}
	note("virtual server", has, serverFor(f).describe(), "")

	present := map[netip.AddrPort]bool{}
	for _, r := range reals {
		present[r.Addr] = true
		role, why := model.RoleNotReady, "it is in no slice"
		if b, listed := f.Backends.Find(r.Addr); listed {
			role, why = b.Role, b.Role.Reason()
		}
		note("real server "+r.Addr.String(), r.describe(), planned(f.Key.Protocol, role, true), why)
	}
	for _, b := range f.Backends {
		if !present[b.Addr.AddrPort()] {
			note("real server "+b.Addr.String(), Absent, planned(f.Key.Protocol, b.Role, false), b.Role.Reason())
		}
	}
	return found
}

// planned describes what a Sync leaves of a backend.
func planned(protocol model.Protocol, role model.Role, present bool) string {
	switch {
	case role.Active():
		return RealServer{Weight: 1}.describe()
	case role.Written(protocol), present && drains(protocol):
		return RealServer{}.describe()
	}
	return Absent
}

// describe gives the settings that decide where a connection goes.
func (s VirtualServer) describe() string {
	text := string(s.Scheduler)
	if s.Flags&Fallback != 0 {
		text += ", fallback"
	}
	if s.Flags&HashPort != 0 {
		text += ", port hashed"
	}
	if s.Flags&Persistent != 0 {
		text += fmt.Sprint(", persistent ", s.Affinity)
	}
	return text
}

func (r RealServer) describe() string {
	if r.Altered {
		return fmt.Sprintf("weight %d, not NAT or limited", r.Weight)
	}
	return "weight " + strconv.Itoa(r.Weight)
}
