package admin

import (
	"cmp"
	"context"
	"fmt"
	"net/netip"
	"slices"
	"time"

	"github.com/fairlead-lb/fairlead/internal/agent"
	"github.com/fairlead-lb/fairlead/internal/cli/report"
	"github.com/fairlead-lb/fairlead/internal/model"
)

// staleAfter is longer than a routine change from one watch to the next.
const staleAfter = 5 * time.Second

// Status is how a node stands.
type Status struct {
	Node    string `json:"node"`
	Version string `json:"version"`
	InSync  bool   `json:"inSync"`
	// Reason says why the node is not in sync.
	Reason            string    `json:"reason,omitempty"`
	APIViewAgeSeconds int       `json:"apiViewAgeSeconds"`
	Leftovers         string    `json:"leftovers,omitempty"`
	Counts            *Counts   `json:"counts,omitempty"` // nil while the loop does not answer
	Peers             []Peer    `json:"peers"`
	Failing           []Failure `json:"failing"`
	Problems          []Problem `json:"problems"`
}

// Counts are the sizes of what a node serves.
type Counts struct {
	Services         int `json:"services"`
	FailingServices  int `json:"failingServices"`
	Frontends        int `json:"frontends"`
	HealthPorts      int `json:"healthPorts"`
	RoutesAdvertised int `json:"routesAdvertised"`
	RoutesWithheld   int `json:"routesWithheld"`
	Repairs          int `json:"repairs"`
}

// Peer is a BGP session.
type Peer struct {
	Address       netip.Addr `json:"address"`
	ASN           uint32     `json:"asn"`
	State         string     `json:"state"`
	UptimeSeconds int        `json:"uptimeSeconds"`
	BFD           string     `json:"bfd,omitempty"`
	LastError     string     `json:"lastError,omitempty"`
}

// Failure is a frontend that the kernel would not take or give up.
type Failure struct {
	Frontend string `json:"frontend"`
	Service  string `json:"service,omitempty"`
	Error    string `json:"error"`
}

// Problem is something that an object's owner should put right. It is also an Event.
type Problem struct {
	Object  string            `json:"object"`
	Reason  model.EventReason `json:"reason"`
	Message string            `json:"message"`
}

func (s *Server) status(ctx context.Context) Status {
	summary, err := s.Loop.Summary(ctx)
	age := s.ViewAge()
	status := Status{
		Node: s.Node, Version: s.Version, APIViewAgeSeconds: int(age.Seconds()), Leftovers: s.Leftovers(),
		Peers: convert(s.Sessions(), peerOf), Failing: convert(summary.Failing, failureOf), Problems: problemsOf(summary.Problems),
	}
	switch {
	case err != nil:
		status.Reason = err.Error()
		return status
	case !summary.RulesLoaded:
		status.Reason = "the nftables rules are not loaded"
	case len(summary.Failing) > 0:
		status.Reason = "some frontends cannot be programmed"
	case age > staleAfter:
		status.Reason = fmt.Sprintf("the API server has been out of reach for %s; see the agent's log", age.Round(time.Second))
	}
	status.InSync, status.Counts = status.Reason == "", countsOf(summary)
	return status
}

func countsOf(s agent.Summary) *Counts {
	counts := &Counts{Services: s.Services, FailingServices: s.FailingServices(), Frontends: s.Frontends, HealthPorts: s.HealthPorts}
	for reason, count := range s.Routes {
		if reason.Advertised() {
			counts.RoutesAdvertised += count
		} else {
			counts.RoutesWithheld += count
		}
	}
	for _, count := range s.Repairs {
		counts.Repairs += count
	}
	return counts
}

func peerOf(s model.SessionStatus) Peer {
	peer := Peer{Address: s.Address.Addr(), ASN: s.ASN, State: "down", LastError: s.LastError}
	if s.Up {
		peer.State, peer.UptimeSeconds = "established", int(time.Since(s.Since).Seconds())
	}
	if s.BFD != (model.BFDTimers{}) {
		peer.BFD = s.BFDState.String()
	}
	return peer
}

func failureOf(f agent.Failure) Failure {
	failure := Failure{Frontend: f.Key.String(), Error: f.Err.Error()}
	if f.Service != (model.NamespacedName{}) {
		failure.Service = f.Service.String()
	}
	return failure
}

func problemsOf(all []model.Problem) []Problem {
	problems := convert(all, func(p model.Problem) Problem { return Problem{p.Object.String(), p.Reason, p.Message} })
	slices.SortFunc(problems, func(a, b Problem) int {
		return cmp.Or(cmp.Compare(a.Object, b.Object), cmp.Compare(a.Message, b.Message))
	})
	return slices.Compact(problems)
}

// convert never returns nil, so that an empty list is [] in JSON.
func convert[A, B any](items []A, to func(A) B) []B {
	converted := make([]B, len(items))
	for i, item := range items {
		converted[i] = to(item)
	}
	return converted
}

// Print implements [report.Report].
func (s Status) Print(p *report.Page) {
	if s.InSync {
		p.Line("Node %s is in sync (Fairlead %s).", s.Node, s.Version)
	} else {
		p.Line("Node %s is NOT in sync (Fairlead %s): %s.", s.Node, s.Version, s.Reason)
	}
	if s.Leftovers != "" {
		p.Line("Still here from the previous proxy: %s.", s.Leftovers)
	}
	if s.Counts != nil {
		report.Table(p, "SERVICES,FAILING,FRONTENDS,HEALTH PORTS,ADVERTISED,WITHHELD,REPAIRS", []Counts{*s.Counts}, func(c Counts) []string {
			return convert([]int{c.Services, c.FailingServices, c.Frontends, c.HealthPorts, c.RoutesAdvertised, c.RoutesWithheld, c.Repairs},
				func(n int) string { return fmt.Sprint(n) })
		})
		if len(s.Peers) == 0 {
			p.Paragraph("This node has no BGP peer.")
		}
	}
	report.Table(p, "PEER,AS,STATE,UPTIME,BFD,LAST ERROR", s.Peers, func(peer Peer) []string {
		uptime := time.Duration(peer.UptimeSeconds) * time.Second
		return []string{peer.Address.String(), fmt.Sprint(peer.ASN), peer.State, uptime.String(), peer.BFD, peer.LastError}
	})
	report.Table(p, "FAILING,SERVICE,ERROR", s.Failing, func(f Failure) []string { return []string{f.Frontend, f.Service, f.Error} })
	printProblems(p, s.Problems)
}

func printProblems(p *report.Page, problems []Problem) {
	report.Table(p, "PROBLEM,OBJECT,MESSAGE", problems, func(problem Problem) []string {
		return []string{string(problem.Reason), problem.Object, problem.Message}
	})
}
