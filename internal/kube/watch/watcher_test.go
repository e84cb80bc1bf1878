package watch

import (
	"context"
	"fmt"
	"net/http"
	"net/http/httptest"
	"net/netip"
	"path"
	"testing"
	"time"

	"go.uber.org/zap"
	"k8s.io/client-go/rest"

	"github.com/fairlead-lb/fairlead/internal/expect"
	"github.com/fairlead-lb/fairlead/internal/kube/client"
	"github.com/fairlead-lb/fairlead/internal/kube/parse"
)

// serveEmptyCluster has no CRD, forbids Secrets, and serves no watch.
func serveEmptyCluster(w http.ResponseWriter, r *http.Request) {
	list := func(version, kind string) {
		w.Header().Set("Content-Type", "application/json")
		_, _ = fmt.Fprintf(w, `{"apiVersion": %q, "kind": %q, "metadata": {"resourceVersion": "1"}}`, version, kind)
	}
	if r.URL.Query().Has("watch") {
		w.WriteHeader(http.StatusNotFound)
		return
	}
	switch path.Base(r.URL.Path) {
	case "services":
		list("v1", "ServiceList")
	case "nodes":
		list("v1", "NodeList")
	case "endpointslices":
		list("discovery.k8s.io/v1", "EndpointSliceList")
	case "secrets":
		w.WriteHeader(http.StatusForbidden)
	default:
		w.WriteHeader(http.StatusNotFound)
	}
}

func TestKindsThatAreForbiddenOrMissingHoldNothingUp(t *testing.T) {
	server := httptest.NewServer(http.HandlerFunc(serveEmptyCluster))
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
		t.Fatal("the view never became complete")
	}
	// The first plan must know the API server's address, so that no Service can take it.
	expect.Alike(t, []netip.AddrPort{netip.MustParseAddrPort(server.Listener.Addr().String())}, w.Take().APIServer)
}
