package bgp

import (
	"context"
	"fmt"
	"net"
	"net/netip"
	"sync/atomic"
	"time"

	api "github.com/osrg/gobgp/v3/api"
	gobgp "github.com/osrg/gobgp/v3/pkg/server"
	"go.uber.org/zap"

	"github.com/fairlead-lb/fairlead/internal/model"
)

// leavingCommunication is for the router's log.
const leavingCommunication = "the node is shutting down"

// engine is a GoBGP server. Its goroutine cannot be ended, so engines are used again.
type engine struct {
	*gobgp.BgpServer
	logger *logger
}

var idleEngines = make(chan engine, 64)

func takeEngine() engine {
	select {
	case e := <-idleEngines:
		return e
	default:
	}
	l := &logger{}
	e := engine{BgpServer: gobgp.NewBgpServer(gobgp.LoggerOption(l)), logger: l}
	go e.Serve()
	return e
}

// server is an engine with one router's routes. It has a peer only while there is a connection.
type server struct {
	engine
	session model.Session
	sent    map[netip.Prefix]sentRoute
	backlog backlog
	early   atomic.Pointer[earlyWithdrawals] // the relay's, while its session is up
}

// sentRoute is a route that GoBGP has.
type sentRoute struct {
	announcement
	withdrawnEarly bool // so the router may lack it
}

func startServer(ctx context.Context, session model.Session, log *zap.Logger) (*server, error) {
	s := &server{engine: takeEngine(), session: session, sent: map[netip.Prefix]sentRoute{}}
	s.logger.session.Store(log)
	err := s.StartBgp(ctx, &api.StartBgpRequest{Global: &api.Global{
		Asn:        session.LocalASN,
		RouterId:   session.RouterID.String(),
		ListenPort: -1,
		Families:   []uint32{0, 1}, // IPv4 and IPv6 unicast, by their places in GoBGP's list
	}})
	if err != nil {
		s.stop()
		return nil, fmt.Errorf("start the BGP server: %w", err)
	}
	return s, nil
}

// stop must not be called during converse.
func (s *server) stop() {
	s.logger.session.Store(nil)
	s.Stop()
	select {
	case idleEngines <- s.engine:
	default:
	}
}

// converse runs one session over a connection to the router, and returns why it ended. The caller closes the
// connection. GoBGP gets a new peer each time, since an old one would refuse connections for five seconds.
func (s *server) converse(ctx context.Context, conn *connection, onUp func(routerOpen)) error {
	watchCtx, stopWatching := context.WithCancel(context.WithoutCancel(ctx))
	defer stopWatching()
	events, err := s.watchPeer(watchCtx)
	if err != nil {
		return fmt.Errorf("watch the peer: %w", err)
	}
	peer := peerConfig(s.session)
	if err := s.AddPeer(ctx, &api.AddPeerRequest{Peer: peer}); err != nil {
		return fmt.Errorf("add the peer: %w", err)
	}
	// It fails only if there is no such peer.
	defer func() { _ = s.DeletePeer(ctx, &api.DeletePeerRequest{Address: peer.Conf.NeighborAddress}) }()
	if !await(ctx, events.active) {
		return context.Cause(ctx)
	}
	ours, theirs := net.Pipe()
	if err := giveConnection(s.BgpServer, pipeEnd{Conn: theirs, router: conn.router}); err != nil {
		return err
	}

	relay := newRelay(s.session, conn, ours, &s.backlog)
	defer s.backlog.end()
	defer s.early.Store(nil)
	ended := make(chan error)
	go func() { ended <- relay.run(ctx) }()
	var acknowledged <-chan struct{} // nil until our own end is established
	for {
		select {
		case <-events.established:
			acknowledged = relay.acknowledged
		case <-acknowledged:
			open := *relay.open.Load()
			s.backlog.begin(open.families)
			s.early.Store(&relay.early)
			onUp(open)
		case cause := <-ended:
			events.awaitIdle()
			return cause
		}
	}
}

// peerEvents are signalled as GoBGP's peer passes through its states.
type peerEvents struct {
	active      chan struct{} // it waits for a connection
	established chan struct{}
	idle        chan struct{} // it has had one
}

