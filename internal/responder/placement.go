package responder

import (
	"fmt"
	"maps"
	"net/netip"
	"slices"

	"github.com/fairlead-lb/fairlead/internal/l2"
	"github.com/fairlead-lb/fairlead/internal/model"
)

// placement says which links carry each VIP, and why none or fewer do.
type placement struct {
	byLink   map[int]*linkVIPs // by the link's index
	problems []model.Layer2Problem
	// warnedOfKernel says that on some link the kernel answers too. No event tells when that ends.
	warnedOfKernel bool
}

// linkVIPs says of each VIP on a link whether this node can serve it.
type linkVIPs struct {
	link   l2.Link
	served map[netip.Addr]bool
}

func (p *placement) addProblem(vip netip.Addr, format string, args ...any) {
	problem := model.Layer2Problem{VIP: vip, Message: fmt.Sprintf(format, args...)}
	if vip.IsValid() || !slices.Contains(p.problems, problem) {
		p.problems = append(p.problems, problem)
	}
}

func (p *placement) addNodeProblem(format string, args ...any) {
	p.addProblem(netip.Addr{}, format, args...)
}

func place(vips map[netip.Addr]model.Layer2VIP, links []l2.Link, kernelSendsARP func(link string) bool) placement {
	placed := placement{byLink: map[int]*linkVIPs{}}
	byName := map[string]l2.Link{}
	var withSubnets []l2.Link // most links are pods', and have only a link-local one
	for _, link := range links {
		byName[link.Name] = link
		isGlobal := func(prefix netip.Prefix) bool { return prefix.Addr().IsGlobalUnicast() }
		if link.Ethernet && link.Master == "" && slices.ContainsFunc(link.Addrs, isGlobal) {
			withSubnets = append(withSubnets, link)
		}
	}

	// In order, so that the same VIPs are past the limit each time.
	for _, addr := range slices.SortedFunc(maps.Keys(vips), netip.Addr.Compare) {
		vip := vips[addr]
		var chosen []l2.Link
		for _, name := range vip.Links.Names {
			if link, exists := byName[name]; exists {
				chosen = append(chosen, link)
			}
		}
		for _, link := range withSubnets {
			if vip.Links.BySubnet && link.Holds(addr) && !slices.Contains(vip.Links.Names, link.Name) {
				chosen = append(chosen, link)
			}
		}
		if len(chosen) == 0 && vip.Served {
			placed.addProblem(addr, "%s", whyNoLink(vip.Links))
		}
		for _, link := range chosen {
			placed.add(link, addr, vip.Served)
		}
	}
	placed.warnOfKernel(links, kernelSendsARP)
	return placed
}

func whyNoLink(links model.Layer2Links) string {
	if links.BySubnet {
		return "none of its links has a subnet that holds the address; " +
			"name one in the Advertisement's spec.layer2.interfaces, or leave the node out by spec.nodeSelector"
	}
	return fmt.Sprintf("it has none of the links %q; "+
		"correct the Advertisement's spec.layer2.interfaces, or leave the node out by spec.nodeSelector", links.Names)
}

func (p *placement) add(link l2.Link, vip netip.Addr, served bool) {
	if fault := faultOf(link, model.FamilyOf(vip)); fault != "" {
		p.addNodeProblem("%s", fault)
		return
	}
	wanted := p.byLink[link.Index]
	if wanted == nil {
		wanted = &linkVIPs{link: link, served: map[netip.Addr]bool{}}
		p.byLink[link.Index] = wanted
	}
	if len(wanted.served) == model.MaxLayer2VIPs {
		p.addProblem(vip, "%s has %d lower layer 2 addresses, which is the limit; advertise some over BGP",
			link.Name, model.MaxLayer2VIPs)
		return
	}
	wanted.served[vip] = served
}

// faultOf says why a link can carry no VIP of a family, if that is so.
func faultOf(link l2.Link, family model.Family) string {
	switch {
	case link.Master != "":
		return fmt.Sprintf("it answers for no VIP on %s, which is a port of %s; "+
			"name that in the Advertisement's spec.layer2.interfaces", link.Name, link.Master)
	case link.VRF != "":
		return fmt.Sprintf("it answers for no VIP on %s, since replies would not return through the VRF %s; "+
			"advertise the VIPs there over BGP, or take the link out of the VRF", link.Name, link.VRF)
	case !link.Ethernet:
		return fmt.Sprintf("it answers for no VIP on %s, which is no Ethernet link with ARP; "+
			"name another in the Advertisement's spec.layer2.interfaces", link.Name)
	case !link.Up:
		return fmt.Sprintf("it answers for no VIP on %s, which is down; bring it up, or see to its cable", link.Name)
	case family == model.IPv6 && !link.Addr(family).IsValid():
		return fmt.Sprintf("it answers for no IPv6 VIP on %s, which has no IPv6 address; turn IPv6 on there", link.Name)
	}
	return ""
}

// warnOfKernel finds VIPs that another proxy has made addresses of the host, so that every node answers ARP for them.
func (p *placement) warnOfKernel(links []l2.Link, kernelSendsARP func(link string) bool) {
	for _, index := range slices.Sorted(maps.Keys(p.byLink)) {
		wanted := p.byLink[index]
		holder := holderOfAny(wanted.served, links)
		if holder == "" || !kernelSendsARP(wanted.link.Name) {
			continue
		}
		p.warnedOfKernel = true
		p.addNodeProblem("its kernel sends ARP on %s for the VIPs that are addresses of %s, whoever owns them; "+
			"set ipvs.strictARP for kube-proxy, or arp_ignore=1 and arp_announce=2", wanted.link.Name, holder)
	}
}

// holderOfAny returns the name of a link that has one of the IPv4 VIPs as an address, if one does.
func holderOfAny(vips map[netip.Addr]bool, links []l2.Link) string {
	for _, link := range links {
		for _, prefix := range link.Addrs {
			if _, isVIP := vips[prefix.Addr()]; isVIP && prefix.Addr().Is4() {
				return link.Name
			}
		}
	}
	return ""
}
