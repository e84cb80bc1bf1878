package allocator

import (
	"context"
	"errors"
	"math"
	"slices"
	"time"

	"go.uber.org/zap"
	"k8s.io/apimachinery/pkg/util/wait"

	"github.com/fairlead-lb/fairlead/internal/model"
)

// pendingWrite is a write that may or may not have landed. It is only ever sent again as it is.
type pendingWrite struct {
	model.StatusWrite
	backoff wait.Backoff
	retryAt time.Time // zero until it has failed
}

func newPendingWrite(w model.StatusWrite) pendingWrite {
	backoff := wait.Backoff{Duration: tickInterval / 2, Factor: 2, Cap: 30 * time.Second, Steps: math.MaxInt}
	return pendingWrite{StatusWrite: w, backoff: backoff}
}

// write sends a Service's status once, and keeps it for a retry if that fails.
func (a *Allocator) write(ctx context.Context, w pendingWrite) {
	service := zap.Stringer("service", w.Service.Name)
	err := a.Writer.WriteAddresses(ctx, w.StatusWrite)
	switch {
	case ctx.Err() != nil, errors.Is(err, model.ErrOutdated), err == nil && w.KeepsAddrs():
		return // what comes of it shows in the next version
	case err == nil:
		a.Log.Info("Set a Service's addresses", service, zap.Stringers("addresses", w.Addrs))
		return
	case errors.Is(err, model.ErrRefused):
		a.noteRefusal(w.StatusWrite, model.Issuef(model.StatusRefused,
			"%v; check the allocator's ClusterRole and any admission policy", err))
		if w.Fence {
			return
		}
	case w.retryAt.IsZero():
		a.Log.Warn("Could not write a Service's status; trying again", service, zap.Error(err))
	}
	w.retryAt = time.Now().Add(w.backoff.Step())
	a.retries = append(a.retries, w)
}

// retry sends the writes that are due, and forgets those whose Service has a new version.
func (a *Allocator) retry(ctx context.Context, now time.Time) {
	all := a.retries
	a.retries = nil
	for _, w := range all {
		if !a.state.Current(w.StatusWrite) {
			continue
		}
		if now.Before(w.retryAt) {
			a.retries = append(a.retries, w)
			continue
		}
		a.write(ctx, w)
	}
}

// abandonFences stops one Service whose status cannot be written from holding up all the others.
func (a *Allocator) abandonFences() {
	for _, fence := range a.state.Fences() {
		a.noteRefusal(fence, model.Issuef(model.StatusRefused,
			"writes to the status have had no effect for %s; check any admission webhook on services/status",
			fenceTimeout))
	}
	a.retries = slices.DeleteFunc(a.retries, func(w pendingWrite) bool { return w.Fence })
}

func (a *Allocator) noteRefusal(w model.StatusWrite, issue model.Issue) {
	a.state.Refused(w)
	a.report(w.Service.Object, []model.Issue{issue})
}
