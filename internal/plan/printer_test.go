package plan_test

import (
	"cmp"
	"fmt"
	"maps"
	"net/netip"
	"slices"
	"strings"

	"github.com/fairlead-lb/fairlead/internal/model"
	"github.com/fairlead-lb/fairlead/internal/plan"
)

// printer writes a plan as text. Like the agent, it asks again only for what
// the planner's delta names, so a delta that lacks something shows as stale text.
type printer struct {
	planner *plan.Planner
	failing []string
	retry   bool

	frontends map[model.FrontendKey]string
	routes    map[netip.Addr]string
	checks    map[uint16]string
	problems  map[model.NamespacedName]string
}

func newPrinter(planner *plan.Planner) printer {
	return printer{
		planner: planner, frontends: map[model.FrontendKey]string{}, routes: map[netip.Addr]string{},
		checks: map[uint16]string{}, problems: map[model.NamespacedName]string{},
	}
}

func (p *printer) setFailing(keys []string) { p.failing, p.retry = keys, true }

func (p *printer) applied(key model.FrontendKey) bool {
	return !slices.Contains(p.failing, key.String())
}

func (p *printer) print() string {
	delta := p.planner.Replan()
	for key := range p.planner.Keys() {
		if p.retry {
			p.planner.Touch(key, delta)
		}
	}
	p.retry = false
	for key := range delta.Frontends {
		p.frontends[key] = frontendText(p.planner.Frontend(key)) + problemsText(p.planner.Conflicts(key))
	}
	for addr := range delta.Addrs {
		p.routes[addr] = routeText(addr, p.planner.Route(addr, p.applied))
	}
	for port := range delta.HealthPorts {
		check, problems := p.planner.HealthCheck(port, p.applied)
		p.checks[port] = checkText(port, check) + problemsText(problems)
	}
	for name := range delta.Services {
		p.problems[name] = problemsText(p.planner.Problems(name))
	}
	return inOrder(p.frontends, model.FrontendKey.Compare) + inOrder(p.routes, netip.Addr.Compare) +
		inOrder(p.checks, cmp.Compare) + inOrder(p.problems, model.NamespacedName.Compare)
}

func inOrder[K comparable](texts map[K]string, compare func(a, b K) int) string {
	var all strings.Builder
	for _, key := range slices.SortedFunc(maps.Keys(texts), compare) {
		all.WriteString(texts[key])
	}
	return all.String()
}

func frontendText(f *model.Frontend) string {
	if f == nil {
		return ""
	}
	text := fmt.Sprintf("%s %s of %s, %s: %s", f.Key, f.Kind, f.Service.Name.Name, f.Policy, f.Verdict)
	if !f.Virtual {
		text += ", on a link"
	}
	if f.Detour != nil {
		text += ", detour to " + f.Detour.Key.AddrPort.String()
	}
	if f.Sources.Restricted {
		text += fmt.Sprint(", only from ", f.Sources.Ranges)
	}
	if f.Scheduler != model.RoundRobin {
		text += ", scheduler " + string(f.Scheduler)
	}
	if f.Affinity > 0 {
		text += ", affinity " + f.Affinity.String()
	}
	for _, b := range f.Backends {
		text += fmt.Sprintf("\n    %s %s", b.Addr, b.Role)
	}
	return text + "\n"
}

func routeText(addr netip.Addr, route plan.Route) string {
	switch {
	case route.Reason == model.NoService, route.Reason == model.KindNotAdvertised, route.Reason == model.NodeAddress:
		return ""
	case route.Reason.Advertised():
		return fmt.Sprintf("advertise %s: %s%s\n%s", addr, route.Reason, attributesText(route.Attributes), problemsText(route.Problems))
	}
	return fmt.Sprintf("withhold %s: %s\n%s", addr, route.Reason, problemsText(route.Problems))
}

func attributesText(a model.Attributes) string {
	var text string
	if a.Weight > 1 {
		text += fmt.Sprint(", weight ", a.Weight)
	}
	if a.MED.Set {
		text += fmt.Sprint(", MED ", a.MED.Value)
	}
	return text
}

func checkText(port uint16, check *plan.HealthCheck) string {
	if check == nil {
		return ""
	}
	text := fmt.Sprintf("health %d of %s: %d IPv4, %d IPv6", port, check.Service.Name.Name, check.LocalReady[model.IPv4], check.LocalReady[model.IPv6])
	for _, family := range model.Families {
		if !check.Applied[family] {
			text += fmt.Sprintf(", %s not applied", family)
		}
	}
	if check.Limited {
		text += fmt.Sprint(", only at ", check.Addrs)
	}
	return text + "\n"
}

func problemsText(problems []model.Problem) string {
	var text strings.Builder
	for _, p := range problems {
		fmt.Fprintf(&text, "! %s %s: %s\n", p.Object.Name.Name, p.Reason, p.Message)
	}
	return text.String()
}
