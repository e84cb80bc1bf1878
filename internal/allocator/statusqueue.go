package allocator

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"time"

	"go.uber.org/zap"

	"github.com/fairlead-lb/fairlead/internal/model"
)

const (
	// Every agent is sent each Service that changes, so these bound the API server's work at 500 times as much.
	maxWritesPerTick     = 20
	maxRewordingsPerTick = 5

	// faultPatience keeps the states that a new Service or a restart passes through out of the conditions.
	faultPatience = 2 * time.Second
	// failurePause gives the other objects their turn while one's write fails, as a webhook can make it.
	failurePause = 5 * time.Second
	// repeatPause is for a write that is refused, or that an older CRD drops.
	repeatPause = 30 * time.Second
)

// StatusWriter writes an object's conditions. Its errors are as those of a [Writer].
type StatusWriter interface {
	WriteStatus(context.Context, model.Object, model.ObjectStatus) error
}

// urgency orders the writes.
type urgency uint8

const (
	ownKind    urgency = iota // a BGPPeer, a pool or an Advertisement: there are few, and they explain the rest
	newFault                  // a Service's condition stops being true
	correction                // a stored condition has another status, reason or cause than is now true
	addition                  // a Service gains or loses a condition
	rewording                 // only the message of a true condition changes
)

// statusQueue brings the stored statuses to the wanted ones at a bounded rate, the bad news first.
type statusQueue struct {
	writer StatusWriter
	log    *zap.Logger

	// outdated has the objects whose status is not as wanted.
	outdated map[model.Object]outdatedStatus
	failing  bool // the log has a write's error
}

type outdatedStatus struct {
	object  model.Object
	wanted  model.ObjectStatus
	urgency urgency
	since   time.Time // when it got that urgency
	// mayPass marks a fault that is written only if it lasts.
	mayPass bool

	sent    model.ObjectStatus // by the last write
	sentAt  time.Time
	retryAt time.Time
}

func newStatusQueue(writer StatusWriter, log *zap.Logger) *statusQueue {
	return &statusQueue{writer: writer, log: log}
}

// write makes one tick's writes. It fills in the times of the wanted conditions.
func (q *statusQueue) write(ctx context.Context, wanted, stored map[model.Object]model.ObjectStatus, now time.Time) {
	q.findOutdated(wanted, stored, now)
	q.failing = q.failing && len(q.outdated) > 0
	rewordings := 0
	due := q.due(now)
	for _, status := range due[:min(len(due), maxWritesPerTick)] {
		if status.urgency == rewording {
			rewordings++
		}
		if rewordings > maxRewordingsPerTick {
			return
		}
		err := q.writer.WriteStatus(ctx, status.object, status.wanted)
		q.logFailure(ctx, status.object, err)
		if err != nil && !errors.Is(err, model.ErrOutdated) && !errors.Is(err, model.ErrRefused) {
			status.retryAt = time.Now().Add(failurePause)
			q.outdated[status.object] = status
			return // the next may wait for the same timeout, and the view is old by now
		}
		status.sent = status.wanted
		status.sentAt = now
		q.outdated[status.object] = status
	}
}

func (q *statusQueue) findOutdated(wanted, stored map[model.Object]model.ObjectStatus, now time.Time) {
	outdated := map[model.Object]outdatedStatus{}
	for object, status := range wanted {
		present, exists := stored[object]
		previous, wasOutdated := q.outdated[object]
		setTimes(status.Conditions, slices.Concat(present.Conditions, previous.wanted.Conditions), now)
		if !exists || status.Equal(present) {
			continue
		}
		next := previous
		next.object = object
		next.wanted = status
		next.urgency = urgencyOf(object, status, present)
		next.mayPass = next.urgency == newFault || losesReadiness(status, present)
		if !wasOutdated || next.urgency != previous.urgency {
			next.since = now
		}
		outdated[object] = next
	}
	q.outdated = outdated
}

// setTimes gives each condition the time of the first earlier one that has its status.
func setTimes(conditions, earlier []model.Condition, now time.Time) {
	for i := range conditions {
		c := &conditions[i]
		c.Since = now.UTC().Truncate(time.Second) // as it is stored
		same := func(old model.Condition) bool { return old.Type == c.Type && old.Status == c.Status }
		if j := slices.IndexFunc(earlier, same); j >= 0 {
			c.Since = earlier[j].Since
		}
	}
}

func urgencyOf(object model.Object, wanted, stored model.ObjectStatus) urgency {
	if object.Kind != model.ServiceObject {
		return ownKind
	}
	found := rewording
	if len(wanted.Conditions) != len(stored.Conditions) {
		found = addition
	}
	for _, c := range wanted.Conditions {
		old := model.FindCondition(stored.Conditions, c.Type)
		wasFault := old.Type != "" && old.Status != model.ConditionTrue
		if c.Status != model.ConditionTrue && !wasFault {
			return newFault
		}
		hasNewCause := c.Status != model.ConditionTrue && c.Message != old.Message
		if old.Type != "" && (c.Status != old.Status || c.Reason != old.Reason || hasNewCause) {
			found = correction
		}
	}
	return found
}

// losesReadiness reports whether an object stops being Ready with no edit, as a peer does while an agent is replaced.
func losesReadiness(wanted, stored model.ObjectStatus) bool {
	next := model.FindCondition(wanted.Conditions, model.ReadyCondition)
	old := model.FindCondition(stored.Conditions, model.ReadyCondition)
	return old.Status == model.ConditionTrue && next.Status != old.Status && next.Generation == old.Generation
}

// due returns what may be written now: the most urgent first, and of equals the one that has waited longest.
func (q *statusQueue) due(now time.Time) []outdatedStatus {
	var due []outdatedStatus
	for _, status := range q.outdated {
		tooNew := status.mayPass && now.Sub(status.since) < faultPatience
		justSent := status.sent.Equal(status.wanted) && now.Sub(status.sentAt) < repeatPause
		if !tooNew && !justSent && !now.Before(status.retryAt) {
			due = append(due, status)
		}
	}
	slices.SortFunc(due, func(a, b outdatedStatus) int {
		return cmp.Or(cmp.Compare(a.urgency, b.urgency), a.since.Compare(b.since))
	})
	return due
}

func (q *statusQueue) logFailure(ctx context.Context, object model.Object, err error) {
	if err == nil || errors.Is(err, model.ErrOutdated) || ctx.Err() != nil || q.failing {
		return
	}
	q.failing = true
	q.log.Warn("Could not write an object's conditions; trying again", zap.Stringer("object", object), zap.Error(err),
		zap.String("remedy", "if it is forbidden, apply the ClusterRole from the manifests"))
}
