package main

import (
	"context"
	"io"
	"net/http"
	"path/filepath"
	"testing"

	"github.com/fairlead-lb/fairlead/internal/admin"
	"github.com/fairlead-lb/fairlead/internal/expect"
	"github.com/fairlead-lb/fairlead/internal/external"
	"github.com/fairlead-lb/fairlead/internal/httpserve"
	"github.com/fairlead-lb/fairlead/internal/linux/host"
)

// standingBy returns the checks of an agent that has not heard from the other proxy, and whose node has no agent yet.
func standingBy(t *testing.T) *speakerStartup {
	dir := t.TempDir()
	return &speakerStartup{
		other:    external.NewForwarder(external.Options{WasReady: host.Marker(filepath.Join(dir, "ready"))}),
		inCharge: admin.Client(filepath.Join(dir, "s")),
	}
}

// turnBeside returns what such an agent waits for, where the agent in charge gives this answer for its status.
func turnBeside(t *testing.T, code int, body string) error {
	s := standingBy(t)
	listener, err := admin.Listen(string(s.inCharge))
	if err != nil {
		t.Fatal(err)
	}
	ctx, stop := context.WithCancel(t.Context())
	defer stop()
	go func() {
		_ = httpserve.Serve(ctx, listener, http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
			w.WriteHeader(code)
			_, _ = io.WriteString(w, body)
		}))
	}()
	return s.checkTurn(ctx)
}

func TestSpeakerOnlyAgentWaitsForNothingOnAFreeNode(t *testing.T) {
	expect.Equal(t, nil, standingBy(t).checkTurn(t.Context()))
}

func TestSpeakerOnlyAgentWaitsWhileItWouldServeTheNodeWorse(t *testing.T) {
	for name, c := range map[string]struct {
		code       int
		body, want string
	}{
		"proxy":     {http.StatusOK, `{}`, "is the node's proxy"},
		"speaker":   {http.StatusOK, `{"otherProxy": {}}`, "--other-proxy-healthz"},
		"failure":   {http.StatusServiceUnavailable, "busy", "may be the node's proxy"},
		"cut short": {http.StatusOK, `{"node": `, "may be the node's proxy"},
	} {
		t.Run(name, func(t *testing.T) {
			obstacle := turnBeside(t, c.code, c.body)
			if obstacle == nil {
				t.Fatal("it would take the node")
			}
			expect.Says(t, obstacle.Error(), c.want)
		})
	}
}
