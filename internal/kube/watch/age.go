package watch

import (
	"context"
	"reflect"
	"sync"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/client-go/tools/cache"
)

// watchState is whether one kind is being watched, and if not, since when.
type watchState struct {
	mu    sync.Mutex
	open  bool
	ended time.Time
}

func (f *watchState) set(open bool) {
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.open && !open {
		f.ended = time.Now()
	}
	f.open = open
}

func (f *watchState) age() time.Duration {
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.open {
		return 0
	}
	return time.Since(f.ended)
}

// trackedWatch relies on a reflector stopping each watch that it is done with.
type trackedWatch struct {
	watch.Interface
	watchState *watchState
}

func (w trackedWatch) Stop() {
	w.watchState.set(false)
	w.Interface.Stop()
}

// trackAge makes the watches of a source count towards age.
func (w *reflectors) trackAge(source *cache.ListWatch) *cache.ListWatch {
	f := &watchState{ended: time.Now()}
	w.states = append(w.states, f)
	return &cache.ListWatch{
		ListWithContextFunc: source.ListWithContext,
		WatchFuncWithContext: func(ctx context.Context, options metav1.ListOptions) (watch.Interface, error) {
			stream, err := source.WatchWithContext(ctx, options)
			// client-go gives an empty watch for one that cannot connect.
			if err != nil || reflect.TypeOf(stream) == reflect.TypeOf(watch.NewEmptyWatch()) {
				return stream, err
			}
			f.set(true)
			return trackedWatch{stream, f}, nil
		},
	}
}

// age is how long the view has gone without one of its watches: 0 while all are open.
func (w *reflectors) age() time.Duration {
	var oldest time.Duration
	for _, f := range w.states {
		oldest = max(oldest, f.age())
	}
	return oldest
}
