package client

import (
	"net/http"
	"net/http/httptest"
	"testing"
	"time"

	"go.uber.org/zap"
	"k8s.io/client-go/rest"
)

func TestServerTimeIsNotThisMachines(t *testing.T) {
	date := time.Date(2001, 2, 3, 4, 5, 6, 0, time.UTC)
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Date", date.Format(http.TimeFormat))
	}))
	defer server.Close()
	c, err := New(&rest.Config{Host: server.URL}, "test", zap.NewNop())
	if err != nil {
		t.Fatal(err)
	}
	if _, err := c.Core.Get().DoRaw(t.Context()); err != nil {
		t.Fatal(err)
	}
	if got := c.ServerTime(); got.Sub(date).Abs() > time.Hour {
		t.Errorf("got %s, want about %s", got, date)
	}
}
