package agent

import (
	"context"
	"time"

	"github.com/fairlead-lb/fairlead/internal/model"
	"github.com/fairlead-lb/fairlead/internal/status"
)

// withdrawalTime is how long routers get to act on a drain before the node may call itself empty.
const withdrawalTime = 5 * time.Second

// drain is the node's present drain. It is the zero value while there is none.
type drain struct {
	since   time.Time
	count   model.DrainCount
	expires time.Time // of the count
}

// noteDrain times a drain from when routers can hear of it, which is not before the sessions open.
func (a *Agent) noteDrain() {
	switch {
	case !a.decider.Drained() || !a.forwarder.Adopted:
		a.drain = drain{}
	case a.drain.since.IsZero():
		a.drain.since = a.Now()
		select {
		case a.drainBegun <- struct{}{}:
		default:
		}
	}
}

// DrainBegun signals that a drain has begun since the last signal was taken.
func (a *Agent) DrainBegun() <-chan struct{} { return a.drainBegun }

// Drain returns the node's drain, or nil if it has none.
func (a *Agent) Drain(ctx context.Context) (*model.Drain, error) {
	return query(ctx, a, a.currentDrain)
}

// DrainRequest returns the drain's token alone, and so goes through no frontend.
func (a *Agent) DrainRequest(ctx context.Context) (string, error) {
	return query(ctx, a, func() string {
		if a.drain.since.IsZero() {
			return ""
		}
		return a.planner.Self().DrainRequest
	})
}

func (a *Agent) currentDrain() *model.Drain {
	if a.drain.since.IsZero() {
		return nil
	}
	self := a.planner.Self()
	d := &model.Drain{
		Node:          self.Object(),
		Since:         a.drain.since,
		Request:       self.DrainRequest,
		Settled:       a.drainHasSettled(),
		VIPFrontends:  map[model.FrontendKey]bool{},
		NodeFrontends: map[model.FrontendKey]bool{},
		NodeAddrs:     a.submitted.LinkAddrs,
		PodCIDRs:      a.submitted.Rules.PodCIDRs,
		PodLink:       a.submitted.Rules.PodLink,
	}
	for key := range a.planner.Keys() {
		f := a.planner.Frontend(key)
		switch {
		case f == nil || !a.servesOutside(f):
		case f.Kind == model.NodePort || f.Binding == model.OnLink:
			d.NodeFrontends[key] = true
		default:
			d.VIPFrontends[key] = true
		}
	}
	return d
}

func (a *Agent) servesOutside(f *model.Frontend) bool {
	if f.Kind != model.ClusterIP {
		return f.Kind.External()
	}
	service := a.planner.Service(f.Service)
	return service != nil && a.options.Plan.Advertises(service, model.ClusterIP)
}

// drainHasSettled allows for a router that has no session, and keeps the routes of its last one under graceful restart.
func (a *Agent) drainHasSettled() bool {
	wait := withdrawalTime
	for _, session := range a.Sessions.Status() {
		if !session.Up {
			wait = max(wait, session.RestartTime)
		}
	}
	return a.Now().Sub(a.drain.since) >= wait
}

// SetDrainCount records a count, which holds for so long. It reports whether that drain is still the node's.
func (a *Agent) SetDrainCount(
	ctx context.Context, of *model.Drain, count model.DrainCount, holds time.Duration,
) (current bool, err error) {
	return query(ctx, a, func() bool {
		if !a.drain.since.Equal(of.Since) {
			return false
		}
		a.drain.count = count
		a.drain.expires = a.Now().Add(holds)
		return true
	})
}

func (a *Agent) drainStatus() *status.Drain {
	switch {
	case a.drain.since.IsZero():
		return nil
	case a.drain.expires.IsZero():
		return &status.Drain{Reason: "they have yet to be counted"}
	case a.Now().After(a.drain.expires):
		return &status.Drain{Reason: "the last count is out of date"}
	}
	return status.DescribeDrain(a.drain.count)
}
