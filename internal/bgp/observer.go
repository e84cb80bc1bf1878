package bgp

import (
	"fmt"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	gobgplog "github.com/osrg/gobgp/v3/pkg/log"
	packet "github.com/osrg/gobgp/v3/pkg/packet/bgp"
	"go.uber.org/zap"

	"github.com/fairlead-lb/fairlead/internal/model"
)

// loggedFields are the only fields passed on. Others may hold a peer's whole configuration.
var loggedFields = []string{"old", "new", "reason", "Reason", "Error", "Code", "Subcode"}

// observer follows one session by GoBGP's log, and explains its failures.
type observer struct {
	session  model.Session
	log      *zap.Logger
	down     chan struct{} // signalled when the session ends
	stopping atomic.Bool   // and that is what we want

	mu          sync.Mutex // never held across a log write
	current     sessionState
	lastFailure string // since the session was last up
	refusedOpen bool   // we refused the router's OPEN, and have said why
}

// sessionState is what an observer knows.
type sessionState struct {
	up        bool
	since     time.Time
	lastError string
	problem   string // why it does not come up; empty again once it has
}

func newObserver(session model.Session, log *zap.Logger) *observer {
	return &observer{
		session: session,
		log:     log,
		down:    make(chan struct{}, 1),
		current: sessionState{since: time.Now()},
	}
}

func (o *observer) state() sessionState {
	o.mu.Lock()
	defer o.mu.Unlock()
	return o.current
}

// onLog takes one of GoBGP's messages.
func (o *observer) onLog(message string, fields gobgplog.Fields) {
	after := o.update(message, fields)
	o.logForDebugging(message, fields)
	switch {
	case message == "Peer Up":
		o.log.Info("The BGP session is up")
	case message == "Peer Down" && !o.stopping.Load():
		o.log.Warn("The BGP session is down", zap.String("reason", after.lastError))
	}
}

func (o *observer) logForDebugging(message string, fields gobgplog.Fields) {
	entry := o.log.Check(zap.DebugLevel, message)
	if entry == nil {
		return
	}
	var kept []zap.Field
	for _, name := range loggedFields {
		if value, ok := fields[name]; ok {
			kept = append(kept, zap.String(strings.ToLower(name), fmt.Sprint(value)))
		}
	}
	entry.Write(kept...)
}

func (o *observer) update(message string, fields gobgplog.Fields) sessionState {
	o.mu.Lock()
	defer o.mu.Unlock()
	switch message {
	case "Peer Up":
		o.current = sessionState{up: true, since: time.Now(), lastError: o.current.lastError}
		o.lastFailure = ""
	case "Peer Down":
		o.current.up = false
		o.current.since = time.Now()
		o.current.lastError = fmt.Sprint(fields["Reason"])
		signal(o.down)
	case "failed to connect":
		err, _ := fields["Error"].(error)
		o.reportIfRepeated(explainDialError(o.session, err))
	case "sent notification":
		refusal, ok := fields["Data"].(*packet.MessageError)
		if ok && refusal.TypeCode == packet.BGP_ERROR_OPEN_MESSAGE_ERROR {
			o.refusedOpen = true
			o.report(explainOurRefusal(refusal))
		}
	case "state changed":
		if strings.HasPrefix(fmt.Sprint(fields["old"]), "BGP_FSM_OPEN") && fields["new"] == "BGP_FSM_IDLE" {
			o.onOpenFailed(fmt.Sprint(fields["reason"]))
		}
	}
	return o.current
}

func (o *observer) onOpenFailed(reason string) {
	switch {
	case o.refusedOpen:
		o.refusedOpen = false
	case reason == "invalid-msg": // GoBGP does not read a NOTIFICATION that comes this early
		o.report(explainRoutersRefusal(o.session))
	default:
		o.reportIfRepeated(closedByRouter)
	}
}

// reportIfRepeated lets one failure pass, as it may be a router that is restarting.
func (o *observer) reportIfRepeated(why string) {
	if why == o.lastFailure {
		o.report(why)
	}
	o.lastFailure = why
	o.current.lastError = why
}

func (o *observer) report(why string) {
	o.current.lastError = why
	o.current.problem = why
}
