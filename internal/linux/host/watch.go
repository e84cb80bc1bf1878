package host

import (
	"context"
	"slices"
	"time"

	"go.uber.org/zap"

	"github.com/fairlead-lb/fairlead/internal/model"
)

const (
	watchInterval = 5 * time.Second
	// confirmDelay lets a firewall that is being loaded, or a frontend that is being written, come to rest.
	confirmDelay = time.Second
	// restPerFrontend spaces out the looks that have many frontends to follow through the rules.
	restPerFrontend = 2 * time.Millisecond
)

// Agent is what a [Watcher] asks and tells. Both fail while it is starting.
type Agent interface {
	Destinations(context.Context) (model.Destinations, error)
	SetHostProblems(context.Context, []string) error
}

// Watcher keeps an agent told of what is wrong with the firewall and the state directory.
type Watcher struct {
	Ledger *Ledger
	Agent  Agent
	Log    *zap.Logger

	firewall  []Advice
	reported  []string
	lastError string
}

// Run watches until ctx ends.
func (w *Watcher) Run(ctx context.Context) error {
	changed := false
	for {
		problems, frontends := w.look(ctx)
		pause := watchInterval + time.Duration(frontends)*restPerFrontend
		changed = !changed && !slices.Equal(problems, w.reported)
		if changed {
			pause = confirmDelay
		} else if err := w.Agent.SetHostProblems(ctx, problems); err == nil {
			w.reported = problems
		}
		select {
		case <-ctx.Done():
			return nil
		case <-time.After(pause):
		}
	}
}

// look takes a firewall that cannot be judged just now to be as it was.
func (w *Watcher) look(ctx context.Context) (problems []string, frontends int) {
	var agentErr error
	advice, err := AdviseOnFirewall(func() (found model.Destinations, _ error) {
		found, agentErr = w.Agent.Destinations(ctx)
		frontends = len(found.Frontends)
		return found, agentErr
	})
	switch {
	case err == nil:
		w.firewall = advice
	case agentErr == nil && err.Error() != w.lastError:
		w.lastError = err.Error()
		w.Log.Warn("Could not check the host's firewall", zap.Error(err))
	}

	stateDir := AdviseOnStateDir()
	if err := w.Ledger.WritePending(); err != nil {
		stateDir = stateDirAdvice(err)
	}
	return sentences(w.firewall, stateDir), frontends
}

func sentences(lists ...[]Advice) []string {
	var problems []string
	for _, advice := range slices.Concat(lists...) {
		problems = append(problems, advice.Problem+"; "+advice.Remedy)
	}
	return problems
}
