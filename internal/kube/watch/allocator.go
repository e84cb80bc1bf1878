package watch

import (
	"context"
	"sync"

	"go.uber.org/zap"
	corev1 "k8s.io/api/core/v1"
	discoveryv1 "k8s.io/api/discovery/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/fairlead-lb/fairlead/internal/kube/client"
	"github.com/fairlead-lb/fairlead/internal/kube/parse"
	"github.com/fairlead-lb/fairlead/internal/model"
)

// AllocatorWatcher follows what an allocator needs.
type AllocatorWatcher struct {
	reflectors *reflectors
	changed    signal

	mu      sync.Mutex
	changes model.AllocatorChanges
}

// NewAllocatorWatcher returns an AllocatorWatcher, which asks for nothing until it is run.
func NewAllocatorWatcher(
	c *client.Client, parser parse.ForAllocator, withSlices bool, log *zap.Logger,
) *AllocatorWatcher {
	r := newReflectors(c, log)
	w := &AllocatorWatcher{reflectors: r, changed: newSignal()}
	addRequired(r, builtInSource(c.Core, "services", "", ""), &corev1.Service{},
		parser.Service, trackChanges(w, &w.changes.Services))
	addRequired(r, builtInSource(c.Core, "nodes", "", ""), &corev1.Node{},
		parser.Node, trackChanges(w, &w.changes.Nodes))
	addRequired(r, builtInSource(c.Core, "namespaces", "", ""), &corev1.Namespace{},
		parser.Namespace, trackChanges(w, &w.changes.Namespaces))
	if withSlices {
		addRequired(r, sliceSource(c), &discoveryv1.EndpointSlice{},
			parser.Slice, trackChanges(w, &w.changes.Slices))
	}
	addOptional(r, customSource(c, "addresspools"), &unstructured.Unstructured{},
		typed(parser.Pool), trackChanges(w, &w.changes.Pools))
	return w
}

// trackChanges returns a collection that notes its changes in one field of w.changes.
func trackChanges[T any](w *AllocatorWatcher, changes *map[model.NamespacedName]*T) Collection[T] {
	return newCollection(&w.mu, func(name model.NamespacedName, _, current *T) {
		if *changes == nil {
			*changes = map[model.NamespacedName]*T{}
		}
		(*changes)[name] = current
		w.changed.send()
	})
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
	changes := w.changes
	w.changes = model.AllocatorChanges{}
	return changes
}
