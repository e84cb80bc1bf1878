// Package admin carries what an agent says of itself. The agent serves its
// reports, read-only, on a Unix socket; the commands fetch them from there.
package admin

import (
	"context"
	"encoding/json"
	"errors"
	"net/http"
	"time"

	"github.com/fairlead-lb/fairlead/internal/status"
)

// loopTimeout is how long a request waits for a loop that is stuck.
const loopTimeout = 5 * time.Second

// Reporter makes the reports of one agent.
type Reporter interface {
	Status(context.Context) status.Status
	Routes(context.Context) (status.Routes, error)
	Explain(ctx context.Context, target string) (status.Explanation, error)
}

// Handler serves each report as JSON, and an error as text.
func Handler(reporter Reporter) http.Handler {
	mux := http.NewServeMux()
	mux.Handle("GET /status", serve(func(ctx context.Context, _ string) (status.Status, error) {
		return reporter.Status(ctx), nil
	}))
	mux.Handle("GET /routes", serve(func(ctx context.Context, _ string) (status.Routes, error) {
		return reporter.Routes(ctx)
	}))
	mux.Handle("GET /explain", serve(reporter.Explain))
	return mux
}

func serve[R answerType](answer func(ctx context.Context, target string) (R, error)) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		ctx, cancel := context.WithTimeout(r.Context(), loopTimeout)
		defer cancel()
		body, err := answer(ctx, r.FormValue("target"))
		if err != nil {
			http.Error(w, err.Error(), statusCode(err))
			return
		}
		w.Header().Set("Content-Type", "application/json")
		_ = json.NewEncoder(w).Encode(body) // a client that has hung up needs no answer
	}
}

func statusCode(err error) int {
	if _, ok := errors.AsType[status.NotFoundError](err); ok {
		return http.StatusNotFound
	}
	if _, ok := errors.AsType[status.BadTargetError](err); ok {
		return http.StatusBadRequest
	}
	return http.StatusServiceUnavailable
}
