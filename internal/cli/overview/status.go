package overview

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/util/duration"

	"github.com/fairlead-lb/fairlead/internal/cli/explain"
	"github.com/fairlead-lb/fairlead/internal/cli/report"
	"github.com/fairlead-lb/fairlead/internal/cli/target"
	"github.com/fairlead-lb/fairlead/internal/diagnose"
	"github.com/fairlead-lb/fairlead/internal/model"
)

// NotInSync is the reason of a node's fault.
const NotInSync diagnose.Reason = "NotInSync"

// Status is the answer of status for a cluster. For one node it lacks the allocator, the pools and the Services.
type Status struct {
	report.Scope
	Namespace string        `json:"namespace,omitempty"`
	Healthy   bool          `json:"healthy"`
	Nodes     []Node        `json:"nodes"`
	Sessions  SessionCount  `json:"sessions"`
	Allocator *Allocator    `json:"allocator,omitempty"`
	Pools     []Pool        `json:"pools,omitempty"`
	Services  *ServiceCount `json:"services,omitempty"`
	Faults    []Fault       `json:"faults"`
	Notes     []string      `json:"notes,omitempty"`

	// editing says that some node has yet to apply an edit of a BGPPeer.
	editing bool
}

// Node is how one stands. Of one that does not report, only the name is known.
type Node struct {
	Name        string       `json:"name"`
	Reports     bool         `json:"reports"`
	InSync      bool         `json:"inSync"`
	Drained     bool         `json:"drained"`
	Version     string       `json:"version,omitempty"`
	SpeakerOnly bool         `json:"speakerOnly,omitempty"`
	Withholding string       `json:"withholding,omitempty"`
	Sessions    SessionCount `json:"sessions"`
	Advertised  int          `json:"advertised"` // VIPs
	Problems    int          `json:"problems"`
}

// Allocator says which replica leads, if any.
type Allocator struct {
	Leader string `json:"leader"`
}

// Pool is how full an AddressPool is in one family, by the allocator's last word.
type Pool struct {
	Name   string `json:"name"`
	Family string `json:"family,omitempty"` // empty until the allocator has counted
	Used   int    `json:"used"`
	Free   string `json:"free"`
}

// ServiceCount counts the LoadBalancer Services.
type ServiceCount struct {
	LoadBalancers int `json:"loadBalancers"`
	NoAddress     int `json:"noAddress"`
	Announced     int `json:"announced"`
	NotAnnounced  int `json:"notAnnounced"`
	// NotRequested counts those that Fairlead is not to announce.
	NotRequested int `json:"notRequested"`
}

// Fault is something that is wrong.
type Fault struct {
	Object  string          `json:"object"`
	Reason  diagnose.Reason `json:"reason"`
	Message string          `json:"message"`
}

// Status sums up the view. Its faults come causes first: nodes, allocator, configuration, and then Services.
func (v View) Status() Status {
	s := Status{Scope: v.scope(), Namespace: v.namespace, Nodes: []Node{}, Faults: []Fault{}}
	v.addNodes(&s)
	if v.node == "" {
		v.addAllocator(&s)
	}
	v.addPeers(&s)
	if v.node == "" {
		v.addPools(&s)
		v.addServices(&s)
	}
	v.addProblems(&s)
	s.Notes = append(s.Notes, v.unreadNotes(
		model.InspectedLease, model.InspectedPeers, model.InspectedPools, model.InspectedAdvertisements)...)
	s.Healthy = len(s.Faults) == 0
	return s
}

func (s *Status) addFault(kind model.ObjectKind, name string, reason diagnose.Reason, message string) {
	s.Faults = append(s.Faults, Fault{Object: string(kind) + " " + name, Reason: reason, Message: message})
}

func (v View) addNodes(s *Status) {
	for _, host := range v.inspection.Hosts {
		if !v.hasNode(host.Name) {
			continue
		}
		r := v.cluster.Report(host.Name)
		if r == nil {
			s.Nodes = append(s.Nodes, Node{Name: host.Name})
			if v.node != "" || explain.NeedsAgent(v.cluster, host.Name) {
				s.addFault(model.NodeObject, host.Name, diagnose.NoAgent, v.describeSilence(host.Name))
			}
			continue
		}
		s.Nodes = append(s.Nodes, describeNode(r))
		if r.OutOfSync != "" {
			s.addFault(model.NodeObject, host.Name, NotInSync, r.OutOfSync)
		}
	}
}

