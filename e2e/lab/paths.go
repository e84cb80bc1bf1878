package lab

import (
	"encoding/json"
	"fmt"
	"net"
	"net/netip"
	"regexp"
	"slices"
	"strconv"
	"strings"
)

// Path is what a router has heard of a prefix from one node.
type Path struct {
	// Communities are sorted, and in numbers: 65535:65281 for no-export, or 65000:1:2.
	Communities []string
	// LocalPreference is 100 where the node sent none.
	LocalPreference int
}

const defaultLocalPreference = 100

var birdCommunity = regexp.MustCompile(`\(([\d, ]+)\)`)

// Paths returns BIRD's for exactly this prefix, by the node that is the next hop.
func (r *Router) Paths(prefix netip.Prefix) (map[string]Path, error) {
	listing, err := r.Command("show route " + prefix.String() + " all")
	if err != nil {
		return nil, err
	}
	paths := map[string]Path{}
	for _, entry := range strings.Split(listing, "\tvia ")[1:] {
		var path Path
		for line := range strings.Lines(entry) {
			name, value, _ := strings.Cut(strings.TrimSpace(line), ": ")
			switch name {
			case "BGP.local_pref":
				path.LocalPreference, err = strconv.Atoi(value)
			case "BGP.community", "BGP.large_community":
				for _, match := range birdCommunity.FindAllStringSubmatch(value, -1) {
					community := strings.NewReplacer(",", ":", " ", "").Replace(match[1])
					path.Communities = append(path.Communities, community)
				}
			}
		}
		slices.Sort(path.Communities)
		paths[r.nodeName(net.ParseIP(strings.Fields(entry)[0]))] = path
	}
	return paths, err
}

// frrCommunities are the names that FRR has for the well-known ones.
var frrCommunities = strings.NewReplacer(
	"no-export", "65535:65281", "no-advertise", "65535:65282", "blackhole", "65535:666", "graceful-shutdown", "65535:0")

// Paths returns FRR's for exactly this prefix, by the node that is the next hop.
func (f *FRR) Paths(prefix netip.Prefix) (map[string]Path, error) {
	family := "ipv6"
	if prefix.Addr().Is4() {
		family = "ipv4"
	}
	text, err := f.Command("bgpd", fmt.Sprintf("show bgp %s unicast %s json", family, prefix))
	if err != nil {
		return nil, err
	}
	var route struct {
		Paths []struct {
			Community, LargeCommunity struct{ String string }
			LocPrf                    *int
			NextHops                  []struct{ IP net.IP }
		}
	}
	if err := json.Unmarshal([]byte(text), &route); err != nil {
		return nil, fmt.Errorf("read bgpd's route to %s: %w", prefix, err)
	}
	paths := map[string]Path{}
	for _, p := range route.Paths {
		path := Path{LocalPreference: defaultLocalPreference}
		if p.LocPrf != nil {
			path.LocalPreference = *p.LocPrf
		}
		communities := frrCommunities.Replace(p.Community.String) + " " + p.LargeCommunity.String
		path.Communities = slices.Sorted(strings.FieldsSeq(communities))
		paths[f.nodeName(p.NextHops[0].IP)] = path
	}
	return paths, nil
}
