package ipvs

import (
	"fmt"
	"net/netip"
	"strconv"

	"github.com/fairlead-lb/fairlead/internal/model"
)

// Difference is one thing that the kernel does not have as planned.
type Difference struct{ What, Kernel, Plan, Why string }

// Absent stands for the side of a [Difference] that lacks the thing.
const Absent = "none"

// Compare returns how a virtual server differs from the frontend's, whoever
// made it. A nil server is missing. A real server that only drains is no difference.
func Compare(f *model.Frontend, server *VirtualServer, reals []RealServer) []Difference {
	var found []Difference
	note := func(d Difference) {
		if d.Kernel != d.Plan {
			found = append(found, d)
		}
	}
	if want := serverFor(f).Describe(); server == nil {
		note(Difference{What: "virtual server", Kernel: Absent, Plan: want})
	} else {
		note(Difference{What: "virtual server", Kernel: server.Describe(), Plan: want})
	}

	present := map[netip.AddrPort]bool{}
	for _, r := range reals {
		present[r.Addr] = true
		role, why := model.RoleNotReady, "it is in no slice"
		if b, listed := f.Backends.Find(r.Addr); listed {
			role, why = b.Role, b.Role.Reason()
		}
		note(Difference{"real server " + r.Addr.String(), r.describe(), planned(f, role, true), why})
	}
	for _, b := range f.Backends {
		if !present[b.Addr] {
			note(Difference{"real server " + b.Addr.String(), Absent, planned(f, b.Role, false), b.Role.Reason()})
		}
	}
	return found
}

// planned describes what a Sync leaves of a backend.
func planned(f *model.Frontend, role model.Role, present bool) string {
	switch {
	case role.Active():
		return RealServer{Weight: 1}.describe()
	case f.Key.Protocol != model.UDP && (present || role.Eligible()):
		return RealServer{}.describe()
	}
	return Absent
}

// Describe gives the settings that decide where a connection goes.
func (s VirtualServer) Describe() string {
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