func (v View) describeSilence(node string) string {
	const remedy = "see the agent's Pod there, and its log"
	last := v.cluster.Reports[node]
	if last == nil {
		return "no agent has reported; " + remedy
	}
	age := duration.HumanDuration(v.cluster.Now.Sub(last.Written).Truncate(time.Second))
	return fmt.Sprintf("its agent last reported %s ago; %s", age, remedy)
}

func describeNode(r *model.NodeReport) Node {
	node := Node{
		Name:        r.Node,
		Reports:     true,
		InSync:      r.OutOfSync == "",
		Drained:     r.Drained,
		Version:     r.Version,
		SpeakerOnly: r.SpeakerOnly,
		Withholding: r.Withholding,
		Problems:    r.ProblemCount,
	}
	for _, session := range r.Sessions {
		node.Sessions.add(session.Up)
	}
	for _, group := range r.VIPs {
		if group.Advertised() {
			node.Advertised += group.Addrs.Len()
		}
	}
	return node
}

func (v View) addAllocator(s *Status) {
	if v.inspection.Unread[model.InspectedLease] != nil {
		return
	}
	s.Allocator = &Allocator{}
	lease := v.inspection.Allocator
	switch {
	case lease.Held(v.cluster.Now):
		// The identity is the Pod's name, and a random part.
		s.Allocator.Leader, _, _ = strings.Cut(lease.Holder, "_")
	case len(v.inspection.Pools) > 0: // with none, the addresses may be another controller's to give
		s.addFault("Lease", model.AllocatorLeaseName, explain.NoAllocator,
			"no allocator leads, so no address is given and no condition is current; see its Pods and their logs")
	}
}

func (v View) addPeers(s *Status) {
	peers := v.Peers()
	s.Sessions = peers.SessionCount
	for _, peer := range peers.Peers {
		if note, found := editNote(peer, peers.Sessions); found {
			s.Notes = append(s.Notes, note)
			s.editing = true
		}
		switch {
		case peer.Ready != model.ConditionFalse: // a silent node is a fault already, and an edit takes its time
		case peer.Name == "":
			s.addFault("Router", peer.Routers[0].String(), peer.Reason, peer.Message)
		default:
			s.addFault(model.PeerObject, peer.Name, peer.Reason, peer.Message)
		}
	}
}

// editNote is for an edit that is under way. That is no fault, but an undo still saves the sessions that wait.
func editNote(peer Peer, sessions []Session) (note string, found bool) {
	var waiting []string
	for _, session := range sessions {
		if session.Peer == peer.Name && session.ChangeWaits {
			waiting = append(waiting, session.Node)
		}
	}
	switch {
	case peer.Name == "":
	case len(waiting) > 0:
		return fmt.Sprintf("an edit of BGPPeer %s will end its sessions on %s, each at the node's turn; "+
			"if the edit is a mistake, undo it now", peer.Name, report.Some(slices.Compact(waiting))), true
	case peer.Reason == diagnose.Progressing:
		return fmt.Sprintf("BGPPeer %s is Progressing: %s", peer.Name, peer.Message), true
	}
	return "", false
}

func (s *Status) addUnready(kind model.ObjectKind, name string, ready model.Condition) {
	if ready.Status == model.ConditionFalse {
		s.addFault(kind, name, diagnose.Reason(ready.Reason), ready.Message)
	}
}

func (v View) addPools(s *Status) {
	for _, pool := range v.inspection.Pools {
		for _, family := range model.Families {
			if free := pool.Free[family]; free != "" {
				s.Pools = append(s.Pools, Pool{pool.Name, family.String(), pool.Used[family], free})
			}
		}
		if pool.Free == (model.PerFamily[string]{}) {
			s.Pools = append(s.Pools, Pool{Name: pool.Name})
		}
		s.addUnready(model.PoolObject, pool.Name, pool.Ready)
	}
	for _, advertisement := range v.inspection.Advertisements {
		s.addUnready(model.AdvertisementObject, advertisement.Name, advertisement.Ready)
	}
}

