package watch

import (
	"cmp"
	"context"
	"time"

	"go.uber.org/zap"
	corev1 "k8s.io/api/core/v1"
	discoveryv1 "k8s.io/api/discovery/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/fairlead-lb/fairlead/internal/api"
	"github.com/fairlead-lb/fairlead/internal/kube/client"
	"github.com/fairlead-lb/fairlead/internal/kube/parse"
	"github.com/fairlead-lb/fairlead/internal/model"
)

// notHeadless is a label selector. Leaving it to the server saves decoding the churn of headless Services.
// The parser drops other proxies' Services, since no selector can say "unlabelled, or kube-router's".
const notHeadless = "!" + corev1.IsHeadlessService

// Watcher keeps the agent's [View] current.
type Watcher struct {
	view       *View
	client     *client.Client
	reflectors *reflectors
	otherNodes *otherNodes
}

// NewWatcher returns a Watcher, which asks for nothing until it is run.
// The namespace has the Secrets, and the summary of the Nodes.
func NewWatcher(c *client.Client, parser parse.Parser, namespace string, log *zap.Logger) *Watcher {
	view := NewView()
	r := newReflectors(c, log)
	addRequired(r, builtInSource(c.Core, "services", "", notHeadless), &corev1.Service{},
		parser.Service, view.Services())
	addRequired(r, sliceSource(c), &discoveryv1.EndpointSlice{}, parser.Slice, view.Slices())
	others := watchNodes(r, view, parser, namespace)
	addOptional(r, customSource(c, api.BGPPeers), &unstructured.Unstructured{},
		parser.UnstructuredPeer, view.Peers())
	addOptional(r, builtInSource(c.Core, "secrets", namespace, ""), &corev1.Secret{}, parser.Secret, view.Secrets())
	watchPolicy(r, view)
	return &Watcher{view: view, client: c, reflectors: r, otherNodes: others}
}

// watchPolicy follows the Advertisements, and what they select by. Older manifests allow none of these.
func watchPolicy(r *reflectors, view *View) {
	c := r.client
	view.SetPoolsUnknown(true)
	pools := newPolicyKind(r, customSource(c, api.AddressPools), &unstructured.Unstructured{},
		parse.PoolAddresses, view.Pools())
	pools.onList = func() { view.SetPoolsUnknown(false) }
	namespaces := newPolicyKind(r, builtInSource(c.Core, "namespaces", "", ""), &corev1.Namespace{},
		parse.NamespaceLabels, view.Namespaces())

	advertisements := newPolicyKind(r, customSource(c, api.Advertisements), &unstructured.Unstructured{},
		parse.UnstructuredAdvertisement, view.Advertisements())
	advertisements.needs = []*optionalKind{pools, namespaces}
	advertisements.isInstalled = func(ctx context.Context) (bool, error) {
		return isInstalled(ctx, c, api.Advertisements)
	}
}

// newPolicyKind is not asked for until a required kind has been listed. A server that has just started forbids
// everything for a moment, and to take that for an absence would send every VIP to every peer.
func newPolicyKind[O metav1.Object, T any](
	r *reflectors, from source, kind O, parse func(O) *T, into sink[T],
) *optionalKind {
	k := newOptionalKind(r, from, kind, parse, into)
	k.askAfter = r.serving
	return k
}

// Run watches until ctx ends. While the API server is away, the view stays as it was.
func (w *Watcher) Run(ctx context.Context) error {
	w.reflectors.start(ctx)
	for {
		select {
		case <-ctx.Done():
			return nil
		case <-w.client.ServerAddrsChanged():
			w.view.changed.send()
		}
	}
}

// Synced is closed once the view holds a complete list of every kind.
func (w *Watcher) Synced() <-chan struct{} { return w.reflectors.synced }

// CheckCurrent says why the view is not complete and current, or returns nil. BGPPeers that may not be read count.
func (w *Watcher) CheckCurrent() error {
	return cmp.Or(w.reflectors.checkCurrent(api.BGPPeers), w.otherNodes.checkCurrent())
}

// Changed signals that there is something to take. A burst gives one signal.
func (w *Watcher) Changed() <-chan struct{} { return w.view.Changed() }

// Take returns what has changed since the last call, and where the API server has been reached.
func (w *Watcher) Take() model.ClusterChanges {
	changes := w.view.Take()
	changes.APIServer = w.client.ServerAddrs()
	return changes
}

// Age is how long ago Services, EndpointSlices and Nodes were all known to be current: 0 while their watches work.
// It counts from when a silent connection is found dead, which takes TCP's keepalive 11 s.
func (w *Watcher) Age() time.Duration { return max(w.reflectors.age(), w.otherNodes.watchAge()) }

// NodeSummaryAge is that of the allocator's summary, while the other Nodes in the view are from it.
func (w *Watcher) NodeSummaryAge() model.Optional[time.Duration] { return w.otherNodes.summaryAge() }
