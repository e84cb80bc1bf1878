package watch

import (
	"context"
	"maps"
	"slices"
	"sync"

	"go.uber.org/zap"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/fairlead-lb/fairlead/internal/api"
	"github.com/fairlead-lb/fairlead/internal/kube/client"
	"github.com/fairlead-lb/fairlead/internal/kube/parse"
	"github.com/fairlead-lb/fairlead/internal/model"
)

// ReviewWatcher follows the Advertisements and, from the first one on, all that they select.
type ReviewWatcher struct {
	first, rest      *reflectors
	hasAdvertisement signal

	mu             sync.Mutex
	changed        bool
	advertisements Collection[model.ReviewedAdvertisement]
	pools          Collection[model.PoolAddresses]
	poolsListed    bool
	namespaces     Collection[model.Labels]
	nodes          Collection[model.Labels]
	services       Collection[model.Service]
	peers          Collection[model.PeerSpec]
	routerFlags    Collection[struct{}] // the DaemonSets that have some
}

// NewReviewWatcher returns one that asks for nothing until it is run. The namespace has the agents' DaemonSets.
func NewReviewWatcher(c *client.Client, namespace string, log *zap.Logger) *ReviewWatcher {
	w := &ReviewWatcher{first: newReflectors(c, log), rest: newReflectors(c, log), hasAdvertisement: newSignal()}
	w.advertisements = newCollection(&w.mu, func(_ model.NamespacedName, _, _ *model.ReviewedAdvertisement) {
		w.changed = true
		w.hasAdvertisement.send()
	})
	w.pools = newReviewedCollection[model.PoolAddresses](w)
	w.namespaces = newReviewedCollection[model.Labels](w)
	w.nodes = newReviewedCollection[model.Labels](w)
	w.services = newReviewedCollection[model.Service](w)
	w.peers = newReviewedCollection[model.PeerSpec](w)
	w.routerFlags = newReviewedCollection[struct{}](w)

	custom := &unstructured.Unstructured{}
	addOptional(w.first, customSource(c, api.Advertisements), custom, parse.ReviewedAdvertisement, w.advertisements)
	addRequired(w.rest, builtInSource(c.Core, "services", "", notHeadless), &corev1.Service{},
		parse.ReviewedService, w.services)
	addRequired(w.rest, builtInSource(c.Core, "nodes", "", ""), &corev1.Node{}, parse.NodeLabels, w.nodes)
	addRequired(w.rest, builtInSource(c.Core, "namespaces", "", ""), &corev1.Namespace{},
		parse.NamespaceLabels, w.namespaces)
	addOptional(w.rest, customSource(c, api.BGPPeers), custom, parse.Parser{}.UnstructuredPeer, w.peers)
	addOptional(w.rest, unstructuredSource(c, daemonSets, namespace), custom, parse.NamesRouter, w.routerFlags)
	pools := newOptionalKind(w.rest, customSource(c, api.AddressPools), custom, parse.PoolAddresses, w.pools)
	pools.onList = w.notePoolsListed
	return w
}

func newReviewedCollection[T any](w *ReviewWatcher) Collection[T] {
	return newCollection(&w.mu, func(_ model.NamespacedName, _, _ *T) { w.changed = true })
}

func (w *ReviewWatcher) notePoolsListed() {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.poolsListed = true
	w.changed = true
}

// Run watches until ctx ends.
func (w *ReviewWatcher) Run(ctx context.Context) error {
	w.first.start(ctx)
	select {
	case <-ctx.Done():
		return nil
	case <-w.hasAdvertisement:
	}
	w.rest.start(ctx)
	<-ctx.Done()
	return nil
}

// Take returns the whole view, unless it is incomplete or has not changed since the last call.
func (w *ReviewWatcher) Take() (model.ReviewedCluster, bool) {
	w.mu.Lock()
	defer w.mu.Unlock()
	if !w.changed || w.rest.unlisted.Load() > 0 {
		return model.ReviewedCluster{}, false
	}
	w.changed = false
	cluster := model.ReviewedCluster{
		Policy:       model.Policy{Pools: slices.Collect(maps.Values(w.pools.objects)), PoolsUnknown: !w.poolsListed},
		Conditions:   map[string][]model.Condition{},
		Namespaces:   byName(w.namespaces.objects),
		Nodes:        slices.Collect(maps.Values(w.nodes.objects)),
		Services:     slices.Collect(maps.Values(w.services.objects)),
		Peers:        slices.Collect(maps.Values(w.peers.objects)),
		HasFlagPeers: len(w.routerFlags.objects) > 0,
	}
	for name, reviewed := range w.advertisements.objects {
		cluster.Advertisements = append(cluster.Advertisements, reviewed.Advertisement)
		cluster.Conditions[name.Name] = reviewed.Conditions
	}
	return cluster, true
}
