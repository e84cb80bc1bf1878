package allocator

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"go.uber.org/zap"
	"go.uber.org/zap/zaptest/observer"

	"github.com/fairlead-lb/fairlead/internal/expect"
	"github.com/fairlead-lb/fairlead/internal/model"
	"github.com/fairlead-lb/fairlead/internal/nodesummary"
)

const summaryMinNodes = 3

// summaryServer is a Summarizer's API server and its view of it.
type summaryServer struct {
	changed chan struct{}
	logs    *observer.ObservedLogs

	mu      sync.Mutex
	nodes   []*model.Node
	stored  map[string]string
	age     time.Duration
	refused string // the name of a ConfigMap
	written []string
	blind   bool // its watch of the ConfigMaps shows none
}

func startSummarizer(t *testing.T, nodes int) *summaryServer {
	core, logs := observer.New(zap.InfoLevel)
	s := &summaryServer{changed: make(chan struct{}, 1), logs: logs, stored: map[string]string{}}
	for range nodes {
		s.addNode()
	}
	summarizer := &Summarizer{Cluster: s, Writer: s, MinNodes: summaryMinNodes, ServerTime: time.Now}
	summarizer.Log = zap.New(core)
	go func() { _ = summarizer.Run(t.Context()) }()
	s.change(func() {})
	return s
}

func (s *summaryServer) addNode() {
	s.nodes = append(s.nodes, &model.Node{Name: fmt.Sprint("node", len(s.nodes))})
}

// change returns a second later.
func (s *summaryServer) change(do func()) {
	s.mu.Lock()
	do()
	s.signal()
	s.mu.Unlock()
	time.Sleep(time.Second)
	synctest.Wait()
}

func (s *summaryServer) signal() {
	select {
	case s.changed <- struct{}{}:
	default:
	}
}

func (s *summaryServer) Changed() <-chan struct{} { return s.changed }

func (*summaryServer) Synced() <-chan struct{} { return alreadySynced() }

func (s *summaryServer) Age() time.Duration {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.age
}

func (s *summaryServer) Nodes() []*model.Node {
	s.mu.Lock()
	defer s.mu.Unlock()
	return slices.Clone(s.nodes)
}

func (s *summaryServer) Stored() map[string]string {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.blind {
		return map[string]string{}
	}
	return maps.Clone(s.stored)
}

func (s *summaryServer) WriteDocument(_ context.Context, document nodesummary.Document) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	if document.Name == s.refused {
		return errors.New("forbidden")
	}
	s.stored[document.Name] = document.Text
	s.written = append(s.written, document.Name)
	s.signal()
	return nil
}

func (s *summaryServer) takeWritten() []string {
	s.mu.Lock()
	defer s.mu.Unlock()
	written := s.written
	s.written = nil
	return written
}

// offers checks that an agent would find so many Nodes, and find them current.
func (s *summaryServer) offers(t *testing.T, nodes int) {
	t.Helper()
	documents := map[string]*nodesummary.Decoded{}
	for name, text := range s.Stored() {
		documents[name] = nodesummary.Decode(nodesummary.Document{Name: name, Text: text})
	}
	summary, err := nodesummary.Assemble(documents)
	if err != nil {
		t.Fatal(err)
	}
	if age := time.Since(summary.Renewed); len(summary.Nodes()) != nodes || age > nodesummary.RenewInterval {
		t.Errorf("the summary has %d Nodes and is %s old, want %d", len(summary.Nodes()), age, nodes)
	}
}

func TestSummaryBeginsAtItsSizeAndThenGoesOn(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := startSummarizer(t, summaryMinNodes-1)
		time.Sleep(time.Minute)
		expect.Alike(t, 0, len(s.takeWritten()))
		s.change(s.addNode)
		s.offers(t, summaryMinNodes)
		s.change(func() { s.nodes = s.nodes[:1] })
		time.Sleep(time.Minute)
		s.offers(t, 1)
	})
}

func TestSummaryIsWrittenOnlyWhereItDiffers(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := startSummarizer(t, 100)
		s.takeWritten()
		time.Sleep(3 * nodesummary.RenewInterval)
		expect.Alike(t, slices.Repeat([]string{nodesummary.IndexName}, 3), s.takeWritten())

		s.change(s.addNode)
		if written := s.takeWritten(); len(written) != 2 || written[1] != nodesummary.IndexName {
			t.Errorf("a new Node had %v written, want a part and then the index", written)
		}
		for _, name := range []string{"fairlead-nodes-07", nodesummary.IndexName} {
			s.change(func() { s.stored[name] = "edited" })
			expect.Alike(t, []string{name}, s.takeWritten())
			s.change(func() { delete(s.stored, name) })
			expect.Alike(t, []string{name}, s.takeWritten())
		}
		s.offers(t, 101)
	})
}

func TestSummaryIsNotRenewedUnlessItIsCurrent(t *testing.T) {
	for name, fail := range map[string]func(*summaryServer){
		"the watch is down": func(s *summaryServer) { s.age = time.Minute },
		"a part is refused": func(s *summaryServer) {
			s.refused = "fairlead-nodes-07"
			delete(s.stored, s.refused)
		},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				s := startSummarizer(t, summaryMinNodes)
				s.takeWritten()
				s.change(func() { fail(s) })
				time.Sleep(time.Minute)
				expect.Alike(t, 0, len(s.takeWritten()))
				expect.Alike(t, 1, s.logs.FilterMessageSnippet("Could not publish").Len())

				s.change(func() {
					s.age = 0
					s.refused = ""
				})
				time.Sleep(summaryRetry)
				s.offers(t, summaryMinNodes)
				expect.Alike(t, 2, s.logs.FilterMessageSnippet("Publishing").Len())
			})
		})
	}
}

func TestSummaryIsRewrittenOnlyAtItsRenewalsWhileItCannotBeSeen(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := startSummarizer(t, summaryMinNodes)
		documents := len(s.takeWritten())
		s.change(func() { s.blind = true })
		time.Sleep(3 * nodesummary.RenewInterval)
		if written := len(s.takeWritten()); written < documents || written > 4*documents {
			t.Errorf("there were %d writes of %d documents in three renewals", written, documents)
		}
	})
}

func TestSummaryWaitsQuietlyBetweenTwoWatches(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := startSummarizer(t, summaryMinNodes)
		s.change(func() {
			s.age = time.Millisecond
			s.addNode()
		})
		s.offers(t, summaryMinNodes)
		s.change(func() { s.age = 0 })
		s.offers(t, summaryMinNodes+1)
		expect.Alike(t, 0, s.logs.FilterLevelExact(zap.WarnLevel).Len())
	})
}
