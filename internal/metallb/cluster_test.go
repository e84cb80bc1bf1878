package metallb

import (
	"io"
	"net/http"
	"net/http/httptest"
	"path"
	"strings"
	"testing"

	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/rest"
)

// readCluster reads from an API server that has a pool, answers for peers with a status, and lacks the other kinds.
func readCluster(t *testing.T, peersStatus int) (*Input, error) {
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.Method != http.MethodGet || !strings.Contains(r.URL.Path, "/namespaces/lb/") {
			t.Errorf("the request is %s %s", r.Method, r.URL)
		}
		w.Header().Set("Content-Type", "application/json")
		switch path.Base(r.URL.Path) {
		case "ipaddresspools":
			_, _ = io.WriteString(w, `{"apiVersion": "metallb.io/v1beta1", "kind": "IPAddressPoolList",
				"items": [{"metadata": {"name": "main"}, "spec": {"addresses": ["198.19.0.0/24"]}}]}`)
		case "communities":
			_, _ = io.WriteString(w, `{"apiVersion": "metallb.io/v1beta1", "kind": "CommunityList", "items": []}`)
		case "bgppeers":
			w.WriteHeader(peersStatus)
		default:
			w.WriteHeader(http.StatusNotFound)
		}
	}))
	defer server.Close()
	input := &Input{}
	return input, input.ReadCluster(t.Context(), dynamic.NewForConfigOrDie(&rest.Config{Host: server.URL}), "lb")
}

func TestAKindThatIsNotInstalledIsEmpty(t *testing.T) {
	input, err := readCluster(t, http.StatusNotFound)
	if err != nil {
		t.Fatal(err)
	}
	if result, err := input.Convert("lb"); err != nil || result.Read != 1 {
		t.Errorf("got %+v, %v", result, err)
	}
}

func TestAKindThatCannotBeReadIsAnError(t *testing.T) {
	if _, err := readCluster(t, http.StatusForbidden); err == nil || !strings.Contains(err.Error(), "bgppeers") {
		t.Errorf("got %v", err)
	}
}
