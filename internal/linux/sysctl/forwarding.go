package sysctl

import (
	"strings"

	"github.com/fairlead-lb/fairlead/internal/model"
)

// IPv6Forwarding is needed for IPv6 Services, but is the operator's to set:
// turning it on would stop a node that relies on router advertisements from hearing them.
const IPv6Forwarding = "net.ipv6.conf.all.forwarding"

// NeededFor reports whether a family's connections fail without a required setting.
func (s Setting) NeededFor(family model.Family) bool {
	forIPVS := strings.HasPrefix(s.Name, "net.ipv4.vs.") // despite the name, for both families
	return forIPVS || s.Name == "net.ipv4.ip_forward" && family == model.IPv4
}
