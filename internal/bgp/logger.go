package bgp

import (
	"fmt"
	"sync/atomic"

	gobgplog "github.com/osrg/gobgp/v3/pkg/log"
	"go.uber.org/zap"
)

// logger passes GoBGP's complaints to the debug log of the session that uses the engine. Nothing depends on them.
type logger struct{ session atomic.Pointer[zap.Logger] }

func (l *logger) pass(message string, fields gobgplog.Fields) {
	if log := l.session.Load(); log != nil {
		log.Debug("GoBGP: "+message, zap.Any("error", fields["Error"]))
	}
}

// GoBGP does not expect these two to return.
func (*logger) Panic(message string, fields gobgplog.Fields) {
	panic(fmt.Sprintf("GoBGP: %s (%v)", message, fields["State"]))
}
func (l *logger) Fatal(message string, fields gobgplog.Fields) { l.Panic(message, fields) }

func (l *logger) Error(message string, fields gobgplog.Fields) { l.pass(message, fields) }
func (l *logger) Warn(message string, fields gobgplog.Fields)  { l.pass(message, fields) }
func (*logger) Info(string, gobgplog.Fields)                   {}
func (*logger) Debug(string, gobgplog.Fields)                  {}

func (*logger) SetLevel(gobgplog.LogLevel)  {}
func (*logger) GetLevel() gobgplog.LogLevel { return gobgplog.WarnLevel }
