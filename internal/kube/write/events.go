package write

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"time"

	"go.uber.org/zap"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/util/flowcontrol"

	"github.com/fairlead-lb/fairlead/internal/api"
	"github.com/fairlead-lb/fairlead/internal/kube/client"
	"github.com/fairlead-lb/fairlead/internal/model"
)

// problemCleared is the reason of the Event that ends an occurrence.
const problemCleared model.EventReason = "ProblemCleared"

// Recorder turns problems, and their ends, into Events. It only ever creates them.
//
// Every node finds the same problem in a bad object. All give its Event the same name, as [series] describes,
// so the first node creates it and the cluster gets one, not one a node.
type Recorder struct {
	client  *client.Client
	node    string
	log     *zap.Logger
	queue   chan notice
	limiter flowcontrol.RateLimiter

	// occurrences has the number of the last that this process has joined, in each series of the period.
	occurrences map[series]int
	period      time.Time
}

// notice is a problem that was found, or found to have cleared.
type notice struct {
	model.Problem
	cleared bool
	at      time.Time
}

// NewRecorder returns a Recorder, which writes nothing until it is run. The allocator's has no node.
func NewRecorder(c *client.Client, node string, log *zap.Logger) *Recorder {
	return &Recorder{
		client:      c,
		node:        node,
		log:         log,
		queue:       make(chan notice, 1024),
		limiter:     flowcontrol.NewTokenBucketRateLimiter(10, 50),
		occurrences: map[series]int{},
	}
}

// Raise queues a Warning and never blocks. In a flood it drops some: the log has them all.
func (r *Recorder) Raise(problem model.Problem) {
	r.enqueue(notice{Problem: problem, at: time.Now()})
}

// Clear queues the end of each series that the problems are in, as Raise does. It quotes the first of each.
func (r *Recorder) Clear(problems []model.Problem) {
	var ended []series
	for _, problem := range problems {
		s := seriesOf(problem, r.node)
		if !slices.Contains(ended, s) {
			ended = append(ended, s)
			r.enqueue(notice{Problem: problem, cleared: true, at: time.Now()})
		}
	}
}

func (r *Recorder) enqueue(n notice) {
	select {
	case r.queue <- n:
	default:
	}
}

// Run writes Events until ctx ends.
func (r *Recorder) Run(ctx context.Context) error {
	for {
		select {
		case <-ctx.Done():
			return nil
		case n := <-r.queue:
			if err := r.record(ctx, n); err != nil && ctx.Err() == nil {
				r.log.Warn("Could not record an Event", zap.Stringer("object", n.Object), zap.Error(err))
			}
		}
	}
}

func (r *Recorder) record(ctx context.Context, n notice) error {
	period := n.at.Truncate(namingPeriod)
	if !period.Equal(r.period) {
		r.period = period
		clear(r.occurrences)
	}
	s := seriesOf(n.Problem, r.node)
	if n.cleared {
		return ignoreExisting(r.create(ctx, r.end(s, n)))
	}
	if err := r.skipEnded(ctx, s, n); err != nil {
		return err
	}
	name := s.warningName(r.period, r.occurrences[s], n.Message)
	return ignoreExisting(r.create(ctx, r.event(name, n)))
}

// skipEnded moves on to the first occurrence whose end nobody has told.
// A dry run shows whether a name is taken, and needs no right to read Events.
func (r *Recorder) skipEnded(ctx context.Context, s series, n notice) error {
	for {
		err := r.create(ctx, r.end(s, n), metav1.DryRunAll)
		switch {
		case apierrors.IsAlreadyExists(err):
			r.occurrences[s]++
		case isRefusal(err):
			return nil // a policy may refuse only dry runs, or only Normal Events
		default:
			return err
		}
	}
}

func (r *Recorder) create(ctx context.Context, event *corev1.Event, dryRun ...string) error {
	var err error
	options := &metav1.CreateOptions{DryRun: dryRun}
	backoff := wait.Backoff{Duration: time.Second, Factor: 2, Jitter: 0.5, Steps: 6}
	stopped := wait.ExponentialBackoffWithContext(ctx, backoff, func(ctx context.Context) (done bool, _ error) {
		if err := r.limiter.Wait(ctx); err != nil {
			return false, err
		}
		err = r.client.Core.Post().Namespace(event.Namespace).Resource("events").
			SpecificallyVersionedParams(options, metav1.ParameterCodec, metav1.SchemeGroupVersion).
			Body(event).Timeout(writeTimeout).Do(ctx).Error()
		return err == nil || apierrors.IsAlreadyExists(err) || isRefusal(err), nil
	})
	return cmp.Or(err, stopped)
}

// isRefusal reports whether asking again would change nothing.
func isRefusal(err error) bool {
	return apierrors.IsForbidden(err) || apierrors.IsInvalid(err) || apierrors.IsNotFound(err) ||
		apierrors.IsBadRequest(err)
}

// ignoreExisting takes it for success that another node was first.
func ignoreExisting(err error) error {
	if apierrors.IsAlreadyExists(err) {
		return nil
	}
	return err
}

// end says who no longer finds the problem, and no more: another node may still find it.
func (r *Recorder) end(s series, n notice) *corev1.Event {
	finder := "the allocator"
	if r.node != "" {
		finder = "node " + r.node
	}
	event := r.event(s.endName(r.period, r.occurrences[s]), n)
	event.Type = corev1.EventTypeNormal
	event.Reason = string(problemCleared)
	event.Message = fmt.Sprintf("%s no longer finds %s, which was: %s", finder, n.Reason, n.Message)
	return event
}

func (r *Recorder) event(name string, n notice) *corev1.Event {
	object := n.Object
	version := api.GroupVersion.String()
	if object.Kind == model.ServiceObject || object.Kind == model.NodeObject {
		version = "v1"
	}
	return &corev1.Event{
		ObjectMeta: metav1.ObjectMeta{
			Namespace: cmp.Or(object.Name.Namespace, metav1.NamespaceDefault),
			Name:      name,
		},
		InvolvedObject: corev1.ObjectReference{
			APIVersion: version,
			Kind:       string(object.Kind),
			Namespace:  object.Name.Namespace,
			Name:       object.Name.Name,
			UID:        types.UID(object.UID),
		},
		Type:           corev1.EventTypeWarning,
		Reason:         string(n.Reason),
		Message:        n.Message,
		Source:         corev1.EventSource{Component: "fairlead", Host: r.node},
		Count:          1,
		FirstTimestamp: metav1.NewTime(n.at),
		LastTimestamp:  metav1.NewTime(n.at),
	}
}
