package external

import (
	"errors"
	"net/http"
	"net/http/httptest"
	"net/netip"
	"testing"

	"github.com/fairlead-lb/fairlead/internal/expect"
)

func serve(t *testing.T, status int) (*httptest.Server, netip.AddrPort) {
	mux := http.NewServeMux()
	mux.HandleFunc("/healthz", func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Location", "/good")
		w.WriteHeader(status)
	})
	mux.HandleFunc("/good", func(http.ResponseWriter, *http.Request) {})
	server := httptest.NewServer(mux)
	t.Cleanup(server.Close)
	return server, netip.MustParseAddrPort(server.Listener.Addr().String())
}

func TestOnlyA200Passes(t *testing.T) {
	for _, status := range []int{http.StatusOK, http.StatusFound, http.StatusNotFound, http.StatusServiceUnavailable} {
		_, at := serve(t, status)
		err := AskHealthz(t.Context(), at)
		if (err == nil) != (status == http.StatusOK) || errors.Is(err, errNoAnswer) {
			t.Errorf("status %d gives %v", status, err)
		}
	}
}

func TestClosedPortIsNoAnswer(t *testing.T) {
	server, at := serve(t, http.StatusOK)
	server.Close()
	err := AskHealthz(t.Context(), at)
	if !errors.Is(err, errNoAnswer) {
		t.Fatalf("got %v", err)
	}
	expect.Equal(t, "gives no answer (connection refused)", err.Error())
}
