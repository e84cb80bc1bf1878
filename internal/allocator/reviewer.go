package allocator

import (
	"context"
	"slices"
	"time"

	"go.uber.org/zap"

	"github.com/fairlead-lb/fairlead/internal/diagnose"
	"github.com/fairlead-lb/fairlead/internal/model"
	"github.com/fairlead-lb/fairlead/internal/policy"
	"github.com/fairlead-lb/fairlead/internal/problem"
)

const (
	// uncarriedPatience outlasts the objects of one "kubectl apply", which arrive one by one.
	uncarriedPatience = 3 * time.Second
	// reportsPatience is for a new leader. An outage of the API server ends a term and lets every report run
	// out, and the agents need this long to be heard again.
	reportsPatience = 15 * time.Second
)

// ObservedCluster is a view of all that conditions are made from.
type ObservedCluster interface {
	// Take returns the whole view, unless it is incomplete.
	Take() (model.ObservedCluster, bool)
}

// ReviewerDeps are what a Reviewer reads from and writes to.
type ReviewerDeps struct {
	Cluster   ObservedCluster
	Decisions *Decisions
	Writer    StatusWriter
	Events    problem.Recorder
	Log       *zap.Logger
	// OnSummary is given how the cluster stands, each second.
	OnSummary func(model.ClusterSummary)
}

// Reviewer puts conditions on Services, BGPPeers, AddressPools and Advertisements. The leader does that for the
// whole cluster, since each agent knows only its own node, and so that no object has more than one writer.
type Reviewer struct {
	ReviewerDeps
	statuses *statusQueue
	problems *problem.Tracker[model.Object]
	began    time.Time // at the first complete view

	// These are from the last change to the configuration.
	advertisements map[*model.Advertisement][]model.Condition
	uncarried      map[model.Problem]time.Time // since when

	// These are from the last review.
	stored   map[model.Object]model.ObjectStatus
	troubled map[model.Object][]model.Problem
}

// NewReviewer returns a Reviewer, which does nothing until it is run.
func NewReviewer(deps ReviewerDeps) *Reviewer {
	r := &Reviewer{ReviewerDeps: deps, statuses: newStatusQueue(deps.Writer, deps.Log)}
	r.problems = problem.NewTracker[model.Object](deps.Events, r.exists, deps.Log)
	return r
}

func (r *Reviewer) exists(object model.Object) bool {
	_, exists := r.stored[object]
	return exists
}

// Run reviews the cluster once a second, until ctx ends.
func (r *Reviewer) Run(ctx context.Context) error {
	ticker := time.NewTicker(tickInterval)
	defer ticker.Stop()
	for {
		select {
		case <-ctx.Done():
			return nil
		case <-ticker.C:
		}
		if cluster, complete := r.Cluster.Take(); complete {
			r.review(ctx, cluster, time.Now())
		}
	}
}

// review is the state of one look at the cluster.
type review struct {
	*diagnose.Cluster
	decisions       decided
	earlierProblems map[model.Object][]model.Problem
	// awaitsReports is set while a report that is missing may be one that an outage has held up.
	awaitsReports bool

	wanted   map[model.Object]model.ObjectStatus
	problems map[model.Object][]model.Problem
	summary  model.ClusterSummary
}

func (r *Reviewer) review(ctx context.Context, cluster model.ObservedCluster, now time.Time) {
	if r.began.IsZero() {
		r.began = now
	}
	if cluster.Config != nil {
		r.reviewConfig(*cluster.Config, now)
	}
	v := review{
		Cluster:         diagnose.Sum(cluster.ReportedCluster),
		decisions:       r.Decisions.take(),
		earlierProblems: r.troubled,
		wanted:          make(map[model.Object]model.ObjectStatus, len(cluster.Statuses)),
		problems:        map[model.Object][]model.Problem{},
	}
	v.awaitsReports = len(v.Silent) > 0 && now.Sub(r.began) < reportsPatience
	for advertisement, conditions := range r.advertisements {
		v.wanted[advertisement.Object] = model.ObjectStatus{Conditions: slices.Clone(conditions)}
	}
	for p, since := range r.uncarried {
		if now.Sub(since) >= uncarriedPatience {
			v.problems[p.Object] = append(v.problems[p.Object], p)
		}
	}
	v.addPools()
	v.addPeers()
	for _, service := range cluster.Services {
		v.addService(service)
	}

	r.stored = cluster.Statuses
	r.raise(v.problems, now)
	v.summary.Problems = v.decisions.problems + len(r.problems.All())
	if !v.ReportsUnknown {
		v.summary.ReportingNodes = model.Some(len(v.Current))
	}
	r.OnSummary(v.summary)
	r.statuses.write(ctx, v.wanted, r.stored, now)
}

// reviewConfig looks at what is configured, which can say exactly why nothing carries a VIP.
func (r *Reviewer) reviewConfig(config model.ReviewedCluster, now time.Time) {
	findings := policy.Review(config)
	r.advertisements = findings.Conditions
	uncarried := map[model.Problem]time.Time{}
	for _, p := range findings.Uncarried {
		since, known := r.uncarried[p]
		if !known {
			since = now
		}
		uncarried[p] = since
	}
	r.uncarried = uncarried
}

func (v *review) addPools() {
	for _, usage := range v.decisions.pools {
		ready := diagnose.Pool(usage).Condition(model.ReadyCondition, usage.Generation)
		v.wanted[usage.Pool] = model.ObjectStatus{Conditions: []model.Condition{ready}}
	}
}

func (v *review) addPeers() {
	for _, spec := range v.Peers {
		peer := v.Peer(spec)
		if peer.Reason == diagnose.NoAgent && v.awaitsReports {
			continue
		}
		ready := peer.Condition(model.ReadyCondition, spec.Generation)
		v.wanted[spec.Origin] = model.ObjectStatus{Conditions: []model.Condition{ready}, Sessions: peer.Sessions}
	}
}

func (r *Reviewer) raise(problems map[model.Object][]model.Problem, now time.Time) {
	for object := range r.troubled {
		if problems[object] == nil {
			r.problems.Set(object, nil)
		}
	}
	for object, ofObject := range problems {
		r.problems.Set(object, ofObject)
	}
	r.troubled = problems
	r.problems.Remind(now)
}
