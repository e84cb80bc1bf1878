package watch

import (
	"context"
	"testing"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	apiwatch "k8s.io/apimachinery/pkg/watch"
	"k8s.io/client-go/tools/cache"

	"github.com/fairlead-lb/fairlead/internal/expect"
	"github.com/fairlead-lb/fairlead/internal/timetest"
)

func TestWatchThatOutlivesItsTimeIsEnded(t *testing.T) {
	timetest.Test(t, func(t *testing.T) {
		var lasted time.Duration
		hang := func(ctx context.Context, _ metav1.ListOptions) (apiwatch.Interface, error) {
			begun := time.Now()
			<-ctx.Done()
			lasted = time.Since(begun)
			return nil, ctx.Err()
		}
		listWatch := freshListWatch(&cache.ListWatch{WatchFuncWithContext: hang}, func(context.Context, error) {})
		_, _ = listWatch.WatchWithContext(t.Context(), metav1.ListOptions{TimeoutSeconds: new(int64(300))})
		expect.Alike(t, 330*time.Second, lasted)
	})
}