// NeedSlices returns the Services whose slices [View.Status] needs.
func (v View) NeedSlices() []*model.InspectedService {
	if v.node != "" {
		return nil
	}
	return slices.DeleteFunc(v.services(), func(s *model.InspectedService) bool { return !explain.CanHideFault(s) })
}

func (v View) addServices(s *Status) {
	s.Services = &ServiceCount{}
	for _, service := range v.services() {
		earlier := len(s.Faults)
		if service.LoadBalancer {
			v.addLoadBalancer(s, service)
		}
		if service.Proxied != nil {
			v.addExternalIPs(s, service)
		}
		if finding, found := explain.HiddenFault(service); found && len(s.Faults) == earlier {
			s.addFault(model.ServiceObject, service.Name.String(), finding.Reason, finding.Message())
		}
		if finding, found := explain.AddressProblem(service); found {
			s.addFault(model.ServiceObject, service.Name.String(), finding.Reason, finding.Message())
		}
	}
}

func (v View) addExternalIPs(s *Status, service *model.InspectedService) {
	for _, addr := range service.Proxied.ExternalIPs {
		if target.NodeAt(v.inspection, addr) != "" {
			continue // it needs no route
		}
		finding := v.cluster.Announcement(addr, service.Name)
		if !finding.Holds() && finding.Reason != diagnose.NotRequested {
			s.addFault(model.ServiceObject, service.Name.String(), finding.Reason, finding.Message())
		}
	}
}

func (v View) addLoadBalancer(s *Status, service *model.InspectedService) {
	s.Services.LoadBalancers++
	finding := v.cluster.Service(service.ObservedService).Finding
	switch {
	case waitsForAddress(service):
		s.Services.NoAddress++
		if diagnose.IsAnothersClass(service.Class) {
			return
		}
		finding = explain.WhyNoAddress(v.inspection, service)
	case finding.Holds():
		s.Services.Announced++
		return
	case finding.Reason == diagnose.NotRequested, finding.Reason == diagnose.NoAddress: // it has only a host name
		s.Services.NotRequested++
		return
	default:
		s.Services.NotAnnounced++
	}
	s.addFault(model.ServiceObject, service.Name.String(), finding.Reason, finding.Message())
}

// addProblems names each once, although every node finds the same in a bad object.
func (v View) addProblems(s *Status) {
	seen := map[Fault]bool{}
	for _, fault := range s.Faults {
		seen[fault] = true
	}
	var sampled []string
	for _, r := range v.reports() {
		for _, p := range r.Problems {
			fault := Fault{Object: p.Object.String(), Reason: diagnose.Reason(p.Reason), Message: p.Message}
			namespace := p.Object.Name.Namespace
			elsewhere := v.namespace != "" && namespace != "" && namespace != v.namespace
			if !seen[fault] && !elsewhere && !repeatsPeerFault(r, p) {
				seen[fault] = true
				s.Faults = append(s.Faults, fault)
			}
		}
		if r.ProblemCount > len(r.Problems) {
			sampled = append(sampled, r.Node)
		}
	}
	if len(sampled) > 0 {
		s.Notes = append(s.Notes, fmt.Sprintf(`the reports of %s hold only some of their problems; `+
			`see "kubectl get events -A --field-selector source=fairlead"`, report.Some(sampled)))
	}
}

// repeatsPeerFault reports whether a problem is that of a session that is down, which is its peer's fault already.
// A session that is up can have one too, as when BFD is down. A problem names only the peer, so all the node's
// sessions with that peer must be down.
func repeatsPeerFault(r *model.NodeReport, p model.Problem) bool {
	if p.Reason != model.SessionFailed {
		return false
	}
	var peer string // the routers from the flags have no name
	if p.Object.Kind == model.PeerObject {
		peer = p.Object.Name.Name
	}
	var sessions SessionCount
	for _, session := range r.Sessions {
		if session.Peer == peer {
			sessions.add(session.Up)
		}
	}
	return sessions.Wanted > 0 && sessions.Established == 0
}
