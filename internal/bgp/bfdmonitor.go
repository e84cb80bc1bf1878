package bgp

import (
	"context"
	"sync"
	"time"

	"go.uber.org/zap"

	"github.com/fairlead-lb/fairlead/internal/bfd"
	"github.com/fairlead-lb/fairlead/internal/model"
)

// bfdMonitor is the BFD session beside a BGP session. It can start, and change, without disturbing that.
type bfdMonitor struct {
	port   *bfd.Port
	log    *zap.Logger
	failed chan struct{} // signalled when the path breaks

	// These belong to the BGP session's goroutine.
	session *bfd.Session
	path    bfd.Path
	timers  model.BFDTimers
	cancel  context.CancelFunc
	running sync.WaitGroup

	mu      sync.Mutex // never held across I/O
	current bfdStatus
}

// bfdStatus is how a monitor stands. The zero value is that of a peer without BFD.
type bfdStatus struct {
	state     model.BFDState
	downSince time.Time // zero while it is up, or has no session
	openErr   error     // why it has no session
}

func newBFDMonitor(port *bfd.Port, log *zap.Logger) *bfdMonitor {
	return &bfdMonitor{port: port, log: log, failed: make(chan struct{}, 1)}
}

// sync makes the session what the peer asks for.
func (m *bfdMonitor) sync(ctx context.Context, peer model.Peer) {
	path := bfd.Path{Neighbour: peer.Address.Addr(), Source: peer.Source, VRF: peer.VRF}
	if !peer.BFD.Enabled() || path != m.path {
		m.stop()
	}
	if m.session != nil && peer.BFD != m.timers {
		m.session.SetTimers(peer.BFD)
	}
	m.path = path
	m.timers = peer.BFD
	if m.session == nil && peer.BFD.Enabled() {
		m.start(ctx)
	}
}

func (m *bfdMonitor) start(ctx context.Context) {
	session, err := m.port.Open(m.path, m.timers)
	if err != nil {
		// The first error stands: each names another random port, and would count as a new problem.
		if m.status().openErr == nil {
			m.setStatus(bfdStatus{openErr: err})
		}
		return
	}
	m.resume(ctx, session)
}

// resume runs a session, which may be an earlier agent's. The next sync makes it what the peer asks for.
func (m *bfdMonitor) resume(ctx context.Context, session *bfd.Session) {
	var status bfdStatus
	m.session = session
	m.path, m.timers, status.state = session.Settings()
	if status.state != model.BFDUp {
		status.downSince = time.Now()
	}
	m.setStatus(status)
	ctx, m.cancel = context.WithCancel(ctx)
	m.running.Go(func() { session.Run(ctx, m.onChange) })
}

func (m *bfdMonitor) onChange(change bfd.Change) {
	status := m.status()
	status.state = change.State
	switch {
	case change.State == model.BFDUp:
		status.downSince = time.Time{}
	case status.downSince.IsZero():
		status.downSince = time.Now()
	}
	m.setStatus(status)

	switch {
	case change.Failed:
		signal(m.failed)
		m.log.Warn("BFD finds the path to the router broken")
	case change.State == model.BFDUp:
		m.log.Info("BFD is up")
	}
}

func (m *bfdMonitor) stop() {
	if m.session != nil {
		m.cancel()
		m.running.Wait()
		m.session = nil
	}
	m.setStatus(bfdStatus{})
}

func (m *bfdMonitor) status() bfdStatus {
	m.mu.Lock()
	defer m.mu.Unlock()
	return m.current
}

func (m *bfdMonitor) setStatus(status bfdStatus) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.current = status
}
