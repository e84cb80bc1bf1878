package bgp

import (
	"fmt"
	"sync/atomic"

	gobgplog "github.com/osrg/gobgp/v3/pkg/log"
)

// logger hands GoBGP's messages to the observer of the session that uses the
// engine. They are the only place where it says why a session did not come up.
type logger struct{ observer atomic.Pointer[observer] }

func (l *logger) pass(message string, fields gobgplog.Fields) {
	if o := l.observer.Load(); o != nil {
		o.onLog(message, fields)
	}
}

// GoBGP does not expect these two to return.
func (*logger) Panic(message string, fields gobgplog.Fields) {
	panic(fmt.Sprintf("GoBGP: %s (%v)", message, fields["State"]))
}
func (l *logger) Fatal(message string, fields gobgplog.Fields) { l.Panic(message, fields) }

func (l *logger) Error(message string, fields gobgplog.Fields) { l.pass(message, fields) }
func (l *logger) Warn(message string, fields gobgplog.Fields)  { l.pass(message, fields) }
func (l *logger) Info(message string, fields gobgplog.Fields)  { l.pass(message, fields) }
func (l *logger) Debug(message string, fields gobgplog.Fields) { l.pass(message, fields) }

func (*logger) SetLevel(gobgplog.LogLevel) {}

// GetLevel asks for everything, since GoBGP tells of a failed connection only at this level.
func (*logger) GetLevel() gobgplog.LogLevel { return gobgplog.DebugLevel }
