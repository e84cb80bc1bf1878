// Package handback keeps the TCP connections that a router moves from one node to another.
//
// The node that gets such a stray asks the others who owns it. The owner finds it in conntrack, and both pin it:
// one sends its segments on to the owner's address, and the other gives them their VIP back. Nothing is replicated,
// the API server has no part, and a connection that has not moved never leaves the kernel.
package handback

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"sync/atomic"
	"time"

	"go.uber.org/zap"

	"github.com/fairlead-lb/fairlead/internal/linux/nfqueue"
	"github.com/fairlead-lb/fairlead/internal/linux/nft"
	"github.com/fairlead-lb/fairlead/internal/members"
	"github.com/fairlead-lb/fairlead/internal/model"
)

const (
	strayQueueLength   = 4096
	routingQueueLength = 256
	// reopenInterval is how often sockets that have failed are tried again.
	reopenInterval = time.Second
)

// Options are what hand-back needs of the process around it.
type Options struct {
	Node      string
	Settings  model.HandBackSettings
	Directory *Directory
	Key       *members.KeyFile
	Log       *zap.Logger
}

// Reporter takes all that is wrong, each with its remedy. It may fail, and is then called again.
type Reporter func(context.Context, []string) error

// HandBack is one node's part in it. But for Run, its methods may be called from any goroutine.
type HandBack struct {
	options Options
	// unsupported says why the kernel refuses the rules, if it does.
	unsupported error

	counts   counters
	problems standingProblems
	sockets  atomic.Pointer[sockets] // nil unless they are open
	failure  atomic.Pointer[error]   // why they are not
}

// New has the kernel check the rules, and writes nothing.
func New(options Options) *HandBack {
	h := &HandBack{options: options}
	if options.Settings.Off() != "" {
		return h
	}
	rules := model.RuleSettings{HandBack: true, NodePorts: model.PortRange{First: 30000, Last: 32767}}
	if err := nft.Try(nft.Settings{RuleSettings: rules}); err != nil {
		h.unsupported = fmt.Errorf("the kernel refuses the rules (%w); "+
			"load the modules nft_queue and nfnetlink_queue and restart the agent, or set --hand-back=false", err)
		h.failure.Store(&h.unsupported)
	}
	return h
}

// NeedsRules reports whether the node's table must have [model.RuleSettings.HandBack].
func (h *HandBack) NeedsRules() bool { return h.options.Settings.Off() == "" && h.unsupported == nil }

// Run works until ctx ends, and leaves the pins as they are. The process must hold the node's lock.
// No failure ends it: a node that cannot hand back still serves.
func (h *HandBack) Run(ctx context.Context, report Reporter) error {
	if h.options.Settings.Off() != "" {
		return nil
	}
	var running sync.WaitGroup
	defer running.Wait()
	running.Go(func() { h.reportProblems(ctx, report) })
	if h.unsupported != nil {
		h.setFailure(h.unsupported)
		return nil
	}

	if !h.options.Key.Present.Usable() {
		h.options.Log.Info("Hand-back waits for the agents' key", zap.String("file", h.options.Settings.KeyFile))
	}
	repeat(ctx, reopenInterval, func() {
		if err := h.serve(ctx); err != nil {
			h.setFailure(err)
		}
	})
	return nil
}

func (h *HandBack) setFailure(err error) {
	h.failure.Store(&err)
	h.problems.set(fromSockets, []string{"hand-back is off: " + err.Error()})
}

// sockets are all that the loops share.
type sockets struct {
	channel *members.Channel
	pins    *nft.Pins
	strays  *nfqueue.Queue
	routing *nfqueue.Queue
}

// serve opens the sockets, and runs the loops until ctx ends or one of them fails.
func (h *HandBack) serve(ctx context.Context) (err error) {
	const queueRemedy = "%w; stop the program that has that queue, or set --hand-back=false"
	var open sockets
	open.channel, err = members.Listen(h.options.Node, h.options.Settings.Port, &h.options.Key.Present)
	if err != nil {
		return fmt.Errorf("%w; free the port, or change --agent-port on every node", err)
	}
	defer open.channel.Close()
	open.pins, err = nft.OpenPins()
	if err != nil {
		return err
	}
	defer open.pins.Close()
	open.strays, err = nfqueue.Open(model.StrayQueue, nfqueue.Options{Length: strayQueueLength})
	if err != nil {
		return fmt.Errorf(queueRemedy, err)
	}
	defer open.strays.Close()
	open.routing, err = nfqueue.Open(model.RoutingQueue, nfqueue.Options{Length: routingQueueLength, FailOpen: true})
	if err != nil {
		return fmt.Errorf(queueRemedy, err)
	}
	defer open.routing.Close()

	h.failure.Store(nil)
	h.problems.set(fromSockets, nil)
	h.sockets.Store(&open)
	defer h.sockets.Store(nil)
	err = h.runLoops(ctx, &open)
	if errors.Is(err, context.Canceled) {
		return nil
	}
	return err
}

// repeat calls work at once, and then an interval after each call, until ctx ends.
func repeat(ctx context.Context, interval time.Duration, work func()) {
	for ctx.Err() == nil {
		work()
		select {
		case <-ctx.Done():
		case <-time.After(interval):
		}
	}
}
