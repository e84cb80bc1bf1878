package plan_test

import (
	"cmp"
	"fmt"
	"maps"
	"net/netip"
	"slices"
	"strings"
	"time"

	"github.com/fairlead-lb/fairlead/internal/announce"
	"github.com/fairlead-lb/fairlead/internal/model"
	"github.com/fairlead-lb/fairlead/internal/plan"
)

// printer writes a plan, and what is announced of it, as text. Like the agent, it asks again
// only for what the delta and the decisions name, so one that lacks something shows as stale text.
type printer struct {
	planner   *plan.Planner
	decider   *announce.Decider
	failing   []string
	linkAddrs []netip.Addr
	failed    plan.Set[model.FrontendKey]

	frontends map[model.FrontendKey]string
	conflicts map[model.FrontendKey]string
	routes    map[netip.Addr]string
	checks    map[uint16]string
	problems  map[model.NamespacedName]string
}

func newPrinter(settings model.PlanSettings) printer {
	planner := plan.New(settings)
	return printer{
		planner:   planner,
		decider:   announce.New(announce.Options{Plan: settings}, planner),
		failed:    plan.Set[model.FrontendKey]{},
		frontends: map[model.FrontendKey]string{},
		conflicts: map[model.FrontendKey]string{},
		routes:    map[netip.Addr]string{},
		checks:    map[uint16]string{},
		problems:  map[model.NamespacedName]string{},
	}
}

func (p *printer) print() string {
	delta := p.planner.ReplanAll()
	p.report(delta, p.decider.Replanned(delta, time.Unix(1, 0)))
	decisions := p.decider.Decide()

	for key := range delta.Frontends {
		p.frontends[key] = frontendText(p.planner.Frontend(key))
	}
	for key := range delta.Conflicts {
		p.conflicts[key] = problemsText(p.planner.Conflicts(key))
	}
	for _, route := range decisions.Routes {
		p.routes[route.VIP] = routeText(route)
	}
	for _, port := range decisions.HealthPorts {
		p.checks[port.Port] = checkText(port.Port, port.Answer) + problemsText(port.Problems)
	}
	for name := range delta.Services {
		p.problems[name] = problemsText(p.planner.Problems(name))
	}

	frontends := map[model.FrontendKey]string{}
	for key, text := range p.frontends {
		frontends[key] = text + p.conflicts[key]
	}
	return p.sourceText() + inOrder(frontends, model.FrontendKey.Compare) + inOrder(p.routes, netip.Addr.Compare) +
		inOrder(p.checks, cmp.Compare) + inOrder(p.problems, model.NamespacedName.Compare)
}

// sourceText supposes that each address has a link of its own.
func (p *printer) sourceText() string {
	addrsByLink := map[int][]netip.Addr{}
	for i, addr := range p.linkAddrs {
		addrsByLink[i+1] = []netip.Addr{addr}
	}
	source := p.planner.IPv6Source(addrsByLink)
	if !source.Addr.IsValid() {
		return ""
	}
	return fmt.Sprintf("masquerade as %s, but on links %v\n", source.Addr, source.ExceptLinks)
}

// report plays a kernel that takes each change at once, but for the frontends that fail.
func (p *printer) report(delta plan.Delta, generation model.Generation) {
	now := time.Unix(1, 0)
	for key := range p.planner.Keys() {
		fails := slices.Contains(p.failing, key.String())
		switch {
		case fails:
			p.decider.Reported(key, model.Report{Generation: generation, State: model.Unserved}, now)
		case delta.Frontends.Has(key) || p.failed.Has(key):
			p.decider.Reported(key, model.Report{Generation: generation, State: model.Serving}, now)
		}
		p.failed.Put(key, fails)
	}
	p.decider.SetForwarderStatus(model.ForwarderStatus{Adopted: true, RulesLoaded: true})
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
	text := fmt.Sprintf("%s %s of %s, %s: %s", f.Key, f.Kind, f.Service.Name, f.Policy, f.Verdict)
	switch f.Binding {
	case model.OnLink:
		text += ", on a link"
	case model.Intercepted:
		text += ", intercepted by way of " + f.Via.String()
	case model.VIP:
	}
	if f.Detour != nil {
		text += ", detour to " + f.Detour.Key.AddrPort().String()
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
	if f.SharedHash {
		text += ", shared hash"
	}
	for _, b := range f.Backends {
		text += fmt.Sprintf("\n    %s %s", b.Addr, b.Role)
	}
	return text + "\n"
}

func routeText(route announce.RouteDecision) string {
	problems := problemsText(route.Problems)
	switch {
	case route.Reason == model.NoService, route.Reason == model.KindNotAdvertised, route.Reason == model.NodeAddress:
		return ""
	case route.Reason.Advertised():
		return fmt.Sprintf("advertise %s: %s%s\n%s",
			route.VIP, route.Reason, attributesText(route.Attributes), problems)
	}
	return fmt.Sprintf("withhold %s: %s\n%s", route.VIP, route.Reason, problems)
}

func attributesText(a model.Attributes) string {
	var text string
	if a.Weight > 1 {
		text += fmt.Sprint(", weight ", a.Weight)
	}
	if a.MED.Set {
		text += fmt.Sprint(", MED ", a.MED.Value)
	}
	if a.Prepend > 0 {
		text += fmt.Sprint(", prepend ", a.Prepend)
	}
	if a.LocalPreference.Set {
		text += fmt.Sprint(", local preference ", a.LocalPreference.Value)
	}
	return text
}

func checkText(port uint16, check *model.HealthAnswer) string {
	if check == nil {
		return ""
	}
	text := fmt.Sprintf("health %d of %s: %d IPv4, %d IPv6", port, check.Service.Name,
		check.Families[model.IPv4].LocalEndpoints, check.Families[model.IPv6].LocalEndpoints)
	for _, family := range model.Families {
		if reason := check.Families[family].Reason; reason == model.NotApplied || reason == model.NoNodeAddress {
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
