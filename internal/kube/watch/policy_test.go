package watch

import (
	"context"
	"fmt"
	"net/http"
	"net/http/httptest"
	"path"
	"testing"
	"time"

	"go.uber.org/zap"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/client-go/rest"

	"github.com/fairlead-lb/fairlead/internal/api"
	"github.com/fairlead-lb/fairlead/internal/expect"
	"github.com/fairlead-lb/fairlead/internal/kube/client"
	"github.com/fairlead-lb/fairlead/internal/model"
	"github.com/fairlead-lb/fairlead/internal/timetest"
)

func TestForbiddenKindCountsAsEmptyOnlyIfItIsNotInstalled(t *testing.T) {
	for _, installed := range []bool{false, true} {
		timetest.Test(t, func(t *testing.T) {
			add := func(
				r *reflectors, from source,
				kind *corev1.Node, parse func(*corev1.Node) *model.Node, into nodeSink,
			) {
				k := newOptionalKind(r, from, kind, parse, into)
				k.isInstalled = func(context.Context) (bool, error) { return installed, nil }
			}
			s := startFakeServer(t, add, failing(errForbidden))
			pass(time.Hour)
			expect.Alike(t, !installed, s.isSynced())
			if installed {
				expect.Says(t, fmt.Sprint(s.logs.All()[0]), "apply the ClusterRole")
				expect.Says(t, fmt.Sprint(s.checkCurrent("")), "may not read")
			}
			s.change(behaviour{}, nil)
			pass(time.Minute)
			expect.Alike(t, true, s.isSynced())
		})
	}
}

func TestKindThatBecomesReadableWaitsForThoseThatItNeeds(t *testing.T) {
	for range 10 { // each asks at random times
		timetest.Test(t, func(t *testing.T) {
			add := func(
				r *reflectors, from source,
				kind *corev1.Node, parse func(*corev1.Node) *model.Node, into nodeSink,
			) {
				copied := source{resource: "needed", listWatch: from.listWatch}
				needed := newOptionalKind(r, copied, kind, parse, NewView().Nodes())
				k := newOptionalKind(r, from, kind, parse, into)
				k.needs = []*optionalKind{needed}
				k.onList = func() {
					select {
					case <-needed.hasListed:
					default:
						t.Error("it is listed first")
					}
				}
			}
			s := startFakeServer(t, add, failing(errForbidden))
			pass(time.Hour)
			s.change(behaviour{}, nil)
			pass(time.Minute)
			expect.Alike(t, 1, len(s.view.Take().Nodes))
		})
	}
}

func TestDiscoverySaysWhichKindsAreInstalled(t *testing.T) {
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		expect.Equal(t, path.Join("/apis", api.GroupVersion.String()), r.URL.Path)
		w.Header().Set("Content-Type", "application/json")
		_, _ = fmt.Fprint(w, `{"kind": "APIResourceList", "resources": [{"name": "bgppeers"}]}`)
	}))
	defer server.Close()
	c, err := client.New(&rest.Config{Host: server.URL}, "test", zap.NewNop())
	if err != nil {
		t.Fatal(err)
	}
	for resource, want := range map[string]bool{api.BGPPeers: true, api.Advertisements: false} {
		if got, err := isInstalled(t.Context(), c, resource); got != want || err != nil {
			t.Errorf("%s: got %t, %v", resource, got, err)
		}
	}
}

// A server that has just started forbids everything, discovery too, until it has read the roles.
func TestServerThatIsStartingDoesNotPassForOneWithoutTheKind(t *testing.T) {
	timetest.Test(t, func(t *testing.T) {
		add := func(
			r *reflectors, from source,
			kind *corev1.Node, parse func(*corev1.Node) *model.Node, into nodeSink,
		) {
			addRequired(r, from, kind, parse, NewView().Nodes())
			newPolicyKind(r, from, kind, parse, into)
		}
		s := startFakeServer(t, add, failing(errForbidden))
		s.change(behaviour{}, nil)
		<-s.synced
		expect.Equal(t, 1, len(s.view.Take().Nodes))
	})
}
