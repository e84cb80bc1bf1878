package allocator

import (
	"context"
	"errors"
	"slices"
	"time"

	"go.uber.org/zap"

	"github.com/fairlead-lb/fairlead/internal/model"
	"github.com/fairlead-lb/fairlead/internal/policy"
	"github.com/fairlead-lb/fairlead/internal/problem"
)

// uncarriedPatience outlasts the objects of one "kubectl apply", which arrive one by one.
const uncarriedPatience = 3 * time.Second

// ReviewedCluster is a view of the Advertisements, and of all that they select.
type ReviewedCluster interface {
	// Take returns the whole view, unless it is incomplete or has not changed.
	Take() (model.ReviewedCluster, bool)
}

// ConditionWriter replaces an Advertisement's conditions.
type ConditionWriter interface {
	WriteConditions(context.Context, model.Object, []model.Condition) error
}

// Reviewer puts conditions on Advertisements, and tells a Service when nothing carries its VIP.
// The leader does that for the whole cluster, since each agent knows only its own node's labels and peers.
type Reviewer struct {
	cluster  ReviewedCluster
	writer   ConditionWriter
	log      *zap.Logger
	problems *problem.Tracker[model.Problem]

	services  []*model.Service
	unwritten map[model.Object][]model.Condition
	uncarried map[model.Problem]time.Time // since when
	failing   bool                        // the log has a write's error
}

// NewReviewer returns a Reviewer, which does nothing until it is run.
func NewReviewer(cluster ReviewedCluster, writer ConditionWriter, events problem.Recorder, log *zap.Logger) *Reviewer {
	r := &Reviewer{cluster: cluster, writer: writer, log: log}
	r.problems = problem.NewTracker[model.Problem](events, r.hasService, log)
	return r
}

func (r *Reviewer) hasService(object model.Object) bool {
	return slices.ContainsFunc(r.services, func(service *model.Service) bool { return service.Object() == object })
}

// Run reviews the cluster at most once a second, until ctx ends.
func (r *Reviewer) Run(ctx context.Context) error {
	ticker := time.NewTicker(tickInterval)
	defer ticker.Stop()
	for {
		select {
		case <-ctx.Done():
			return nil
		case now := <-ticker.C:
			if cluster, changed := r.cluster.Take(); changed {
				r.review(cluster, now)
			}
			r.writeConditions(ctx)
			r.raiseUncarried(now)
		}
	}
}

func (r *Reviewer) review(cluster model.ReviewedCluster, now time.Time) {
	r.services = cluster.Services
	findings := policy.Review(cluster)
	r.unwritten = map[model.Object][]model.Condition{}
	for advertisement, conditions := range findings.Conditions {
		stored := cluster.Conditions[advertisement.Name.Name]
		setTimes(conditions, stored, now)
		if !slices.Equal(conditions, stored) {
			r.unwritten[advertisement.Object] = conditions
		}
	}

	uncarried := map[model.Problem]time.Time{}
	for _, p := range findings.Uncarried {
		uncarried[p] = now
	}
	for p, since := range r.uncarried {
		if _, stands := uncarried[p]; stands {
			uncarried[p] = since
		} else {
			r.problems.Set(p, nil)
		}
	}
	r.uncarried = uncarried
}

// setTimes keeps the time of each condition whose status stays.
func setTimes(conditions, stored []model.Condition, now time.Time) {
	for i := range conditions {
		c := &conditions[i]
		c.Since = now
		for _, old := range stored {
			if old.Type == c.Type && old.Status == c.Status {
				c.Since = old.Since
			}
		}
	}
}

func (r *Reviewer) writeConditions(ctx context.Context) {
	for object, conditions := range r.unwritten {
		err := r.writer.WriteConditions(ctx, object, conditions)
		switch {
		case err == nil, errors.Is(err, model.ErrOutdated):
			delete(r.unwritten, object)
		case ctx.Err() == nil && !r.failing:
			r.failing = true
			r.log.Warn("Could not write an Advertisement's status; trying again",
				zap.String("advertisement", object.Name.Name), zap.Error(err))
		}
	}
	r.failing = r.failing && len(r.unwritten) > 0
}

func (r *Reviewer) raiseUncarried(now time.Time) {
	for p, since := range r.uncarried {
		if now.Sub(since) >= uncarriedPatience {
			r.problems.Set(p, []model.Problem{p})
		}
	}
	r.problems.Remind(now)
}
