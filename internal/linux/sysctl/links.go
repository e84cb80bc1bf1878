package sysctl

import (
	"os"
	"path/filepath"
	"strings"
)

// LinkParameter is a parameter that each link has a value of.
type LinkParameter struct{ protocol, name string }

// The parameters of links that Fairlead reads.
var (
	ARPIgnore   = LinkParameter{"ipv4", "arp_ignore"}
	ARPAnnounce = LinkParameter{"ipv4", "arp_announce"}
	ProxyARP    = LinkParameter{"ipv4", "proxy_arp"}
	DisableIPv6 = LinkParameter{"ipv6", "disable_ipv6"}
)

// Two names that stand where a link's does.
const (
	AllLinks = "all"
	NewLinks = "default"
)

// Of returns the parameter's name for a link. As for sysctl(8), a dot in the link's name becomes a slash.
func (p LinkParameter) Of(link string) string {
	return "net." + p.protocol + ".conf." + strings.ReplaceAll(link, ".", "/") + "." + p.name
}

// OfEachLink reads a parameter of every link, and of [AllLinks] and [NewLinks].
// It leaves out what it cannot read, since links come and go.
func (t Tree) OfEachLink(p LinkParameter) map[string]int {
	entries, _ := os.ReadDir(filepath.Join(string(t), p.protocol, "conf")) // the kernel may lack the protocol
	values := map[string]int{}
	for _, entry := range entries {
		value, err := t.Get(p.Of(entry.Name()))
		if err == nil {
			values[entry.Name()] = value
		}
	}
	return values
}
