package write

import (
	"cmp"
	"context"
	"crypto/sha256"
	"fmt"
	"strings"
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

// Recorder turns problems into Events.
//
// Every node finds the same fault in a bad object. An Event's name is a hash of
// what it says, so the first node creates it and the cluster gets one, not one a node.
type Recorder struct {
	client *client.Client
	node   string
	log    *zap.Logger
	queue  chan model.Problem
}

// NewRecorder returns a Recorder, which writes nothing until it is run.
func NewRecorder(c *client.Client, node string, log *zap.Logger) *Recorder {
	return &Recorder{client: c, node: node, log: log, queue: make(chan model.Problem, 1024)}
}

// Raise queues an Event and never blocks. In a flood it drops some: the log has them all.
func (r *Recorder) Raise(problem model.Problem) {
	select {
	case r.queue <- problem:
	default:
	}
}

// Run writes Events until ctx ends.
func (r *Recorder) Run(ctx context.Context) error {
	pace := flowcontrol.NewTokenBucketRateLimiter(5, 25)
	for {
		select {
		case <-ctx.Done():
			return nil
		case problem := <-r.queue:
			if err := r.create(ctx, r.event(problem)); err != nil && ctx.Err() == nil {
				r.log.Warn("Could not record an Event", zap.Stringer("object", problem.Object), zap.Error(err))
			}
			_ = pace.Wait(ctx) // it fails only when ctx ends
		}
	}
}

func (r *Recorder) create(ctx context.Context, event *corev1.Event) error {
	var err error
	backoff := wait.Backoff{Duration: time.Second, Factor: 2, Jitter: 0.5, Steps: 6}
	_ = wait.ExponentialBackoffWithContext(ctx, backoff, func(ctx context.Context) (done bool, _ error) {
		err = r.client.Core.Post().Namespace(event.Namespace).Resource("events").
			Body(event).Timeout(10 * time.Second).Do(ctx).Error()
		if apierrors.IsAlreadyExists(err) {
			err = nil
		}
		// Asking again changes no refusal.
		return err == nil || apierrors.IsForbidden(err) || apierrors.IsInvalid(err) || apierrors.IsNotFound(err), nil
	})
	return err
}

func (r *Recorder) event(problem model.Problem) *corev1.Event {
	object, name, now := problem.Object, problem.Object.Name, metav1.Now()
	hash := sha256.Sum256(fmt.Appendf(nil, "%s\n%s\n%s", object.UID, problem.Reason, problem.Message))
	version := api.GroupVersion.String()
	if object.Kind == model.ServiceObject || object.Kind == model.NodeObject {
		version = "v1"
	}
	const longestName = 200 // leaves room for the hash
	return &corev1.Event{
		ObjectMeta: metav1.ObjectMeta{
			Namespace: cmp.Or(name.Namespace, metav1.NamespaceDefault),
			Name:      fmt.Sprintf("%s.%x", strings.TrimRight(name.Name[:min(len(name.Name), longestName)], ".-"), hash[:8]),
		},
		InvolvedObject: corev1.ObjectReference{
			APIVersion: version, Kind: string(object.Kind), Namespace: name.Namespace, Name: name.Name, UID: types.UID(object.UID),
		},
		Type:           corev1.EventTypeWarning,
		Reason:         string(problem.Reason),
		Message:        problem.Message,
		Source:         corev1.EventSource{Component: "fairlead", Host: r.node},
		Count:          1,
		FirstTimestamp: now,
		LastTimestamp:  now,
	}
}