func (s *server) watchPeer(ctx context.Context) (peerEvents, error) {
	events := peerEvents{
		active:      make(chan struct{}, 1),
		established: make(chan struct{}, 1),
		idle:        make(chan struct{}, 1),
	}
	started := false // a new peer is idle too
	request := &api.WatchEventRequest{Peer: &api.WatchEventRequest_Peer{}}
	err := s.WatchEvent(ctx, request, func(event *api.WatchEventResponse) {
		switch event.GetPeer().GetPeer().GetState().GetSessionState() {
		case api.PeerState_ACTIVE:
			started = true
			signal(events.active)
		case api.PeerState_ESTABLISHED:
			signal(events.established)
		case api.PeerState_IDLE:
			if started {
				signal(events.idle)
			}
		}
	})
	return events, err
}

// awaitIdle lets GoBGP find its connection closed. A peer that is deleted with a message unread leaks a goroutine.
func (e peerEvents) awaitIdle() {
	select {
	case <-e.idle:
	case <-time.After(closeTimeout):
	}
}

// peerConfig leaves out the router's AS number, which the relay checks. GoBGP then takes
// it from the OPEN, and sets no TTL, for which it would need a real socket.
func peerConfig(session model.Session) *api.Peer {
	holdSeconds := uint64(session.HoldTime.Seconds())
	peer := &api.Peer{
		Conf:      &api.PeerConf{NeighborAddress: session.Address.Addr().WithZone("").String()},
		Transport: &api.Transport{PassiveMode: true},
		Timers:    &api.Timers{Config: &api.TimersConfig{HoldTime: holdSeconds, KeepaliveInterval: holdSeconds / 3}},
		// Only for its End-of-RIB. What the router is told of graceful restart is in ourOpen.
		GracefulRestart: &api.GracefulRestart{Enabled: true},
	}
	for _, family := range model.Families {
		if session.Families[family] {
			config := &api.AfiSafiConfig{Family: unicast(family), Enabled: true}
			peer.AfiSafis = append(peer.AfiSafis, &api.AfiSafi{Config: config})
		}
	}
	return peer
}

func (s *server) advertise(ctx context.Context, prefix netip.Prefix, a announcement) error {
	old, sent := s.sent[prefix]
	switch {
	case old.withdrawnEarly: // GoBGP would not send a route that it has already
		if err := s.deletePath(ctx, prefix); err != nil {
			return err
		}
	case sent && old.equal(a):
		return nil
	}
	path, err := a.path(prefix, s.session.LocalASN)
	if err == nil {
		s.backlog.add(model.FamilyOf(prefix.Addr()))
		_, err = s.AddPath(ctx, &api.AddPathRequest{Path: path})
	}
	if err != nil {
		return fmt.Errorf("advertise %s: %w", prefix, err)
	}
	s.sent[prefix] = sentRoute{announcement: a}
	s.backlog.awaitRoom()
	return nil
}

func (s *server) withdraw(ctx context.Context, prefix netip.Prefix) error {
	if _, sent := s.sent[prefix]; !sent {
		return nil
	}
	if err := s.deletePath(ctx, prefix); err != nil {
		return err
	}
	s.backlog.awaitRoom()
	return nil
}

func (s *server) deletePath(ctx context.Context, prefix netip.Prefix) error {
	path, err := withdrawalPath(prefix)
	if err == nil {
		s.backlog.add(model.FamilyOf(prefix.Addr()))
		err = s.DeletePath(ctx, &api.DeletePathRequest{Path: path})
	}
	if err != nil {
		return fmt.Errorf("withdraw %s: %w", prefix, err)
	}
	delete(s.sent, prefix)
	return nil
}

// withdrawEarly has a route withdrawn ahead of GoBGP's next UPDATE. A call of withdraw or advertise must follow.
func (s *server) withdrawEarly(prefix netip.Prefix) {
	route, sent := s.sent[prefix]
	early := s.early.Load()
	if !sent || route.withdrawnEarly || early == nil {
		return
	}
	route.withdrawnEarly = true
	s.sent[prefix] = route
	early.add(prefix)
}

// leave queues the withdrawal of every route, and a Cease behind them.
// So when the session is down, they have been sent.
func (s *server) leave(ctx context.Context) error {
	s.backlog.end()
	for prefix := range s.sent {
		if err := s.withdraw(ctx, prefix); err != nil {
			return err
		}
	}
	return s.ShutdownPeer(ctx, &api.ShutdownPeerRequest{Communication: leavingCommunication})
}

// beginGracefulRestart queues a Cease behind the routes, in whose place the relay closes the connection.
// GoBGP gives no other sign that it has written what was queued.
func (s *server) beginGracefulRestart(ctx context.Context) error {
	return s.ResetPeer(ctx, &api.ResetPeerRequest{})
}
