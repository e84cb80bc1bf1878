package watch

import (
	"context"
	"reflect"
	"sync"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	apiwatch "k8s.io/apimachinery/pkg/watch"
	"k8s.io/client-go/tools/cache"
	"k8s.io/utils/ptr"
)

// watchProbation is how long a watch that brings nothing must stay open to count. The API server
// accepts a watch first, and may then wait 3 s for its cache before it sends an error.
const watchProbation = 5 * time.Second

// watchState knows when one kind was last known to be current: at a complete list, and during a watch that works.
// That the server has accepted a watch is no proof, or one that fails at each try would keep the view young for ever.
type watchState struct {
	mu          sync.Mutex
	lastCurrent time.Time

	open     bool
	openedAt time.Time
	listing  bool // the open watch has yet to stream its first list to the end
}

func newWatchState() *watchState { return &watchState{lastCurrent: time.Now()} }

func (s *watchState) opened(listing bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.open = true
	s.openedAt = time.Now()
	s.listing = listing
}

// received notes a complete list, or a change that followed one.
func (s *watchState) received() {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.lastCurrent = time.Now()
	s.listing = false
}

func (s *watchState) closed() {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.working() {
		s.lastCurrent = time.Now()
	}
	s.open = false
}

// working reports whether the open watch is past its probation.
func (s *watchState) working() bool {
	return s.open && !s.listing && time.Since(s.openedAt) >= watchProbation
}

// trusted reports whether a watch on probation has brought something, or took
// over straight from a good one, as happens every few minutes.
func (s *watchState) trusted() bool {
	return s.open && !s.listing && s.openedAt.Sub(s.lastCurrent) < watchProbation
}

func (s *watchState) age() time.Duration {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.working() || s.trusted() {
		return 0
	}
	return time.Since(s.lastCurrent)
}

// trackAge tells state of each watch that opens and closes.
func trackAge(state *watchState, inner *cache.ListWatch) *cache.ListWatch {
	watch := func(ctx context.Context, options metav1.ListOptions) (apiwatch.Interface, error) {
		stream, err := inner.WatchWithContext(ctx, options)
		// client-go gives an empty watch for one that cannot connect.
		if err != nil || reflect.TypeOf(stream) == reflect.TypeOf(apiwatch.NewEmptyWatch()) {
			return stream, err
		}
		state.opened(ptr.Deref(options.SendInitialEvents, false))
		return trackedWatch{Interface: stream, state: state}, nil
	}
	return &cache.ListWatch{ListWithContextFunc: inner.ListWithContext, WatchFuncWithContext: watch}
}

// trackedWatch relies on a reflector stopping each watch that it is done with, before it opens the next.
type trackedWatch struct {
	apiwatch.Interface
	state *watchState
}

func (w trackedWatch) Stop() {
	w.state.closed()
	w.Interface.Stop()
}
