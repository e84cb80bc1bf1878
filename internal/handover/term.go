package handover

import (
	"context"
	"errors"
	"net/netip"
	"sync"
	"time"
)

// unclaimedTime is how long an inherited listener waits for its server to start.
const unclaimedTime = 10 * time.Second

// term is the life of one Agent: standing by, taking over, in charge, and handing over.
type term struct {
	*Process
	agent *Agent
	// alive ends when a part fails, or the term is over. A signal does not end it, so that a handover can finish.
	alive context.Context
	fail  context.CancelCauseFunc
	parts sync.WaitGroup
	// wanted ends with alive, or at a signal.
	wanted context.Context

	stopWriting func()
	requests    chan request
	// predecessor is the agent that has given us the lock, and afterwards waits in reserve. It may be nil.
	predecessor    *conn
	predecessorPod string
}

// runTerm returns the connection to the agent that has the node now, if there is one.
func (p *Process) runTerm(ctx context.Context, alone bool) (successor *conn, err error) {
	defer p.Lock.Release()
	agent, err := p.NewAgent()
	if err != nil {
		return nil, err
	}
	if p.recovering.Ready {
		// Or the DaemonSet's controller would delete this Pod, and leave the node to the agent that has just failed.
		agent.ExcuseStart(p.recoveringUntil)
	}
	t := &term{Process: p, agent: agent, requests: make(chan request)}
	t.alive, t.fail = context.WithCancelCause(context.WithoutCancel(ctx))
	var unwant context.CancelFunc
	t.wanted, unwant = context.WithCancel(t.alive)
	defer unwant()
	defer context.AfterFunc(ctx, unwant)()

	successor, err = t.run(alone)
	if t.alive.Err() != nil {
		err = context.Cause(t.alive)
	}
	t.end(err)
	return successor, err
}

func (t *term) run(alone bool) (successor *conn, err error) {
	if alone {
		if err := t.agent.CheckAlone(t.wanted); err != nil {
			return nil, err
		}
		t.start(t.agent.Run)
		t.takeFreeNode()
		return t.lead(), nil
	}
	portsInUse, err := t.agent.CheckBeside(t.wanted)
	if err != nil {
		return nil, err
	}
	t.start(t.agent.Run)
	successor, err = t.standBy(portsInUse)
	if successor != nil || err != nil {
		return successor, err
	}
	return t.lead(), nil
}

// end stops every part, and only then lets a predecessor know.
func (t *term) end(why error) {
	t.fail(nil)
	t.parts.Wait()
	t.agent.Listeners.CloseUnclaimed()
	t.agent.Close()
	t.Lock.Release()
	if t.predecessor == nil {
		return
	}
	if why != nil && !errors.Is(why, context.Canceled) {
		_ = t.predecessor.send(message{Kind: giveUp, Reason: why.Error()}) // for its log alone
	}
	t.predecessor.close()
}

// start runs a part until the term ends, and ends the term if it fails.
func (t *term) start(part func(context.Context) error) {
	t.parts.Go(func() {
		if err := part(t.alive); err != nil {
			t.fail(err)
		}
	})
}

func (t *term) startWriting() {
	ctx, stop := context.WithCancel(t.alive)
	stopped := make(chan struct{})
	t.stopWriting = func() {
		stop()
		<-stopped
	}
	t.start(func(context.Context) error {
		defer close(stopped)
		err := t.agent.Write(ctx)
		if ctx.Err() != nil {
			return nil // it was cut short, and the next writer starts afresh
		}
		return err
	})
}

// startServing opens the ports, and the socket on which the next agent asks.
func (t *term) startServing() {
	t.start(t.agent.Serve)
	t.start(t.acceptRequests)
	t.start(func(ctx context.Context) error {
		pause(ctx, unclaimedTime)
		t.agent.Listeners.CloseUnclaimed()
		return nil
	})
	t.start(func(ctx context.Context) error {
		if poll(ctx, t.hasMadeGood) {
			t.Progress.start()
		}
		return nil
	})
}

// hasMadeGood reports whether an agent that has once given up, and serves only for want of another, now does as
// well as the one that it gave way to. Until then its Pod must not count as started, or the rollout would go on.
func (t *term) hasMadeGood() bool {
	owed, own := t.owed, t.standing()
	return (own.Rules || !owed.Rules) && (own.AllFrontends || !owed.AllFrontends) && (own.Ready || !owed.Ready) &&
		(len(own.Routers) > 0 || len(owed.Routers) == 0)
}

func (t *term) standing() Standing {
	standing := Standing{Ready: t.agent.Ready(), Routers: map[netip.Addr]uint32{}}
	standing.Rules, standing.AllFrontends = t.agent.Programmed()
	for _, session := range t.agent.Sessions.Status() {
		if session.Up {
			standing.Routers[session.Address.Addr()] = session.ASN
		}
	}
	return standing
}
