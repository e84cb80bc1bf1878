package handover

import (
	"context"
	"errors"
	"runtime/debug"
	"time"

	"go.uber.org/zap"

	"github.com/fairlead-lb/fairlead/internal/linux/host"
)

// pollInterval is how often the lock, or the agent's progress, is looked at.
const pollInterval = 50 * time.Millisecond

// Process is one "fairlead run", through all the times that it takes charge of the node and gives it up.
type Process struct {
	// Pod is its Pod's name, or empty outside one.
	Pod      string
	NewAgent func() (*Agent, error)
	Lock     Lock
	Socket   Socket
	Limits   Limits
	Progress *Progress
	Log      *zap.Logger

	// owed is the standing that it was last unable to match.
	owed Standing
	// recovering is how it stood when it last gave up the lock. Once it has that back, and until it has rewritten the
	// kernel and dialled again, it would set the next agent too low a bar. So this counts until recoveringUntil.
	recovering      Standing
	recoveringUntil time.Time
}

// Run returns when ctx has ended and the node has been passed on, if any agent is there to take it.
func (p *Process) Run(ctx context.Context) error {
	defer p.Lock.Release()
	err := p.Lock.Take()
	if err != nil && !errors.Is(err, host.ErrLocked) {
		return err
	}
	alone := err == nil

	var successor *conn
	defer func() { successor.close() }()
	for ctx.Err() == nil {
		next, err := p.runTerm(ctx, alone)
		// Only now, since an agent that has invited us waits for as long as this is open.
		successor.close()
		successor = next
		alone = false
		failure, gaveUp := errors.AsType[*unableError](err)
		switch {
		case ctx.Err() != nil:
		case gaveUp:
			const remedy = "roll back, or correct the fault and then delete this Pod"
			p.Log.Error("Leaving the node to the previous agent",
				zap.String("reason", failure.reason), zap.String("remedy", remedy))
			p.Progress.wait("the node is left to the previous agent, since " + failure.reason + "; " + remedy)
		case err != nil:
			return err
		}
		p.waitInReserve(ctx, successor)
		p.startRecovering()
	}
	return nil
}

func (p *Process) startRecovering() { p.recoveringUntil = time.Now().Add(p.Limits.FirstPass) }

// waitInReserve returns when this process has the lock, or the successor, if there is one, invites it.
func (p *Process) waitInReserve(ctx context.Context, successor *conn) {
	if ctx.Err() != nil {
		return
	}
	debug.FreeOSMemory()
	if successor != nil && successor.awaitInvitation(ctx) {
		p.Log.Info("The agent in charge is about to exit; taking the node back")
		return
	}
	// A third agent may have the node by now, and must keep it.
	if poll(ctx, func() bool { return p.Lock.Take() == nil }) {
		p.Log.Warn("The agent in charge has gone; taking its place")
		p.Progress.wait("the previous agent has gone, and this one does not serve as well yet; " +
			"run \"fairlead status\"")
	}
}

// poll reports whether a condition came true before ctx ended.
func poll(ctx context.Context, holds func() bool) bool {
	for ctx.Err() == nil {
		if holds() {
			return true
		}
		pause(ctx, pollInterval)
	}
	return false
}

func pause(ctx context.Context, length time.Duration) {
	select {
	case <-ctx.Done():
	case <-time.After(length):
	}
}
