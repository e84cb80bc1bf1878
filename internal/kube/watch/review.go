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

// ReviewWatcher follows all that the conditions of Services and of Fairlead's own kinds are made from.
type ReviewWatcher struct {
	*reflectors

	mu             sync.Mutex
	configChanged  bool
	advertisements Collection[withStatus[model.Advertisement]]
	pools          Collection[withStatus[model.PoolAddresses]]
	poolsListed    bool
	peers          Collection[withStatus[model.PeerSpec]]
	namespaces     Collection[model.Labels]
	nodes          Collection[model.Labels]
	services       Collection[model.ObservedService]
	routerFlags    Collection[struct{}] // the DaemonSets that have some
	reports        Collection[model.NodeReport]
	reportsListed  bool
}

// withStatus is a parsed object with the status that it has now.
type withStatus[T any] struct {
	object model.Object
	value  *T
	status model.ObjectStatus
}

func parseWithStatus[T any](
	kind model.ObjectKind, parseValue func(*unstructured.Unstructured) *T,
) func(*unstructured.Unstructured) *withStatus[T] {
	return func(in *unstructured.Unstructured) *withStatus[T] {
		object := model.Object{Kind: kind, Name: model.NamespacedName{Name: in.GetName()}, UID: string(in.GetUID())}
		return &withStatus[T]{object: object, value: parseValue(in), status: parse.Status(in)}
	}
}

// NewReviewWatcher returns one that asks for nothing until it is run. The namespace has the agents' DaemonSets.
func NewReviewWatcher(c *client.Client, parser parse.ForAllocator, namespace string, log *zap.Logger) *ReviewWatcher {
	r := newReflectors(c, log)
	w := &ReviewWatcher{reflectors: r}
	w.advertisements = newConfigCollection[withStatus[model.Advertisement]](w)
	w.pools = newConfigCollection[withStatus[model.PoolAddresses]](w)
	w.peers = newConfigCollection[withStatus[model.PeerSpec]](w)
	w.namespaces = newConfigCollection[model.Labels](w)
	w.nodes = newConfigCollection[model.Labels](w)
	w.services = newConfigCollection[model.ObservedService](w)
	w.routerFlags = newConfigCollection[struct{}](w)
	w.reports = newCollection(&w.mu, func(model.NamespacedName, *model.NodeReport, *model.NodeReport) {})

	addRequired(r, builtInSource(c.Core, "services", "", notHeadless), &corev1.Service{},
		parser.ReviewedService, w.services)
	addRequired(r, builtInSource(c.Core, "nodes", "", ""), &corev1.Node{}, parse.NodeLabels, w.nodes)
	addRequired(r, builtInSource(c.Core, "namespaces", "", ""), &corev1.Namespace{},
		parse.NamespaceLabels, w.namespaces)

	custom := &unstructured.Unstructured{}
	addOptional(r, customSource(c, api.Advertisements), custom,
		parseWithStatus(model.AdvertisementObject, parse.UnstructuredAdvertisement), w.advertisements)
	addOptional(r, customSource(c, api.BGPPeers), custom,
		parseWithStatus(model.PeerObject, parse.Parser{}.UnstructuredPeer), w.peers)
	addOptional(r, unstructuredSource(c, daemonSets, namespace), custom, parse.NamesRouter, w.routerFlags)
	pools := newOptionalKind(r, customSource(c, api.AddressPools), custom,
		parseWithStatus(model.PoolObject, parse.PoolAddresses), w.pools)
	pools.onList = func() { w.setListed(&w.poolsListed, true) }
	reports := newOptionalKind(r, customSource(c, api.NodeReports), custom, parse.NodeReport, w.reports)
	reports.onList = func() { w.setListed(&w.reportsListed, true) }
	// Otherwise the reports would run out, and the agents be blamed.
	reports.onFailure = func() { w.setListed(&w.reportsListed, false) }
	return w
}

func newConfigCollection[T any](w *ReviewWatcher) Collection[T] {
	return newCollection(&w.mu, func(_ model.NamespacedName, _, _ *T) { w.configChanged = true })
}

func (w *ReviewWatcher) setListed(listed *bool, to bool) {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.configChanged = w.configChanged || *listed != to
	*listed = to
}

// Run watches until ctx ends.
func (w *ReviewWatcher) Run(ctx context.Context) error {
	w.start(ctx)
	<-ctx.Done()
	return nil
}

// Take returns the whole view, unless it is incomplete.
func (w *ReviewWatcher) Take() (model.ObservedCluster, bool) {
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.unlisted.Load() > 0 {
		return model.ObservedCluster{}, false
	}
	cluster := model.ObservedCluster{
		Services: slices.Collect(maps.Values(w.services.objects)),
		Statuses: make(map[model.Object]model.ObjectStatus, len(w.services.objects)),
	}
	for _, service := range cluster.Services {
		cluster.Statuses[service.Object] = model.ObjectStatus{Conditions: service.Conditions}
	}
	cluster.ReportedCluster = model.ReportedCluster{
		Now:            w.client.ServerTime(),
		Nodes:          byName(w.nodes.objects),
		Reports:        byName(w.reports.objects),
		ReportsUnknown: !w.reportsListed,
		Peers:          takeValues(w.peers, cluster.Statuses),
	}
	policy := model.Policy{
		Advertisements: takeValues(w.advertisements, cluster.Statuses),
		Pools:          takeValues(w.pools, cluster.Statuses),
		PoolsUnknown:   !w.poolsListed,
	}
	if w.configChanged {
		w.configChanged = false
		cluster.Config = w.config(policy, cluster)
	}
	return cluster, true
}

// takeValues returns the parsed objects, and adds their statuses to the map.
func takeValues[T any](from Collection[withStatus[T]], statuses map[model.Object]model.ObjectStatus) []*T {
	var values []*T
	for _, item := range from.objects {
		values = append(values, item.value)
		statuses[item.object] = item.status
	}
	return values
}

func (w *ReviewWatcher) config(policy model.Policy, cluster model.ObservedCluster) *model.ReviewedCluster {
	config := &model.ReviewedCluster{
		Policy:       policy,
		Namespaces:   byName(w.namespaces.objects),
		Nodes:        slices.Collect(maps.Values(cluster.Nodes)),
		Peers:        cluster.Peers,
		HasFlagPeers: len(w.routerFlags.objects) > 0,
	}
	for _, service := range cluster.Services {
		if service.Proxied != nil {
			config.Services = append(config.Services, service.Proxied)
		}
	}
	return config
}
