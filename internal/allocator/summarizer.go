package allocator

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"time"

	"go.uber.org/zap"

	"github.com/fairlead-lb/fairlead/internal/model"
	"github.com/fairlead-lb/fairlead/internal/nodesummary"
)

const (
	// summaryPause follows each write, so that a burst of changes shares one, and the watch can show it.
	summaryPause = 250 * time.Millisecond
	// summaryRetry is the wait after a failure.
	summaryRetry = 2 * time.Second
)

// SummaryCluster is a view of the Nodes, and of their summary as it is stored.
type SummaryCluster interface {
	Synced() <-chan struct{}
	Changed() <-chan struct{}
	// Age is 0 while the Nodes are known to be current.
	Age() time.Duration
	Nodes() []*model.Node
	Stored() map[string]string
}

// SummaryWriter writes one ConfigMap of the summary.
type SummaryWriter interface {
	WriteDocument(context.Context, nodesummary.Document) error
}

// Summarizer keeps the summary of the Nodes current for one term, so that the agents need not watch them all.
type Summarizer struct {
	Cluster SummaryCluster
	Writer  SummaryWriter
	// MinNodes is the size of cluster at which the summary begins.
	MinNodes   int
	ServerTime func() time.Time
	Log        *zap.Logger

	renewAt    time.Time // zero until this term's first index
	publishing bool
	failing    bool
	unseen     map[string]unseenWrite // by name
}

// unseenWrite is one that the watch has yet to show. To repeat it until then could be a loop without end.
type unseenWrite struct {
	before, after string
	at            time.Time
}

// Run publishes until ctx ends.
func (s *Summarizer) Run(ctx context.Context) error {
	select {
	case <-ctx.Done():
		return nil
	case <-s.Cluster.Synced():
	}
	s.unseen = map[string]unseenWrite{}
	for ctx.Err() == nil {
		if age := s.Cluster.Age(); age > 0 && age < nodesummary.RenewInterval {
			pause(ctx, summaryPause) // one watch may be following another
			continue
		}
		wrote, err := s.publish(ctx)
		if ctx.Err() == nil {
			s.logOutcome(wrote, err)
		}
		switch {
		case err != nil:
			pause(ctx, summaryRetry)
		case wrote:
			pause(ctx, summaryPause)
		default:
			s.awaitWork(ctx)
		}
	}
	return nil
}

func pause(ctx context.Context, duration time.Duration) {
	select {
	case <-ctx.Done():
	case <-time.After(duration):
	}
}

func (s *Summarizer) awaitWork(ctx context.Context) {
	var renewal <-chan time.Time
	if !s.renewAt.IsZero() {
		renewal = time.After(time.Until(s.renewAt))
	}
	select {
	case <-ctx.Done():
	case <-s.Cluster.Changed():
	case <-renewal:
	}
}

// publish writes the parts that differ from what is stored, whoever changed either, and then the index.
func (s *Summarizer) publish(ctx context.Context) (wrote bool, err error) {
	nodes := s.Cluster.Nodes()
	seen := s.Cluster.Stored()
	stored := s.withUnseenWrites(seen)
	// A summary that has begun goes on in a cluster that shrinks, since the agents would be slow to notice its end.
	if len(nodes) < s.MinNodes && len(stored) == 0 {
		s.renewAt = time.Time{}
		return false, nil
	}
	if s.Cluster.Age() > 0 {
		return false, errors.New("the watch of the Nodes is down")
	}
	// The time is that of the view, however long the writes take.
	renewed := s.ServerTime()
	summary, err := nodesummary.Encode(nodes)
	if err != nil {
		return false, err
	}
	for _, part := range summary.Parts {
		if stored[part.Name] == part.Text {
			continue
		}
		if err := s.write(ctx, part, seen); err != nil {
			return wrote, err
		}
		wrote = true
	}
	if summary.HasIndex(stored[nodesummary.IndexName]) && time.Now().Before(s.renewAt) {
		return wrote, nil
	}
	index, err := summary.Index(renewed)
	if err != nil {
		return wrote, err
	}
	if err := s.write(ctx, index, seen); err != nil {
		return wrote, err
	}
	s.renewAt = time.Now().Add(nodesummary.RenewInterval)
	return true, nil
}

// withUnseenWrites returns what is presumably stored. A write counts for one renewal, as someone may have undone it.
func (s *Summarizer) withUnseenWrites(seen map[string]string) map[string]string {
	stored := maps.Clone(seen)
	for name, write := range s.unseen {
		if seen[name] == write.before && time.Since(write.at) < nodesummary.RenewInterval {
			stored[name] = write.after
		} else {
			delete(s.unseen, name)
		}
	}
	return stored
}

func (s *Summarizer) write(ctx context.Context, document nodesummary.Document, seen map[string]string) error {
	if err := s.Writer.WriteDocument(ctx, document); err != nil {
		return fmt.Errorf("write ConfigMap %s: %w", document.Name, err)
	}
	s.unseen[document.Name] = unseenWrite{before: seen[document.Name], after: document.Text, at: time.Now()}
	return nil
}

func (s *Summarizer) logOutcome(wrote bool, err error) {
	switch {
	case err != nil && !s.failing:
		s.Log.Warn("Could not publish the summary of the Nodes; without it, each agent watches them all",
			zap.Error(err), zap.String("remedy", "check the API server, and apply the Role from the manifests"))
	case err == nil && wrote && !s.publishing:
		s.Log.Info("Publishing the summary of the Nodes")
	}
	s.failing = err != nil
	s.publishing = err == nil && (wrote || s.publishing)
}
