package watch

import (
	"context"
	"syscall"
	"testing"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	apiwatch "k8s.io/apimachinery/pkg/watch"
	"k8s.io/client-go/tools/cache"

	"github.com/fairlead-lb/fairlead/internal/expect"
	"github.com/fairlead-lb/fairlead/internal/timetest"
)

var errExpired = apierrors.NewResourceExpired("too old resource version")

func TestViewAgesOnlyWithoutAWatch(t *testing.T) {
	timetest.Test(t, func(t *testing.T) {
		var next apiwatch.Interface
		state := newWatchState()
		listWatch := trackAge(state, &cache.ListWatch{
			WatchFuncWithContext: func(context.Context, metav1.ListOptions) (apiwatch.Interface, error) {
				return next, nil
			},
		})
		for _, step := range []struct {
			stream apiwatch.Interface
			want   time.Duration
		}{
			{apiwatch.NewFake(), 0},
			{apiwatch.NewEmptyWatch(), time.Minute},
			{apiwatch.NewEmptyWatch(), 2 * time.Minute},
			{apiwatch.NewFake(), 0},
		} {
			next = step.stream
			stream, _ := listWatch.WatchWithContext(t.Context(), metav1.ListOptions{})
			time.Sleep(time.Minute)
			expect.Alike(t, step.want, state.age())
			stream.Stop()
		}
	})
}

func TestViewAgesHoweverWatchesFail(t *testing.T) {
	for name, fault := range map[string]behaviour{
		"the connection is refused":            failing(syscall.ECONNREFUSED),
		"every request is refused":             failing(errUnavailable),
		"a watch opens and is throttled":       {listError: errThrottled, errorEvent: errThrottled},
		"a watch opens and fails":              {listError: errInternal, errorEvent: errInternal},
		"a watch opens and soon closes":        {listError: errUnavailable, closeAfter: 3 * time.Second},
		"a streamed list opens and then hangs": {stallLists: true},
	} {
		t.Run(name, func(t *testing.T) {
			timetest.Test(t, func(t *testing.T) {
				s := startFakeServer(t, addRequired, behaviour{})
				pass(time.Minute)
				expect.Alike(t, 0, s.age())
				s.change(fault, errExpired)
				pass(2 * time.Minute)
				expect.Alike(t, 2*time.Minute, s.age())

				s.change(behaviour{}, nil)
				pass(20 * time.Second)
				expect.Alike(t, 0, s.age())
			})
		})
	}
}

func TestListsAloneKeepTheViewYoung(t *testing.T) {
	timetest.Test(t, func(t *testing.T) {
		s := startFakeServer(t, addRequired, behaviour{watchError: errForbidden})
		pass(time.Hour)
		if got := s.age(); got > 10*time.Second {
			t.Errorf("the view is %s old, though it is listed every 5 to 10 s", got)
		}
	})
}

func TestRenewingAQuietWatchAgesNothing(t *testing.T) {
	timetest.Test(t, func(t *testing.T) {
		s := startFakeServer(t, addRequired, behaviour{})
		for range 3 {
			pass(5 * time.Minute)
			s.change(behaviour{}, nil)
			for range 10 {
				pass(time.Second)
				expect.Alike(t, 0, s.age())
			}
		}
	})
}

func TestWatchThatBringsAChangeIsCurrentAtOnce(t *testing.T) {
	timetest.Test(t, func(t *testing.T) {
		s := startFakeServer(t, addRequired, behaviour{})
		pass(time.Minute)
		s.change(failing(syscall.ECONNREFUSED), nil)
		pass(time.Minute)
		s.change(behaviour{}, nil)
		s.takeRequestCount()
		for range 11 {
			pass(time.Second)
			if s.takeRequestCount() > 0 {
				break
			}
		}
		s.send(apiNode())
		pass(time.Second)
		expect.Alike(t, 0, s.age())
	})
}
