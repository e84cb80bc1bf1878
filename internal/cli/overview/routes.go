package overview

import (
	"fmt"
	"maps"
	"net/netip"
	"slices"
	"strconv"
	"strings"

	"github.com/fairlead-lb/fairlead/internal/cli/report"
	"github.com/fairlead-lb/fairlead/internal/cli/target"
	"github.com/fairlead-lb/fairlead/internal/diagnose"
	"github.com/fairlead-lb/fairlead/internal/model"
)

// Routes is the answer of routes for a cluster.
type Routes struct {
	report.Scope
	Namespace string   `json:"namespace,omitempty"`
	Routes    []Route  `json:"routes"`
	Notes     []string `json:"notes,omitempty"`
}

// Route says who hears of a VIP, or why nobody does.
type Route struct {
	VIP        netip.Addr `json:"vip"`
	Services   []string   `json:"services"`
	Advertised bool       `json:"advertised"`
	// Nodes counts those that advertise it.
	Nodes int          `json:"nodes"`
	Peers []netip.Addr `json:"peers"`
	// Layer2 names the nodes that answer ARP or NDP for it.
	Layer2  []string        `json:"layer2,omitempty"`
	Reason  diagnose.Reason `json:"reason"`
	Message string          `json:"message"`
	// Withheld counts the other nodes, by their codes.
	Withheld map[model.RouteCode]int `json:"withheld,omitempty"`

	owner       *model.InspectedService
	routers     map[netip.Addr]bool
	advertising nodeSample
	withholding map[model.RouteCode]nodeSample
}

// nodeSample has the first few of some nodes, since all of them for every VIP could be millions.
type nodeSample []string

func (s nodeSample) with(node string) nodeSample {
	const maxNamed = 3
	if len(s) == maxNamed {
		return s
	}
	return append(s, node)
}

// of names them as a part of so many.
func (s nodeSample) of(count int) string {
	names := strings.Join(s, ", ")
	if count > len(s) {
		names += fmt.Sprintf(" and %d more", count-len(s))
	}
	return "(" + names + ")"
}

// Routes lists the VIPs of the Services in view.
func (v View) Routes() Routes {
	out := Routes{Scope: v.scope(), Namespace: v.namespace, Routes: []Route{}}
	routes := v.vips()
	var omitting []string
	for _, r := range v.reports() {
		for _, group := range r.VIPs {
			for addr := range group.Addrs.All() {
				if route := routes[addr]; route != nil {
					route.add(r.Node, group.Outcome)
				}
			}
		}
		if r.OmittedVIPs > 0 {
			omitting = append(omitting, r.Node)
		}
	}
	for _, addr := range slices.SortedFunc(maps.Keys(routes), netip.Addr.Compare) {
		route := routes[addr]
		finding := v.announcement(addr, route.owner)
		route.Reason = finding.Reason
		route.Message = finding.Message()
		route.Peers = sortedAddrs(route.routers)
		out.Routes = append(out.Routes, *route)
	}

	out.Notes = append(v.silenceNote(), v.waitingNote()...)
	if v.namespace != "" && len(v.services()) == 0 {
		out.Notes = append(out.Notes, "no Service is in that namespace; kubectl get namespaces shows the names")
	}
	if len(omitting) > 0 {
		out.Notes = append(out.Notes, fmt.Sprintf("the reports of %s have no room for some VIPs, so counts may be "+
			`low and ClusterIPs missing; run "fairlead routes" in an agent's Pod`, report.Some(omitting)))
	}
	return out
}

// vips leaves out the nodes' own addresses, and the ClusterIPs that no node is asked to advertise.
func (v View) vips() map[netip.Addr]*Route {
	routes := map[netip.Addr]*Route{}
	for _, service := range v.services() {
		proxied := service.Proxied
		if proxied == nil {
			continue
		}
		addrs := slices.DeleteFunc(slices.Clone(proxied.ClusterIPs), func(addr netip.Addr) bool {
			return !v.cluster.VIP(addr).Reported()
		})
		if !proxied.UsesNodeAddrs {
			addrs = append(addrs, proxied.LoadBalancerIPs...)
		}
		for _, addr := range proxied.ExternalIPs {
			if target.NodeAt(v.inspection, addr) == "" {
				addrs = append(addrs, addr)
			}
		}
		for _, addr := range addrs {
			if routes[addr] == nil {
				routes[addr] = &Route{VIP: addr, owner: service, routers: map[netip.Addr]bool{}}
			}
			routes[addr].Services = append(routes[addr].Services, service.Name.String())
		}
	}
	return routes
}

