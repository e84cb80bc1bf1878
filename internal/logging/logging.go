// Package logging makes the one logger, and sends the libraries' logs through it.
package logging

import (
	"io"
	"os"

	"github.com/go-logr/zapr"
	"github.com/sirupsen/logrus"
	"go.uber.org/zap"
	"go.uber.org/zap/zapcore"
	"k8s.io/klog/v2"
)

// Level is the least severity that is logged.
type Level string

// Levels lists the levels, the most verbose first.
var Levels = []Level{"debug", "info", "warn", "error"}

// Format is the form of a line.
type Format string

// The formats.
const (
	JSON    Format = "json"
	Console Format = "console"
)

// Options are the operator's choices.
type Options struct {
	Level  Level
	Format Format
}

// New returns a logger that writes to standard error, and has the libraries use it.
func New(opts Options) *zap.Logger { return newLogger(opts, zapcore.Lock(os.Stderr)) }

// NewNonBlocking is [New] for a program that must go on while nobody reads its log. Call Sync before the exit.
func NewNonBlocking(opts Options) *zap.Logger { return newLogger(opts, newQueuedWriter(os.Stderr)) }

func newLogger(opts Options, out zapcore.WriteSyncer) *zap.Logger {
	encoding := zap.NewProductionEncoderConfig()
	encoding.TimeKey = "time"
	encoding.EncodeTime = zapcore.ISO8601TimeEncoder
	encoding.EncodeDuration = zapcore.StringDurationEncoder
	encoder := zapcore.NewJSONEncoder(encoding)
	if opts.Format == Console {
		encoder = zapcore.NewConsoleEncoder(encoding)
	}
	level, _ := zapcore.ParseLevel(string(opts.Level)) // anything else means info
	log := zap.New(zapcore.NewCore(encoder, out, level))

	klog.SetLogger(zapr.NewLogger(log.Named("client-go")))
	zap.RedirectStdLog(log)
	logrus.SetOutput(io.Discard)
	logrus.AddHook(logrusHook{log.Named("ipvs")})
	return log
}

// logrusHook takes moby/ipvs's messages. They are about a missing module, which
// Fairlead reports better itself, so they are kept for debugging.
type logrusHook struct{ log *zap.Logger }

func (logrusHook) Levels() []logrus.Level { return logrus.AllLevels }

func (h logrusHook) Fire(entry *logrus.Entry) error {
	h.log.Debug(entry.Message)
	return nil
}
