package watch

import (
	"cmp"
	"context"
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"time"

	"go.uber.org/zap"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/cache"

	"github.com/fairlead-lb/fairlead/internal/kube/client"
	"github.com/fairlead-lb/fairlead/internal/kube/parse"
	"github.com/fairlead-lb/fairlead/internal/timetest"
)

func TestKindsThatFailOrAreMissingHoldNothingUp(t *testing.T) {
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		kind := map[string]string{"services": "Service", "nodes": "Node", "endpointslices": "EndpointSlice"}[r.URL.Path[strings.LastIndex(r.URL.Path, "/")+1:]]
		switch {
		case strings.HasSuffix(r.URL.Path, "secrets"):
			w.WriteHeader(http.StatusInternalServerError)
		case kind == "" || r.URL.Query().Has("watch"):
			w.WriteHeader(http.StatusNotFound)
		default:
			w.Header().Set("Content-Type", "application/json")
			_, _ = fmt.Fprintf(w, `{"kind": "%sList", "apiVersion": %q, "metadata": {"resourceVersion": "1"}, "items": []}`,
				kind, cmp.Or(map[string]string{"EndpointSlice": "discovery.k8s.io/v1"}[kind], "v1"))
		}
	}))
	defer server.Close()
	c, err := client.New(&rest.Config{Host: server.URL}, "test", zap.NewNop())
	if err != nil {
		t.Fatal(err)
	}
	ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
	defer cancel()
	w := NewWatcher(c, parse.Parser{}, "fairlead-system", zap.NewNop())
	go func() { _ = w.Run(ctx) }()
	select {
	case <-w.Synced():
	case <-ctx.Done():
		t.Error("the view never became complete")
	}
}

func TestWatchThatOutlivesItsTimeIsEnded(t *testing.T) {
	timetest.Test(t, func(t *testing.T) {
		var lasted time.Duration
		source := freshListWatch(&cache.ListWatch{WatchFuncWithContext: func(ctx context.Context, _ metav1.ListOptions) (watch.Interface, error) {
			begun := time.Now()
			<-ctx.Done()
			lasted = time.Since(begun)
			return nil, ctx.Err()
		}}, func(context.Context, error) {})
		_, _ = source.WatchWithContext(t.Context(), metav1.ListOptions{TimeoutSeconds: new(int64(300))})
		same(t, 330*time.Second, lasted)
	})
}
