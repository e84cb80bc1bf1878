package watch

import (
	"context"
	"sync"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/client-go/tools/cache"

	"github.com/fairlead-lb/fairlead/internal/kube/client"
	"github.com/fairlead-lb/fairlead/internal/kube/parse"
	"github.com/fairlead-lb/fairlead/internal/model"
	"github.com/fairlead-lb/fairlead/internal/nodesummary"
)

type nodeSink = sink[model.Node]

// watchNodes always watches this node's own object, as its drain or shutdown must wait for no other program.
func watchNodes(r *reflectors, view *View, parser parse.Parser, namespace string) *otherNodes {
	c := r.client
	own := fields.OneTermEqualSelector(metav1.ObjectNameField, parser.NodeName)
	others := fields.OneTermNotEqualSelector(metav1.ObjectNameField, parser.NodeName)
	isOwn := func(name model.NamespacedName) bool { return name.Name == parser.NodeName }
	isOther := func(name model.NamespacedName) bool { return !isOwn(name) }

	addRequired(r, nodeSource(c, own), &corev1.Node{}, parser.Node, view.Nodes().only(isOwn))
	return addOtherNodes(r, nodeSource(c, others), summarySource(c, namespace), view.Nodes().only(isOther))
}

func nodeSource(c *client.Client, selector fields.Selector) source {
	return source{resource: "nodes", listWatch: cache.NewListWatchFromClient(c.Core, "nodes", "", selector)}
}

func summarySource(c *client.Client, namespace string) source {
	return builtInSource(c.Core, "configmaps", namespace, nodesummary.LabelKey+"="+nodesummary.LabelValue)
}

func summaryDocument(in *corev1.ConfigMap) *nodesummary.Document {
	return &nodesummary.Document{Name: in.Name, Text: in.Data[nodesummary.DataKey]}
}

func parseOtherNode(in *corev1.Node) *model.Node { return nodesummary.Reduce(parse.Parser{}.Node(in)) }

// directWatch is a watch of Nodes that can be ended while the others go on.
type directWatch struct {
	reflectors *reflectors
	cancel     context.CancelFunc
	markListed func()

	mu   sync.Mutex
	into nodeSink // nil once stopped
}

func startDirectWatch(
	ctx context.Context, beside *reflectors, from source, into nodeSink, markListed func(),
) *directWatch {
	w := &directWatch{reflectors: newReflectors(beside.client, beside.log), into: into, markListed: markListed}
	ctx, w.cancel = context.WithCancel(ctx)
	addRequired(w.reflectors, from, &corev1.Node{}, parseOtherNode, w)
	w.reflectors.start(ctx)
	return w
}

// stop returns when the watch can change the view no more. Its reflector may take longer to notice.
func (w *directWatch) stop() {
	w.cancel()
	w.mu.Lock()
	defer w.mu.Unlock()
	w.into = nil
}

func (w *directWatch) hasListed() bool {
	select {
	case <-w.reflectors.synced:
		return true
	default:
		return false
	}
}

func (w *directWatch) Set(name model.NamespacedName, node *model.Node) {
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.into != nil {
		w.into.Set(name, node)
	}
}

func (w *directWatch) Replace(all map[model.NamespacedName]*model.Node) {
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.into != nil {
		w.into.Replace(all)
		w.markListed()
	}
}
