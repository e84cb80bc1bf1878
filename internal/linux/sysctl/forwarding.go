package sysctl

import (
	"errors"
	"fmt"
	"io/fs"
	"strings"

	"github.com/fairlead-lb/fairlead/internal/model"
)

// IPv6Forwarding is needed for IPv6 Services, but is the operator's to set:
// turning it on would stop a node that relies on router advertisements from hearing them.
const IPv6Forwarding = "net.ipv6.conf.all.forwarding"

// Forwarding has the parameter that turns it on for each family.
var Forwarding = model.PerFamily[string]{"net.ipv4.ip_forward", IPv6Forwarding}

// CheckForwarding says so if the node forwards no packet of a family. A failure to read is no proof of that.
func (t Tree) CheckForwarding(family model.Family) error {
	value, err := t.Get(Forwarding[family])
	if err == nil && value == 0 || errors.Is(err, fs.ErrNotExist) {
		return fmt.Errorf("%s forwarding is off; set %s=1", family, Forwarding[family])
	}
	return nil
}

// NeededFor reports whether a family's connections fail without a required setting.
func (s Setting) NeededFor(family model.Family) bool {
	forIPVS := strings.HasPrefix(s.Name, "net.ipv4.vs.") // despite the name, for both families
	return forIPVS || s.Name == "net.ipv4.ip_forward" && family == model.IPv4
}
