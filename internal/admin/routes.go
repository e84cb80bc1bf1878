package admin

import (
	"context"
	"maps"
	"net/netip"
	"slices"
	"strings"

	"github.com/fairlead-lb/fairlead/internal/agent"
	"github.com/fairlead-lb/fairlead/internal/cli/report"
	"github.com/fairlead-lb/fairlead/internal/model"
)

// Routes is the decision on every VIP.
type Routes struct {
	Routes []Route `json:"routes"`
}

// Route says whether routers hear of a VIP from this node, and why.
type Route struct {
	VIP        netip.Addr   `json:"vip"`
	Service    string       `json:"service,omitempty"`
	Advertised bool         `json:"advertised"`
	Peers      []netip.Addr `json:"peers"`
	Code       string       `json:"code"`
	Reason     string       `json:"reason"`
}

func (s *Server) routes(ctx context.Context) (Routes, error) {
	decisions, err := s.Loop.Routes(ctx)
	return Routes{routesOf(decisions, s.Sessions())}, err
}

func routesOf(decisions map[netip.Addr]agent.Decision, sessions []model.SessionStatus) []Route {
	return convert(slices.SortedFunc(maps.Keys(decisions), netip.Addr.Compare), func(vip netip.Addr) Route {
		return routeOf(vip, decisions[vip], sessions)
	})
}

// routeOf calls a route advertised only if some router hears of it.
func routeOf(vip netip.Addr, d agent.Decision, sessions []model.SessionStatus) Route {
	route := Route{VIP: vip, Peers: []netip.Addr{}, Code: d.Reason.Code(), Reason: d.Reason.String()}
	if d.Service != nil {
		route.Service = d.Service.Name.String()
	}
	if !d.Reason.Advertised() {
		return route
	}
	carried := false
	for _, session := range sessions {
		if carried = carried || session.Carries(vip); session.Carries(vip) && session.Up {
			route.Peers = append(route.Peers, session.Address.Addr())
		}
	}
	switch {
	case len(route.Peers) > 0:
		route.Advertised = true
	case carried:
		route.Code, route.Reason = "sessions-down", route.Reason+", but no BGP session that would carry it is up"
	case len(sessions) > 0:
		route.Code, route.Reason = "not-carried", route.Reason+", but every peer's families or prefixes leave it out"
	default:
		route.Code, route.Reason = "no-peers", route.Reason+", but the node has no BGP peer"
	}
	return route
}

// Print implements [report.Report].
func (r Routes) Print(p *report.Page) {
	if printRoutes(p, r.Routes); len(r.Routes) == 0 {
		p.Line("No Service has an address.")
	}
}

func printRoutes(p *report.Page, routes []Route) {
	report.Table(p, "VIP,SERVICE,ROUTE,PEERS,REASON", routes, func(r Route) []string {
		if !r.Advertised {
			return []string{r.VIP.String(), r.Service, "withheld", "", r.Reason + " (" + r.Code + ")"}
		}
		return []string{r.VIP.String(), r.Service, "advertised", strings.Join(report.Texts(r.Peers), ","), r.Reason}
	})
}
