package cluster

import (
	"go.uber.org/zap"
	corev1 "k8s.io/api/core/v1"
	discoveryv1 "k8s.io/api/discovery/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/client-go/tools/cache"

	"github.com/fairlead-lb/fairlead/internal/model"
)

// AllocationWatcher follows what an allocator needs.
type AllocationWatcher struct {
	*Watcher
	changes model.AllocatorChanges // guarded by the view's lock
}

// NewAllocationWatcher returns an AllocationWatcher, which asks for nothing until it is run.
func NewAllocationWatcher(client *Client, parser ClaimParser, withSlices bool, log *zap.Logger) *AllocationWatcher {
	w := &AllocationWatcher{Watcher: newWatcher(client, log)}
	c := &w.changes
	w.add(client.core, "services", "", &corev1.Service{}, newStore(track(w.View, &c.Services), parser.Service, w.expect()))
	w.add(client.core, "nodes", "", &corev1.Node{}, newStore(track(w.View, &c.Nodes), parser.Node, w.expect()))
	w.add(client.core, "namespaces", "", &corev1.Namespace{}, newStore(track(w.View, &c.Namespaces),
		func(in *corev1.Namespace) *labels.Set { return new(labels.Set(in.Labels)) }, w.expect()))
	if withSlices {
		w.add(client.discovery, "endpointslices", "!"+corev1.IsHeadlessService, &discoveryv1.EndpointSlice{},
			newStore(track(w.View, &c.Slices), parser.Slice, w.expect()))
	}
	w.addOptional("addresspools", client.customSource("addresspools"), &unstructured.Unstructured{},
		func(listed func()) cache.ReflectorStore {
			return newStore(track(w.View, &c.Pools), typed(parser.Pool), listed)
		})
	return w
}

// track returns a collection that notes its changes in a map.
func track[T any](view *View, changes *map[model.NamespacedName]*T) Collection[T] {
	return Collection[T]{view, map[model.NamespacedName]*T{}, func(name model.NamespacedName, _, current *T) {
		if *changes == nil {
			*changes = map[model.NamespacedName]*T{}
		}
		(*changes)[name] = current
		view.signal()
	}}
}

// TakeAllocation returns what has changed since the last call.
func (w *AllocationWatcher) TakeAllocation() model.AllocatorChanges {
	w.mu.Lock()
	defer w.mu.Unlock()
	changes := w.changes
	w.changes = model.AllocatorChanges{}
	return changes
}
