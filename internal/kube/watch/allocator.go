package watch

import (
	"context"
	"sync"

	"go.uber.org/zap"
	corev1 "k8s.io/api/core/v1"
	discoveryv1 "k8s.io/api/discovery/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/fairlead-lb/fairlead/internal/api"
	"github.com/fairlead-lb/fairlead/internal/kube/client"
	"github.com/fairlead-lb/fairlead/internal/kube/parse"
	"github.com/fairlead-lb/fairlead/internal/model"
)

// AllocatorWatcher follows what an allocator needs.
type AllocatorWatcher struct {
	reflectors *reflectors
	changed    signal

	mu         sync.Mutex
	services   *trackedCollection[model.AllocatorService]
	nodes      *trackedCollection[model.AllocatorNode]
	namespaces *trackedCollection[labels.Set]
	slices     *trackedCollection[model.AllocatorSlice]
	pools      *trackedCollection[model.Pool]
}

// NewAllocatorWatcher returns an AllocatorWatcher, which asks for nothing until it is run.
func NewAllocatorWatcher(
	c *client.Client, parser parse.ForAllocator, withSlices bool, log *zap.Logger,
) *AllocatorWatcher {
	r := newReflectors(c, log)
	w := &AllocatorWatcher{reflectors: r, changed: newSignal()}
	w.services = newTrackedCollection[model.AllocatorService](&w.mu, w.changed)
	w.nodes = newTrackedCollection[model.AllocatorNode](&w.mu, w.changed)
	w.namespaces = newTrackedCollection[labels.Set](&w.mu, w.changed)
	w.slices = newTrackedCollection[model.AllocatorSlice](&w.mu, w.changed)
	w.pools = newTrackedCollection[model.Pool](&w.mu, w.changed)

	addRequired(r, builtInSource(c.Core, "services", "", ""), &corev1.Service{},
		parser.Service, w.services.Collection)
	addRequired(r, builtInSource(c.Core, "nodes", "", ""), &corev1.Node{},
		parser.Node, w.nodes.Collection)
	addRequired(r, builtInSource(c.Core, "namespaces", "", ""), &corev1.Namespace{},
		parser.Namespace, w.namespaces.Collection)
	if withSlices {
		addRequired(r, sliceSource(c), &discoveryv1.EndpointSlice{},
			parser.Slice, w.slices.Collection)
	}
	addOptional(r, customSource(c, api.AddressPools), &unstructured.Unstructured{},
		parser.UnstructuredPool, w.pools.Collection)
	return w
}

// Run watches until ctx ends.
func (w *AllocatorWatcher) Run(ctx context.Context) error {
	w.reflectors.start(ctx)
	<-ctx.Done()
	return nil
}

// Synced is closed once a complete list of every kind has come.
func (w *AllocatorWatcher) Synced() <-chan struct{} { return w.reflectors.synced }

// Changed signals that there is something to take. A burst gives one signal.
func (w *AllocatorWatcher) Changed() <-chan struct{} { return w.changed }

// Take returns what has changed since the last call.
func (w *AllocatorWatcher) Take() model.AllocatorChanges {
	w.mu.Lock()
	defer w.mu.Unlock()
	return model.AllocatorChanges{
		Services:   w.services.take(),
		Nodes:      w.nodes.take(),
		Namespaces: w.namespaces.take(),
		Slices:     w.slices.take(),
		Pools:      w.pools.take(),
	}
}

// trackedCollection is a Collection that knows which of its objects have changed.
type trackedCollection[T any] struct {
	Collection[T]
	dirty dirtySet
}

func newTrackedCollection[T any](mu *sync.Mutex, changed signal) *trackedCollection[T] {
	c := &trackedCollection[T]{dirty: dirtySet{}}
	c.Collection = newCollection(mu, func(name model.NamespacedName, old, current *T) {
		c.dirty.mark(name, old != nil, current != nil)
		changed.send()
	})
	return c
}

// take returns the objects that have changed, with nil for one that has gone. The caller holds the lock.
func (c *trackedCollection[T]) take() map[model.NamespacedName]*T {
	if len(c.dirty) == 0 {
		return nil
	}
	changes := make(map[model.NamespacedName]*T, len(c.dirty))
	for name := range c.dirty {
		changes[name] = c.objects[name]
	}
	c.dirty = dirtySet{}
	return changes
}
