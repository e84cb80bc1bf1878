package watch

import (
	"context"
	"fmt"
	"sync"
	"sync/atomic"
	"time"

	"go.uber.org/zap"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/tools/cache"

	"github.com/fairlead-lb/fairlead/internal/kube/client"
)

// reflectors runs one reflector for each kind, and knows when all have listed.
type reflectors struct {
	client *client.Client
	log    *zap.Logger
	loops  []func(context.Context)
	states []*watchState // of the required kinds
	kinds  []*kindStatus

	unlisted atomic.Int32
	synced   chan struct{}

	serving     chan struct{} // closed at the first list of any required kind
	markServing func()
}

func newReflectors(c *client.Client, log *zap.Logger) *reflectors {
	r := &reflectors{client: c, log: log, synced: make(chan struct{}), serving: make(chan struct{})}
	r.markServing = sync.OnceFunc(func() { close(r.serving) })
	return r
}

// start leaves nothing to wait for: a reflector does not interrupt its back-off, and holds nothing to release.
func (r *reflectors) start(ctx context.Context) {
	for _, loop := range r.loops {
		go loop(ctx)
	}
}

// age is that of the required kind that has been out of date for longest.
func (r *reflectors) age() time.Duration {
	var oldest time.Duration
	for _, state := range r.states {
		oldest = max(oldest, state.age())
	}
	return oldest
}

// expectList makes synced wait for one more list, and returns the function that says it has come.
func (r *reflectors) expectList() func() {
	r.unlisted.Add(1)
	return sync.OnceFunc(func() {
		left := r.unlisted.Add(-1)
		if left == 0 {
			close(r.synced)
		}
	})
}

// addRequired watches a kind without which nothing can be decided.
func addRequired[O metav1.Object, T any](r *reflectors, from source, kind O, parse func(O) *T, into sink[T]) {
	state := newWatchState()
	r.states = append(r.states, state)
	status := r.newKindStatus(from.resource, state)
	listWatch := freshListWatch(trackAge(state, from.listWatch), func(ctx context.Context, err error) {
		status.setFailure(err)
		r.warnOfRefusal(ctx, from.resource, err)
	})
	markListed := r.expectList()
	store := newStore(into, parse, state, func() {
		status.setListed(nil)
		r.markServing()
		markListed()
	})
	reflector := cache.NewReflectorWithOptions(listWatch, kind, store, reflectorOptions(from))
	r.loops = append(r.loops, reflector.RunWithContext)
}

func reflectorOptions(from source) cache.ReflectorOptions {
	return cache.ReflectorOptions{
		Name: from.resource,
		// The default reaches a minute, all of which a node would spend on a stale view.
		Backoff: &wait.Backoff{Duration: 500 * time.Millisecond, Factor: 2, Jitter: 1, Steps: 5, Cap: 5 * time.Second},
	}
}

// warnOfRefusal reports an API server that answers and will not serve, which a reflector mostly retries in silence.
func (r *reflectors) warnOfRefusal(ctx context.Context, resource string, err error) {
	refused := apierrors.IsUnauthorized(err) || apierrors.IsForbidden(err) || apierrors.IsServiceUnavailable(err)
	if refused && ctx.Err() == nil {
		r.client.WarnUnavailable(fmt.Errorf("%s: %w", resource, err),
			"check the credentials, and apply the ClusterRole from the manifests")
	}
}