func (v View) announcement(addr netip.Addr, service *model.InspectedService) diagnose.Finding {
	var finding diagnose.Finding
	if v.node != "" {
		finding = v.cluster.OnNode(v.node, addr, service.Name)
	} else {
		finding = v.cluster.Announcement(addr, service.Name).Finding
	}
	if slices.Contains(service.Ingress, addr) {
		return finding.ForClass(service.Class)
	}
	return finding
}

func (r *Route) add(node string, outcome model.Outcome) {
	if !outcome.Advertised() {
		if r.Withheld == nil {
			r.Withheld = map[model.RouteCode]int{}
			r.withholding = map[model.RouteCode]nodeSample{}
		}
		r.Withheld[outcome.Code]++
		r.withholding[outcome.Code] = r.withholding[outcome.Code].with(node)
		return
	}
	r.Advertised = true
	r.Nodes++
	r.advertising = r.advertising.with(node)
	for _, router := range outcome.Routers {
		r.routers[router] = true
	}
	if outcome.Layer2 {
		r.Layer2 = append(r.Layer2, node)
	}
}

func (v View) waitingNote() []string {
	var waiting []string
	for _, service := range v.services() {
		if waitsForAddress(service) {
			waiting = append(waiting, service.Name.String())
		}
	}
	if len(waiting) == 0 {
		return nil
	}
	return []string{"a LoadBalancer Service with no address has no row: " + report.Some(waiting)}
}

func waitsForAddress(service *model.InspectedService) bool {
	return service.LoadBalancer && len(service.Ingress)+len(service.Balancers) == 0
}

// Print implements [report.Report].
func (r Routes) Print(p *report.Page) {
	advertised := 0
	for _, route := range r.Routes {
		if route.Advertised {
			advertised++
		}
	}
	where := namespaceText(r.Namespace)
	switch {
	case len(r.Routes) == 0 && r.Namespace != "":
		p.Line("%s: %s has no VIP.", r.Title(), where)
	case len(r.Routes) == 0:
		p.Line("%s: no VIP in %s.", r.Title(), where)
	default:
		p.Line("%s: %d of %s advertised, in %s.", r.Title(), advertised, model.Count(len(r.Routes), "VIP"), where)
	}
	titles := "VIP,SERVICE,NODES,ADVERTISED TO,REASON"
	if p.Wide {
		titles = "VIP,SERVICE,NODES,ADVERTISED TO,WITHHELD,REASON"
	}
	report.Table(p, titles, r.Routes, func(route Route) []string { return route.row(p) })
	p.Notes(r.Notes)
}

func (r Route) row(p *report.Page) []string {
	var heard []string
	if len(r.Peers) > 0 {
		heard = append(heard, p.Some(report.Texts(r.Peers)))
	}
	if len(r.Layer2) > 0 {
		heard = append(heard, "layer 2 by "+p.Some(r.Layer2))
	}
	nodes := strconv.Itoa(r.Nodes)
	if p.Wide && r.Advertised {
		nodes += " " + r.advertising.of(r.Nodes)
	}
	row := []string{r.VIP.String(), p.Some(r.Services), nodes, strings.Join(heard, "; ")}
	if p.Wide {
		var counts []string
		for _, code := range slices.Sorted(maps.Keys(r.Withheld)) {
			count := r.Withheld[code]
			counts = append(counts, fmt.Sprintf("%d %s %s", count, code, r.withholding[code].of(count)))
		}
		row = append(row, strings.Join(counts, ", "))
	}
	if r.Advertised {
		return append(row, string(r.Reason))
	}
	message := r.Message
	if !p.Wide {
		message, _, _ = strings.Cut(message, "; ") // explain has the remedy
	}
	// The row has said which VIP it is, and that nobody announces it.
	if _, rest, found := strings.Cut(message, " "+r.VIP.String()+": "); found {
		message = rest
	}
	return append(row, string(r.Reason)+": "+message)
}
