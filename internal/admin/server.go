// Package admin says what an agent is doing and why. The agent serves its
// reports, read-only, on a Unix socket; the commands fetch and print them.
package admin

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"net"
	"net/http"
	"os"
	"time"

	"github.com/fairlead-lb/fairlead/internal/agent"
	"github.com/fairlead-lb/fairlead/internal/cli/report"
	"github.com/fairlead-lb/fairlead/internal/health"
	"github.com/fairlead-lb/fairlead/internal/model"
)

// loopPatience is how long a request waits for the pass under way.
const loopPatience = 5 * time.Second

// Server makes the reports of one agent.
type Server struct {
	Node, Version string
	Loop          *agent.Agent
	Health        *health.Agent
	Sessions      func() []model.SessionStatus
	ViewAge       func() time.Duration
	// Leftovers names what a previous proxy still has on the node.
	Leftovers func() string
}

// Listen replaces the socket of an earlier agent. The caller holds the node's lock.
func Listen(path string) (net.Listener, error) {
	var listener net.Listener
	err := os.Remove(path)
	if err == nil || errors.Is(err, fs.ErrNotExist) {
		listener, err = net.Listen("unix", path)
	}
	if err == nil {
		err = os.Chmod(path, 0o600)
	}
	if err != nil {
		return nil, fmt.Errorf("%w; the agent needs to write to that directory", err)
	}
	return listener, nil
}

// Handler serves each report as JSON, and an error as text.
func (s *Server) Handler() http.Handler {
	mux := http.NewServeMux()
	serve := func(path string, answer func(context.Context, string) (report.Report, error)) {
		mux.HandleFunc("GET "+path, func(w http.ResponseWriter, r *http.Request) {
			ctx, cancel := context.WithTimeout(r.Context(), loopPatience)
			defer cancel()
			body, err := answer(ctx, r.FormValue("target"))
			if refusal, ok := errors.AsType[refusal](err); ok {
				http.Error(w, refusal.text, refusal.status)
			} else if err != nil {
				http.Error(w, err.Error(), http.StatusServiceUnavailable)
			} else {
				w.Header().Set("Content-Type", "application/json")
				_ = json.NewEncoder(w).Encode(body) // a client that has hung up needs no answer
			}
		})
	}
	serve("/status", func(ctx context.Context, _ string) (report.Report, error) { return s.status(ctx), nil })
	serve("/routes", func(ctx context.Context, _ string) (report.Report, error) { return s.routes(ctx) })
	serve("/explain", func(ctx context.Context, target string) (report.Report, error) { return s.explain(ctx, target) })
	return mux
}

// refusal is an error that lies with the request.
type refusal struct {
	status int
	text   string
}

func (r refusal) Error() string { return r.text }
