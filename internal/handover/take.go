package handover

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"net"
	"net/netip"
	"slices"
	"time"

	"github.com/fairlead-lb/fairlead/internal/bgp"
)

// unableError says why an agent cannot serve as well as its predecessor. Trying again would only disturb that one.
type unableError struct{ reason string }

func (e *unableError) Error() string { return e.reason }

func unable(format string, args ...any) error {
	return &unableError{reason: fmt.Sprintf(format, args...)}
}

// takeOver has the lock, and gets the rest. If the predecessor goes meanwhile, this agent serves as best it can.
func (t *term) takeOver(grant message, portsInUse []uint16) error {
	for _, port := range portsInUse {
		if !slices.Contains(grant.Ports, port) {
			return unable("another program than that agent has port %d", port)
		}
	}
	t.Progress.wait("the agent is taking over")
	t.startWriting()
	if err := t.matchKernel(grant.Standing); err != nil {
		return err
	}
	if err := t.checkRouters(grant.Standing); err != nil {
		return err
	}
	if err := t.checkMissingRouters(grant.Standing); err != nil {
		return err
	}

	// From here a signal must wait, since the sessions would end with this process.
	if err := t.takeSessions(); err != nil {
		return err
	}
	if grant.Standing.Ready || len(grant.Standing.Routers) > 0 {
		if err := t.awaitReady(); err != nil {
			return err
		}
	}
	if err := t.takeListeners(); err != nil {
		return err
	}
	t.startServing()
	t.Log.Info("Took over the node")
	return nil
}

// await waits for a condition, for no longer than the predecessor is there to go back to.
func (t *term) await(ctx context.Context, limit time.Duration, otherwise error, holds func() bool) error {
	ctx, cancel := context.WithTimeoutCause(ctx, limit, otherwise)
	defer cancel()
	if poll(ctx, func() bool { return holds() || t.predecessor.isClosed() }) {
		return nil
	}
	return context.Cause(ctx)
}

// matchKernel waits until this agent serves what the previous one did, and has its routes ready.
func (t *term) matchKernel(previous Standing) error {
	if !previous.Rules && len(previous.Routers) == 0 {
		return nil
	}
	tooSlow := unable("its first pass did not put the rules in force within %s", t.Limits.FirstPass)
	err := t.await(t.wanted, t.Limits.FirstPass, tooSlow, func() bool { return t.standing().Rules })
	if err != nil {
		return err
	}
	failing := unable("it cannot program some frontends that the previous agent served")
	err = t.await(t.wanted, t.Limits.Retries, failing, func() bool {
		return t.standing().AllFrontends || !previous.AllFrontends
	})
	if err != nil {
		return err
	}
	if err := t.agent.CatchUp(t.wanted); err != nil {
		return err
	}
	return t.await(t.wanted, t.Limits.FirstPass, unable("its BGP speaker does not start"), t.agent.Sessions.Loaded)
}

// checkRouters finds, with no session ended for it, settings that every router is known to contradict.
func (t *term) checkRouters(previous Standing) error {
	var contradiction error
	for _, session := range t.agent.Sessions.Status() {
		router := session.Address.Addr()
		asn, known := previous.Routers[router]
		if !known || asn == session.ASN || t.predecessor.isClosed() {
			return nil
		}
		contradiction = unable("router %s has the AS number %d, and its settings say %d", router, asn, session.ASN)
	}
	return contradiction
}

// checkMissingRouters tells a peer that was removed from one that has become unusable. The previous agent goes on
// with the last good settings of that one, and this agent has none.
func (t *term) checkMissingRouters(previous Standing) error {
	missing := maps.Clone(previous.Routers)
	for _, session := range t.agent.Sessions.Status() {
		delete(missing, session.Address.Addr())
	}
	if len(missing) == 0 || t.predecessor.isClosed() {
		return nil
	}
	fault := t.agent.CheckPeers(t.wanted)
	if fault == nil || t.wanted.Err() != nil {
		return t.wanted.Err()
	}
	first := slices.MinFunc(slices.Collect(maps.Keys(missing)), netip.Addr.Compare)
	return unable("it would end the session with router %s; %v", first, fault)
}

// ask does not fail if the predecessor has gone.
func (t *term) ask(what kind, take func(item)) error {
	ctx, cancel := context.WithTimeoutCause(t.alive, t.Limits.Answer, errors.New("the previous agent does not answer"))
	defer cancel()
	_, err := t.predecessor.request(ctx, message{Kind: what}, take)
	if errors.Is(err, errGone) {
		return nil
	}
	return err
}

func (t *term) takeSessions() error {
	var sessions bgp.Handover
	if err := t.ask(askSessions, func(i item) { addSessionItem(&sessions, i) }); err != nil {
		sessions.Close()
		return err
	}
	t.agent.Sessions.Resume(t.alive, sessions)
	_ = t.predecessor.send(message{Kind: haveSessions}) // if it fails, so does the next request
	return nil
}

func (t *term) awaitReady() error {
	noSession := unable("no BGP session came up within %s", t.Limits.Sessions)
	err := t.await(t.alive, t.Limits.Sessions, noSession, func() bool {
		return t.agent.Ready() || t.agent.Sessions.Refused()
	})
	if t.alive.Err() != nil {
		return err
	}
	if t.agent.Ready() || t.predecessor.isClosed() {
		return nil
	}
	for _, session := range t.agent.Sessions.Status() {
		if session.LastError != "" {
			return unable("no BGP session comes up; router %s: %s", session.Address.Addr(), session.LastError)
		}
	}
	return noSession
}

func (t *term) takeListeners() error {
	listeners := map[string]*net.TCPListener{}
	err := t.ask(askListeners, func(i item) { addListenerItem(listeners, i) })
	t.agent.Listeners.Inherit(listeners)
	if err != nil {
		return err
	}
	err = t.predecessor.send(message{Kind: haveListeners})
	if errors.Is(err, errGone) {
		return nil
	}
	return err
}
