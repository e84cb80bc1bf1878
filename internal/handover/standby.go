package handover

import (
	"errors"
	"time"

	"go.uber.org/zap"

	"github.com/fairlead-lb/fairlead/internal/bgp"
	"github.com/fairlead-lb/fairlead/internal/linux/host"
)

// turnInterval is short beside the time for which a speaker-only agent outlasts its proxy.
const turnInterval = 500 * time.Millisecond

// standBy returns once this agent is in charge, or with the connection to one that has told it to stay in reserve.
func (t *term) standBy(portsInUse []uint16) (inCharge *conn, err error) {
	var silentSince time.Time
	for waited := false; t.wanted.Err() == nil; waited = true {
		if !t.awaitTurn() {
			break
		}
		err := t.Lock.Take()
		if !errors.Is(err, host.ErrLocked) {
			if err == nil {
				t.takeFreeNode()
			}
			return nil, err
		}
		if !waited {
			t.Log.Info("Another agent is in charge of the node; standing by until this one has a plan")
		}
		pause(t.wanted, pollInterval)
		if err := t.agent.CatchUp(t.wanted); err != nil {
			t.Progress.wait(err.Error())
			continue
		}

		socket, err := t.Socket.Dial(t.wanted)
		if err != nil {
			if silentSince.IsZero() {
				silentSince = time.Now()
			}
			// Once this Pod is ready, the DaemonSet's controller deletes the other.
			if time.Since(silentSince) >= t.Limits.Silence && t.Progress.start() {
				t.Log.Info("The agent in charge cannot hand over; waiting for it to exit")
			}
			continue
		}
		silentSince = time.Time{}
		c := newConn(socket)
		// The agent in charge may have been starting at the last check, and so have said nothing of itself.
		if t.agent.CheckTurn(t.wanted) != nil {
			c.close()
			continue
		}
		grant, err := c.request(t.wanted, message{Kind: askLock, Version: version, Pod: t.Pod}, t.inheritLock)
		switch {
		case err != nil:
			// Part of the lock is not all of it.
			t.Lock.Release()
			c.close()
		case grant.Kind == stayInReserve:
			t.Log.Info("This Pod has handed the node over already; waiting in reserve")
			t.Progress.start()
			return c, nil
		default:
			t.Log.Info("Taking over from the agent in charge", zap.String("pod", grant.Pod))
			t.predecessor = c
			t.predecessorPod = grant.Pod
			err := t.takeOver(grant, portsInUse)
			if _, gaveUp := errors.AsType[*unableError](err); gaveUp {
				t.owed = grant.Standing
			}
			return nil, err
		}
	}
	return nil, t.wanted.Err()
}

// awaitTurn reports whether it came before a signal. It may take as long as an operator does.
func (t *term) awaitTurn() bool {
	for said := ""; t.wanted.Err() == nil; pause(t.wanted, turnInterval) {
		obstacle := t.agent.CheckTurn(t.wanted)
		if obstacle == nil {
			return t.wanted.Err() == nil
		}
		// An operator who reads of the obstacle removes it, and this agent must then be able to take over at once.
		if err := t.agent.CatchUp(t.wanted); err != nil {
			said = ""
			t.Progress.wait(err.Error())
			continue
		}
		if obstacle.Error() != said {
			said = obstacle.Error()
			t.Log.Info("Waiting to take over", zap.String("reason", said))
			t.Progress.wait("the agent is waiting to take over: " + said)
		}
	}
	return false
}

func (t *term) inheritLock(i item) {
	if i.Kind == lockItem {
		t.Lock.Inherit(i.file)
	} else {
		i.discard()
	}
}

// takeFreeNode starts everything at once, since nobody else serves.
func (t *term) takeFreeNode() {
	t.startWriting()
	t.agent.Sessions.Resume(t.alive, bgp.Handover{})
	t.startServing()
}
