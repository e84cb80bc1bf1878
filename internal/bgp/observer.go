package bgp

import (
	"sync"
	"sync/atomic"
	"time"

	"go.uber.org/zap"

	"github.com/fairlead-lb/fairlead/internal/model"
)

// failurePatience is how long one failure must go on to be a problem. Until then it may be a router that restarts.
const failurePatience = 3 * time.Second

// observer keeps the state of one session from its connector's events, and explains its failures.
type observer struct {
	session  model.Session
	log      *zap.Logger
	wake     chan<- struct{} // signalled when dialling begins or is held back
	stopping atomic.Bool     // the session's end is what we want

	mu           sync.Mutex // never held across a log write
	current      sessionState
	lastFailure  string // since the session was last up
	failingSince time.Time
	flapCause    string // why the last of too many short sessions ended
}

// sessionState is what an observer knows.
type sessionState struct {
	dialling  bool // nothing holds the session back
	up        bool
	open      routerOpen // while it is up
	since     time.Time
	lastError string
	refused   bool   // the last OPEN, ours or the router's, was refused or not answered
	problem   string // why it does not come up; empty again once it has
	warning   string // what threatens it while it is up
}

func newObserver(session model.Session, log *zap.Logger, wake chan<- struct{}) *observer {
	return &observer{session: session, log: log, wake: wake, current: sessionState{since: time.Now()}}
}

func (o *observer) state() sessionState {
	o.mu.Lock()
	defer o.mu.Unlock()
	if o.current.up && time.Since(o.current.since) >= steadyAfter {
		o.flapCause = ""
	}
	state := o.current
	if state.problem == "" && o.flapCause != "" {
		state.problem = "the session keeps ending soon after it comes up (" + o.flapCause +
			"); check the router's log, and its limit on prefixes"
	}
	return state
}

func (o *observer) onHeldBack(why string) {
	o.mu.Lock()
	defer o.mu.Unlock()
	o.current.dialling = false
	o.lastFailure = ""
	o.report(why)
	signal(o.wake)
}

func (o *observer) onDialling() {
	o.mu.Lock()
	defer o.mu.Unlock()
	if !o.current.dialling {
		o.current.dialling = true
		o.current.problem = ""
		signal(o.wake)
	}
}

func (o *observer) onDialFailed(err error) {
	o.log.Debug("The router cannot be reached", zap.Error(err))
	o.mu.Lock()
	defer o.mu.Unlock()
	o.reportIfLasting(explainDialError(o.session, err))
}

// onStalled takes a connection that has been open for failurePatience, and may have no session yet.
func (o *observer) onStalled() {
	o.mu.Lock()
	defer o.mu.Unlock()
	if !o.current.up {
		o.report(stalledOpen)
	}
}

func (o *observer) onUp(open routerOpen, since time.Time) {
	o.mu.Lock()
	o.current = sessionState{dialling: true, up: true, open: open, since: since, lastError: o.current.lastError}
	o.lastFailure = ""
	o.mu.Unlock()
	o.log.Info("The BGP session is up")
}

// onClosed takes the end of a connection, whether or not its session came up.
func (o *observer) onClosed(cause error) {
	wasUp := o.recordClose(cause)
	switch {
	case !wasUp:
		o.log.Debug("The BGP session did not come up", zap.Error(cause))
	case !o.stopping.Load():
		o.log.Warn("The BGP session is down", zap.String("reason", cause.Error()))
	}
}

func (o *observer) recordClose(cause error) (wasUp bool) {
	o.mu.Lock()
	defer o.mu.Unlock()
	if o.current.up {
		o.current = sessionState{dialling: true, since: time.Now(), lastError: cause.Error()}
		return true
	}
	why, certain := explainFailedOpen(o.session, cause)
	o.current.refused = certain
	if certain {
		o.report(why)
	} else {
		o.reportIfLasting(why)
	}
	return false
}

// onFlapping makes a problem of the last session's end, until one lasts.
func (o *observer) onFlapping() {
	o.mu.Lock()
	defer o.mu.Unlock()
	o.flapCause = o.current.lastError
}

func (o *observer) setWarning(warning string) {
	o.mu.Lock()
	defer o.mu.Unlock()
	o.current.warning = warning
}

func (o *observer) reportIfLasting(why string) {
	if why != o.lastFailure {
		o.lastFailure = why
		o.failingSince = time.Now()
	}
	o.current.lastError = why
	if time.Since(o.failingSince) >= failurePatience {
		o.current.problem = why
	}
}

func (o *observer) report(why string) {
	o.current.lastError = why
	o.current.problem = why
}
