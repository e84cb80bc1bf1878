package explain

import (
	"fmt"
	"maps"
	"net/netip"
	"slices"

	"github.com/fairlead-lb/fairlead/internal/cli/report"
	"github.com/fairlead-lb/fairlead/internal/diagnose"
	"github.com/fairlead-lb/fairlead/internal/model"
)

func notRequested(why string) diagnose.Finding {
	return diagnose.Finding{Status: model.ConditionFalse, Reason: diagnose.NotRequested, Cause: why}
}

func (w *walk) findAnnouncement() diagnose.Finding {
	switch {
	case w.atNodeAddrs():
		return notRequested("the network knows the nodes' own addresses")
	case !w.addr.IsValid():
		return notRequested("the load balancer passes connections on to the nodes")
	case w.kind == model.ClusterIP && !w.cluster.VIP(w.addr).Reported():
		return notRequested("pods and nodes reach a ClusterIP with no route")
	}
	finding := w.cluster.Announcement(w.addr, w.service.Name).Finding
	if w.node != "" && !w.standsBy() {
		finding = w.cluster.OnNode(w.node, w.addr, w.service.Name)
	}
	if w.kind == model.LoadBalancerIP {
		return finding.ForClass(w.service.Class)
	}
	return finding
}

// standsBy reports whether the one node that counts would answer at layer 2, but leaves that to another.
func (w *walk) standsBy() bool {
	r := w.cluster.Report(w.node)
	if r == nil {
		return false
	}
	outcome, _ := r.OutcomeOf(w.addr)
	return outcome.Code == model.CodeStandby && !outcome.Advertised()
}

// delivery is who hears of an address, from the nodes that count.
type delivery struct {
	byBGP, atLayer2 []string
	routers         map[netip.Addr]bool
	sessions        int
	// withheld has the other nodes, by the link at which they stop.
	withheld map[diagnose.Link][]*model.NodeReport
}

func (w *walk) delivery() delivery {
	d := delivery{routers: map[netip.Addr]bool{}, withheld: map[diagnose.Link][]*model.NodeReport{}}
	for _, r := range w.cluster.Current {
		outcome, reported := r.OutcomeOf(w.addr)
		if !reported || w.node != "" && r.Node != w.node {
			continue
		}
		if !outcome.Advertised() {
			link, _ := diagnose.Classify(outcome.Code)
			d.withheld[link] = append(d.withheld[link], r)
		}
		if outcome.Layer2 {
			d.atLayer2 = append(d.atLayer2, r.Node)
		}
		if len(outcome.Routers) > 0 {
			d.byBGP = append(d.byBGP, r.Node)
		}
		for _, router := range outcome.Routers {
			d.routers[router] = true
			d.sessions++
		}
	}
	return d
}

func (w *walk) announcementStep() Step {
	if w.stored {
		return w.storedStep(diagnose.AnnouncementLink)
	}
	if s, found := w.reportedFault(diagnose.AnnouncementLink); found {
		return s
	}
	switch {
	case !w.isRequested() && (w.atNodeAddrs() || w.kind == model.ClusterIP):
		return step(NotNeeded, "%s", w.announced.Cause)
	case !w.isRequested():
		return step(NotChecked, "%s", w.announced.Cause)
	case w.standsBy():
		return step(NotNeeded, "%s stands by, and another node answers", w.node)
	}
	d := w.delivery()
	var drained []string
	for _, r := range d.withheld[diagnose.AnnouncementLink] {
		outcome, _ := r.OutcomeOf(w.addr)
		// The other reasons are the operator's choice, or no fault of the node.
		switch _, reason := diagnose.Classify(outcome.Code); reason {
		case diagnose.NoPeer, diagnose.InvalidAdvertisement, diagnose.AggregateWithheld:
			return degradedBy(w.onNode(r))
		case diagnose.NodesDrained:
			drained = append(drained, r.Node)
		default:
		}
	}
	detail := d.describeOffers()
	if len(drained) > 0 {
		detail += "; drained: " + report.Some(drained)
	}
	return step(OK, "%s", detail)
}

func (d delivery) describeOffers() string {
	offering := slices.Clone(d.byBGP)
	for _, r := range d.withheld[diagnose.SessionLink] {
		offering = append(offering, r.Node)
	}
	slices.Sort(offering)
	bgp := "ready to announce: " + report.Some(offering)
	layer2 := "ARP or NDP is answered by " + report.Some(d.atLayer2)
	switch {
	case len(d.atLayer2) == 0:
		return bgp
	case len(offering) == 0:
		return layer2
	}
	return bgp + "; " + layer2
}

func (w *walk) sessionStep() Step {
	if s, found := w.reportedFault(diagnose.SessionLink); found {
		return s
	}
	if !w.isRequested() {
		return step(NotNeeded, "Fairlead sends no route")
	}
	d := w.delivery()
	if len(d.byBGP) == 0 {
		return step(NotNeeded, "it is announced at layer 2")
	}
	sent := fmt.Sprintf("sent to %s, on %s",
		report.Some(report.Texts(slices.SortedFunc(maps.Keys(d.routers), netip.Addr.Compare))),
		model.Count(d.sessions, "session"))
	finding, faulty := w.sessionFault(d)
	if !faulty {
		return step(OK, "%s", sent)
	}
	finding.Cause = fmt.Sprintf("it is %s, but %s", sent, finding.Cause)
	return degradedBy(finding)
}

func (w *walk) sessionFault(d delivery) (diagnose.Finding, bool) {
	if stopped := d.withheld[diagnose.SessionLink]; len(stopped) > 0 {
		finding := w.onNode(stopped[0])
		if finding.Reason == diagnose.SessionsDown {
			finding.Reason = diagnose.SomeSessionsDown
		}
		return finding, true
	}
	for _, node := range d.byBGP {
		if finding, down := w.cluster.DownSession(w.cluster.Report(node), w.addr); down {
			return finding, true
		}
	}
	return diagnose.Finding{}, false
}
