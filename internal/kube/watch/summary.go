package watch

import (
	"context"
	"maps"
	"slices"
	"sync"
	"time"

	"go.uber.org/zap"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/fields"

	"github.com/fairlead-lb/fairlead/internal/kube/client"
	"github.com/fairlead-lb/fairlead/internal/model"
	"github.com/fairlead-lb/fairlead/internal/nodesummary"
)

// SummaryWatcher follows the Nodes, and their summary as it is stored, for the allocator that writes it.
type SummaryWatcher struct {
	reflectors *reflectors
	changed    signal

	mu     sync.Mutex
	nodes  Collection[model.Node]
	stored Collection[nodesummary.Document]
}

// NewSummaryWatcher returns one that asks for nothing until it is run. The namespace has the summary.
func NewSummaryWatcher(c *client.Client, namespace string, log *zap.Logger) *SummaryWatcher {
	r := newReflectors(c, log)
	w := &SummaryWatcher{reflectors: r, changed: newSignal()}
	w.nodes = newCollection(&w.mu, func(_ model.NamespacedName, _, _ *model.Node) { w.changed.send() })
	w.stored = newCollection(&w.mu, func(_ model.NamespacedName, _, _ *nodesummary.Document) { w.changed.send() })
	addRequired(r, nodeSource(c, fields.Everything()), &corev1.Node{}, parseOtherNode, w.nodes)
	addOptional(r, summarySource(c, namespace), &corev1.ConfigMap{}, summaryDocument, w.stored)
	return w
}

// Run watches until ctx ends.
func (w *SummaryWatcher) Run(ctx context.Context) error {
	w.reflectors.start(ctx)
	<-ctx.Done()
	return nil
}

// Synced is closed once both kinds have been listed.
func (w *SummaryWatcher) Synced() <-chan struct{} { return w.reflectors.synced }

// Changed signals a change to either. A burst gives one signal.
func (w *SummaryWatcher) Changed() <-chan struct{} { return w.changed }

// Age is how long ago the Nodes were known to be current: 0 while their watch works.
func (w *SummaryWatcher) Age() time.Duration { return w.reflectors.age() }

// Nodes returns all of them, in no order.
func (w *SummaryWatcher) Nodes() []*model.Node {
	w.mu.Lock()
	defer w.mu.Unlock()
	return slices.Collect(maps.Values(w.nodes.objects))
}

// Stored returns the text of each of the summary's ConfigMaps, by its name.
func (w *SummaryWatcher) Stored() map[string]string {
	w.mu.Lock()
	defer w.mu.Unlock()
	texts := make(map[string]string, len(w.stored.objects))
	for _, document := range w.stored.objects {
		texts[document.Name] = document.Text
	}
	return texts
}
