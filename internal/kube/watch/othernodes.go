package watch

import (
	"context"
	"errors"
	"math/rand/v2"
	"sync"
	"time"

	"go.uber.org/zap"
	corev1 "k8s.io/api/core/v1"

	"github.com/fairlead-lb/fairlead/internal/model"
	"github.com/fairlead-lb/fairlead/internal/nodesummary"
)

const (
	// maxSummaryWait is how long a start waits to hear whether there is a summary.
	maxSummaryWait = 5 * time.Second
	// summaryCheckInterval is how often a summary in use is checked for its age.
	summaryCheckInterval = 2 * time.Second
)

// otherNodes keeps the view of every Node but this one. It takes them from the allocator's summary while that is
// renewed, and watches them all otherwise. So no agent needs an allocator, and none knows less for long without one.
type otherNodes struct {
	required   *reflectors // the agent's other watches
	nodes      source
	into       nodeSink
	markListed func()
	// patience is how long a summary is used without a renewal. It differs from
	// agent to agent, so that they do not all list the Nodes at once.
	patience time.Duration

	summaryKnown   chan struct{} // closed at the first list of the summary, or at the first failure
	summaryChanged signal

	// Only run uses these.
	inUse    nodesummary.Summary // the zero value unless the view follows the summary
	deadline time.Time           // until which a renewal is waited for
	checked  time.Time

	mu        sync.Mutex
	documents Collection[nodesummary.Decoded]
	renewed   time.Time    // by this machine's clock; zero unless the view is from a summary
	direct    *directWatch // nil while the summary is relied on
}

// addOtherNodes follows the Nodes by the ConfigMaps of summary, or else by nodes.
func addOtherNodes(r *reflectors, nodes, summary source, into nodeSink) *otherNodes {
	o := &otherNodes{
		required:       r,
		nodes:          nodes,
		into:           into,
		markListed:     r.expectList(),
		patience:       nodesummary.ValidFor + rand.N(nodesummary.ValidFor),
		summaryKnown:   make(chan struct{}),
		summaryChanged: newSignal(),
	}
	o.documents = newCollection(&o.mu, func(_ model.NamespacedName, _, _ *nodesummary.Decoded) {
		o.summaryChanged.send()
	})

	decode := func(in *corev1.ConfigMap) *nodesummary.Decoded { return nodesummary.Decode(*summaryDocument(in)) }
	documents := newOptionalKind(r, summary, &corev1.ConfigMap{}, decode, o.documents)
	documents.noteList(nil) // no failure of it may hold up a start
	markKnown := sync.OnceFunc(func() { close(o.summaryKnown) })
	documents.onList = markKnown
	documents.onFailure = markKnown
	r.loops = append(r.loops, o.run)
	return o
}

func (o *otherNodes) run(ctx context.Context) {
	select {
	case <-ctx.Done():
		return
	case <-o.summaryKnown:
	case <-time.After(maxSummaryWait):
	}
	if _, _, err := o.currentSummary(); errors.Is(err, nodesummary.ErrMismatch) {
		// Agents start just when Nodes change, and the index follows the parts in a moment.
		o.deadline = time.Now().Add(summaryCheckInterval)
	}
	for {
		var check <-chan time.Time
		if o.follow(ctx) {
			check = time.After(summaryCheckInterval)
		}
		select {
		case <-ctx.Done():
			return
		case <-o.summaryChanged:
		case <-check:
		}
	}
}

// follow chooses the source, and reports whether it is the summary.
func (o *otherNodes) follow(ctx context.Context) bool {
	o.excuseOutage()
	summary, renewed, err := o.currentSummary()
	if err == nil {
		o.useSummary(summary, renewed)
		return true
	}
	if o.direct != nil {
		return false
	}
	if time.Now().Before(o.deadline) {
		return true
	}
	if o.followsSummary() {
		o.required.log.Warn("Watching every Node, which burdens the API server of a large cluster",
			zap.Error(err), zap.String("remedy", "see the allocator's log"))
	}
	o.watchDirectly(ctx)
	return false
}

func (o *otherNodes) followsSummary() bool { return o.inUse.Checksum != "" }

// excuseOutage stops the deadline's clock while the API server is away. The allocator cannot
// renew meanwhile, and a server that has just returned can least afford a list from each agent.
func (o *otherNodes) excuseOutage() {
	if o.followsSummary() && o.required.age() > 0 {
		o.deadline = o.deadline.Add(time.Since(o.checked))
	}
	o.checked = time.Now()
}

func (o *otherNodes) currentSummary() (summary nodesummary.Summary, renewed time.Time, err error) {
	o.mu.Lock()
	defer o.mu.Unlock()
	summary, err = nodesummary.Assemble(byName(o.documents.objects))
	if err != nil {
		return summary, renewed, err
	}
	// A time in the future is from a wrong clock, and must not keep a summary valid.
	age := o.required.client.ServerTime().Sub(summary.Renewed).Abs()
	if age > nodesummary.ValidFor {
		return summary, renewed, errors.New("the summary of the Nodes is no longer renewed")
	}
	return summary, time.Now().Add(-age), nil
}

func (o *otherNodes) useSummary(summary nodesummary.Summary, renewed time.Time) {
	if o.direct != nil {
		o.direct.stop()
	}
	if !o.followsSummary() {
		o.required.log.Info("Taking the other Nodes from the allocator's summary")
	}
	if summary.Checksum != o.inUse.Checksum {
		all := map[model.NamespacedName]*model.Node{}
		for name, node := range summary.Nodes() {
			all[model.NamespacedName{Name: name}] = node
		}
		o.into.Replace(all)
	}
	if !summary.Renewed.Equal(o.inUse.Renewed) {
		o.deadline = renewed.Add(o.patience)
	}
	o.inUse = summary
	o.setSource(nil, renewed)
	o.markListed()
}

func (o *otherNodes) watchDirectly(ctx context.Context) {
	o.inUse = nodesummary.Summary{}
	o.setSource(startDirectWatch(ctx, o.required, o.nodes, o.into, o.markListed), o.renewed)
}

func (o *otherNodes) setSource(direct *directWatch, renewed time.Time) {
	o.mu.Lock()
	defer o.mu.Unlock()
	o.direct = direct
	o.renewed = renewed
}

// watchAge is that of a direct watch that has listed. A late summary does not count: it says
// nothing of the endpoints, and the loss of the allocator must not withdraw a route.
func (o *otherNodes) watchAge() time.Duration {
	o.mu.Lock()
	defer o.mu.Unlock()
	if o.direct == nil || !o.direct.hasListed() {
		return 0
	}
	return o.direct.reflectors.age()
}

// checkCurrent passes a late summary, for the same reason.
func (o *otherNodes) checkCurrent() error {
	o.mu.Lock()
	defer o.mu.Unlock()
	switch {
	case o.direct != nil:
		return o.direct.reflectors.checkCurrent("")
	case o.renewed.IsZero():
		return errors.New("it has not listed the other nodes yet")
	}
	return nil
}

func (o *otherNodes) summaryAge() model.Optional[time.Duration] {
	o.mu.Lock()
	defer o.mu.Unlock()
	if o.renewed.IsZero() || o.direct != nil && o.direct.hasListed() {
		return model.Optional[time.Duration]{}
	}
	return model.Some(time.Since(o.renewed))
}
