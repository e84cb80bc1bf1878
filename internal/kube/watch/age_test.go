package watch

import (
	"context"
	"testing"
	"time"

	"go.uber.org/zap"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/client-go/tools/cache"

	"github.com/fairlead-lb/fairlead/internal/model"
	"github.com/fairlead-lb/fairlead/internal/timetest"
)

func TestViewAgesOnlyWithoutAWatch(t *testing.T) {
	timetest.Test(t, func(t *testing.T) {
		w := newReflectors(nil, zap.NewNop())
		var next watch.Interface
		source := w.trackAge(&cache.ListWatch{WatchFuncWithContext: func(context.Context, metav1.ListOptions) (watch.Interface, error) {
			return next, nil
		}})
		for minutes, given := range []watch.Interface{watch.NewFake(), watch.NewEmptyWatch(), watch.NewEmptyWatch(), watch.NewFake()} {
			next = given
			stream, _ := source.WatchWithContext(t.Context(), metav1.ListOptions{})
			time.Sleep(time.Minute)
			same(t, time.Duration(minutes%3)*time.Minute, w.age())
			stream.Stop()
		}
	})
}

func TestEachTriggerSinceTheStartIsTakenOnce(t *testing.T) {
	v, service := NewView(), named("web")
	v.Services().Set(service, serviceOf(service))
	later := time.Now().Add(time.Second)
	for i, c := range []struct {
		at   time.Time
		want int
	}{{later.Add(-time.Hour), 0}, {later, 1}, {later, 0}} {
		slice := sliceOf("one", service)
		slice.Triggered, slice.Endpoints = c.at, make([]model.Endpoint, i)
		v.Slices().Set(slice.Name, slice)
		same(t, c.want, len(v.Take().Triggers))
	}
}
