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
// Every node finds the same problem in a bad object. An Event's name is a hash of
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
	limiter := flowcontrol.NewTokenBucketRateLimiter(5, 25)
	for {
		select {
		case <-ctx.Done():
			return nil
		case problem := <-r.queue:
			if err := r.create(ctx, r.event(problem)); err != nil && ctx.Err() == nil {
				r.log.Warn("Could not record an Event", zap.Stringer("object", problem.Object), zap.Error(err))
			}
			_ = limiter.Wait(ctx) // it fails only when ctx ends
		}
	}
}

func (r *Recorder) create(ctx context.Context, event *corev1.Event) error {
	var err error
	backoff := wait.Backoff{Duration: time.Second, Factor: 2, Jitter: 0.5, Steps: 6}
	_ = wait.ExponentialBackoffWithContext(ctx, backoff, func(ctx context.Context) (done bool, _ error) {
		err = r.client.Core.Post().Namespace(event.Namespace).Resource("events").
			Body(event).Timeout(writeTimeout).Do(ctx).Error()
		if apierrors.IsAlreadyExists(err) {
			err = nil
		}
		refused := apierrors.IsForbidden(err) || apierrors.IsInvalid(err) || apierrors.IsNotFound(err)
		return err == nil || refused, nil // asking again changes no refusal
	})
	return err
}

func (r *Recorder) event(problem model.Problem) *corev1.Event {
	object := problem.Object
	now := metav1.Now()
	version := api.GroupVersion.String()
	if object.Kind == model.ServiceObject || object.Kind == model.NodeObject {
		version = "v1"
	}
	return &corev1.Event{
		ObjectMeta: metav1.ObjectMeta{
			Namespace: cmp.Or(object.Name.Namespace, metav1.NamespaceDefault),
			Name:      eventName(problem),
		},
		InvolvedObject: corev1.ObjectReference{
			APIVersion: version,
			Kind:       string(object.Kind),
			Namespace:  object.Name.Namespace,
			Name:       object.Name.Name,
			UID:        types.UID(object.UID),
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

func eventName(problem model.Problem) string {
	const maxPrefixLength = 200 // leaves room for the hash
	name := problem.Object.Name.Name
	prefix := strings.TrimRight(name[:min(len(name), maxPrefixLength)], ".-")
	hash := sha256.Sum256(fmt.Appendf(nil, "%s\n%s\n%s", problem.Object.UID, problem.Reason, problem.Message))
	return fmt.Sprintf("%s.%x", prefix, hash[:8])
}
