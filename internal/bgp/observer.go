package bgp

import (
	"errors"
	"fmt"
	"net"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"time"

	gobgplog "github.com/osrg/gobgp/v3/pkg/log"
	packet "github.com/osrg/gobgp/v3/pkg/packet/bgp"
	"go.uber.org/zap"

	"github.com/fairlead-lb/fairlead/internal/model"
)

// loggedFields are the only fields passed on. Others may hold a peer's whole configuration.
var loggedFields = []string{"old", "new", "reason", "Reason", "Error", "Code", "Subcode"}

// observer follows one session, and explains its failures.
type observer struct {
	session model.Session
	log     *zap.Logger
	failed  func(why string)
	down    chan struct{} // signalled when the session ends
	ending  atomic.Bool   // and that is what we want

	mu       sync.Mutex
	up       bool
	since    time.Time
	lastErr  string
	suspect  string // the last failure, if no session has come up since
	reported string
	refused  bool // we refused the router's OPEN, and have said why
}

func newObserver(session model.Session, log *zap.Logger, failed func(string)) *observer {
	return &observer{session: session, log: log, failed: failed, down: make(chan struct{}, 1), since: time.Now()}
}

func (o *observer) hear(message string, fields gobgplog.Fields) {
	if entry := o.log.Check(zap.DebugLevel, message); entry != nil {
		var kept []zap.Field
		for _, name := range loggedFields {
			if value, ok := fields[name]; ok {
				kept = append(kept, zap.String(strings.ToLower(name), fmt.Sprint(value)))
			}
		}
		entry.Write(kept...)
	}

	o.mu.Lock()
	defer o.mu.Unlock()
	switch message {
	case "Peer Up":
		o.up, o.since, o.suspect, o.reported = true, time.Now(), "", ""
		o.log.Info("The BGP session is up")
	case "Peer Down":
		o.up, o.since, o.lastErr = false, time.Now(), fmt.Sprint(fields["Reason"])
		if !o.ending.Load() {
			o.log.Warn("The BGP session is down", zap.String("reason", o.lastErr))
		}
		signal(o.down)
	case "failed to connect":
		err, _ := fields["Error"].(error)
		o.note(o.explainDial(err))
	case "sent notification":
		if refusal, ok := fields["Data"].(*packet.MessageError); ok && refusal.TypeCode == packet.BGP_ERROR_OPEN_MESSAGE_ERROR {
			o.refused = true
			o.report(explainRefusal(refusal))
		}
	case "state changed":
		if from := fmt.Sprint(fields["old"]); strings.HasPrefix(from, "BGP_FSM_OPEN") && fields["new"] == "BGP_FSM_IDLE" {
			o.endedOpening(fmt.Sprint(fields["reason"]))
		}
	}
}

func (o *observer) endedOpening(reason string) {
	switch {
	case o.refused:
		o.refused = false
	case reason == "invalid-msg": // GoBGP does not read a NOTIFICATION that comes this early
		o.report(fmt.Sprintf("the router refuses our OPEN, most likely as it expects another AS number than %d; "+
			"check its neighbour entry against localASN, --cluster-asn and the Node's fairlead.io/asn, and then its log", o.session.LocalASN))
	default:
		o.note("the router accepts the connection and closes it; check that it has this node's address as a neighbour, " +
			"and that no other speaker on the node holds that session")
	}
}

func (o *observer) explainDial(err error) string {
	timeout, isNetErr := errors.AsType[net.Error](err)
	switch {
	case errors.Is(err, syscall.ECONNREFUSED):
		return fmt.Sprintf("nothing listens on port %d; check the port, and that BGP runs on the router", o.session.Address.Port())
	case !isNetErr || !timeout.Timeout():
		return fmt.Sprintf("%v; check the router's address, the route to it, and the Node's fairlead.io/source-address", err)
	case o.session.Password != model.Password{}:
		return "the router does not answer, most likely as the password is wrong or it expects none; check that, and then its address and any firewall"
	}
	return "the router does not answer; check its address, any firewall, and whether it expects a password"
}

func explainRefusal(refusal *packet.MessageError) string {
	if refusal.SubTypeCode == packet.BGP_ERROR_SUB_BAD_PEER_AS {
		return fmt.Sprintf("the router has another AS number (%s); correct asn or --peer-router-asns", refusal.Message)
	}
	return fmt.Sprintf("the router's OPEN is not acceptable (%s); correct the router", refusal.Message)
}

// note reports a failure when it repeats: one alone may be a router that is restarting.
func (o *observer) note(why string) {
	if why == o.suspect {
		o.report(why)
	}
	o.suspect, o.lastErr = why, why
}

func (o *observer) report(why string) {
	if o.lastErr = why; why != o.reported {
		o.reported = why
		o.failed(why)
	}
}

func (o *observer) state() (up bool, since time.Time, lastErr string) {
	o.mu.Lock()
	defer o.mu.Unlock()
	return o.up, o.since, o.lastErr
}
