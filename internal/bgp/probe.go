package bgp

import (
	"context"
	"net/netip"
	"sync"
	"sync/atomic"
	"time"

	"go.uber.org/zap"

	"github.com/fairlead-lb/fairlead/internal/bfd"
	"github.com/fairlead-lb/fairlead/internal/model"
)

// probe is the BFD session beside a BGP session. Either can change without disturbing the other.
type probe struct {
	port   *bfd.Port
	log    *zap.Logger
	failed chan struct{}
	last   atomic.Uint32             // a bfd.State
	wasUp  atomic.Pointer[time.Time] // when it left Up, or began

	session *bfd.Session
	source  netip.Addr
	timers  model.BFDTimers
	cancel  context.CancelFunc
	running sync.WaitGroup
	refused bool // the port could not be opened, and that has been said
}

// sync makes the session what the peer asks for. It tells of a failure once.
func (p *probe) sync(ctx context.Context, peer model.Peer) error {
	if !peer.BFD.Enabled() || peer.Source != p.source {
		p.stop()
	}
	if p.session != nil && peer.BFD != p.timers {
		p.session.SetTimers(peer.BFD)
	}
	p.source, p.timers = peer.Source, peer.BFD
	if p.session != nil || !peer.BFD.Enabled() {
		return nil
	}

	session, err := p.port.Open(peer.Address.Addr(), peer.Source, peer.BFD)
	said := p.refused
	if p.refused = err != nil; p.refused {
		if said {
			err = nil
		}
		return err
	}
	p.session = session
	p.last.Store(uint32(model.BFDDown))
	p.wasUp.Store(new(time.Now()))
	ctx, p.cancel = context.WithCancel(ctx)
	p.running.Go(func() { session.Run(ctx, p.changed) })
	return nil
}

func (p *probe) changed(change bfd.Change) {
	if model.BFDState(p.last.Swap(uint32(change.State))) == model.BFDUp {
		p.wasUp.Store(new(time.Now()))
	}
	switch {
	case change.Failed:
		p.log.Warn("BFD finds the path to the router broken")
		signal(p.failed)
	case change.State == model.BFDUp:
		p.log.Info("BFD is up")
	}
}

func (p *probe) stop() {
	if p.session != nil {
		p.cancel()
		p.running.Wait()
		p.session = nil
		p.last.Store(uint32(model.BFDAdminDown))
	}
}

func (p *probe) state() model.BFDState { return model.BFDState(p.last.Load()) }

func (p *probe) downFor() time.Duration {
	if p.session == nil || p.state() == model.BFDUp {
		return 0
	}
	return time.Since(*p.wasUp.Load())
}
