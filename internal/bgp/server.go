package bgp

import (
	"context"
	"fmt"
	"net/netip"

	api "github.com/osrg/gobgp/v3/api"
	gobgp "github.com/osrg/gobgp/v3/pkg/server"

	"github.com/fairlead-lb/fairlead/internal/model"
)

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

// server is an engine with one peer. With two, the first router to finish a
// graceful restart would end it for the other.
type server struct {
	engine
	session  model.Session
	sent     map[netip.Addr]announcement
	dialling bool // it has been given its peer
}

func startServer(ctx context.Context, session model.Session, observer *observer) (*server, error) {
	s := &server{engine: takeEngine(), session: session, sent: map[netip.Addr]announcement{}}
	s.logger.observer.Store(observer)
	err := s.StartBgp(ctx, &api.StartBgpRequest{Global: &api.Global{
		Asn:        session.LocalASN,
		RouterId:   session.RouterID.String(),
		ListenPort: -1,
		Families:   []uint32{0, 1}, // IPv4 and IPv6 unicast, by their places in GoBGP's list
	}})
	if err == nil {
		err = s.acceptOnlyOwnRoutes(ctx)
	}
	if err != nil {
		s.stop()
		return nil, fmt.Errorf("start the BGP server: %w", err)
	}
	return s, nil
}

// stop sends a Cease, so the router drops our routes even under graceful restart.
func (s *server) stop() {
	s.logger.observer.Store(nil)
	s.Stop()
	select {
	case idleEngines <- s.engine:
	default:
	}
}

// acceptOnlyOwnRoutes overrides GoBGP's default, which is to accept everything.
// A learned route to one of our VIPs could otherwise beat ours and withdraw it.
func (s *server) acceptOnlyOwnRoutes(ctx context.Context) error {
	policy := &api.Policy{Name: "own-routes", Statements: []*api.Statement{{
		Name:       "own-routes",
		Conditions: &api.Conditions{RouteType: api.Conditions_ROUTE_TYPE_LOCAL},
		Actions:    &api.Actions{RouteAction: api.RouteAction_ACCEPT},
	}}}
	if err := s.AddPolicy(ctx, &api.AddPolicyRequest{Policy: policy}); err != nil {
		return err
	}
	for _, direction := range []api.PolicyDirection{api.PolicyDirection_IMPORT, api.PolicyDirection_EXPORT} {
		err := s.SetPolicyAssignment(ctx, &api.SetPolicyAssignmentRequest{Assignment: &api.PolicyAssignment{
			Name:          "global",
			Direction:     direction,
			Policies:      []*api.Policy{policy},
			DefaultAction: api.RouteAction_REJECT,
		}})
		if err != nil {
			return err
		}
	}
	return nil
}

// connect starts dialling. restarted tells the router that the kernel has gone on forwarding.
func (s *server) connect(ctx context.Context, restarted bool) error {
	if err := s.AddPeer(ctx, &api.AddPeerRequest{Peer: peerConfig(s.session, restarted)}); err != nil {
		return fmt.Errorf("add the peer: %w", err)
	}
	s.dialling = true
	return nil
}

func peerConfig(session model.Session, restarted bool) *api.Peer {
	router := session.Address.Addr()
	holdSeconds := uint64(session.HoldTime.Seconds())
	graceful := session.RestartTime > 0
	peer := &api.Peer{
		Conf: &api.PeerConf{
			// GoBGP cannot sign for an address that has a zone, so the socket is bound to the link instead.
			NeighborAddress: router.WithZone("").String(),
			PeerAsn:         session.ASN,
			AuthPassword:    session.Password.Reveal(),
		},
		Transport:    &api.Transport{RemotePort: uint32(session.Address.Port()), BindInterface: router.Zone()},
		EbgpMultihop: &api.EbgpMultihop{Enabled: session.Multihop > 0, MultihopTtl: uint32(session.Multihop)},
		Timers: &api.Timers{Config: &api.TimersConfig{
			ConnectRetry:           2, // GoBGP would wait two minutes
			IdleHoldTimeAfterReset: 2,
			HoldTime:               holdSeconds,
			KeepaliveInterval:      holdSeconds / 3,
		}},
		GracefulRestart: &api.GracefulRestart{
			Enabled:         graceful,
			RestartTime:     uint32(session.RestartTime.Seconds()),
			LocalRestarting: graceful && restarted,
			DeferralTime:    1, // it would wait six minutes for the router's End-of-RIB, which we have no use for
		},
	}
	if session.Source.IsValid() {
		peer.Transport.LocalAddress = session.Source.String()
	}
	for _, family := range model.Families {
		if session.Families[family] {
			peer.AfiSafis = append(peer.AfiSafis, &api.AfiSafi{
				Config:            &api.AfiSafiConfig{Family: unicast(family), Enabled: true},
				MpGracefulRestart: &api.MpGracefulRestart{Config: &api.MpGracefulRestartConfig{Enabled: graceful}},
			})
		}
	}
	return peer
}

func (s *server) advertise(ctx context.Context, vip netip.Addr, a announcement) error {
	if old, sent := s.sent[vip]; sent && old.equal(a) {
		return nil
	}
	path, err := a.path(vip, s.session.LocalASN)
	if err == nil {
		_, err = s.AddPath(ctx, &api.AddPathRequest{Path: path})
	}
	if err != nil {
		return fmt.Errorf("advertise %s: %w", vip, err)
	}
	s.sent[vip] = a
	return nil
}

func (s *server) withdraw(ctx context.Context, vip netip.Addr) error {
	if _, sent := s.sent[vip]; !sent {
		return nil
	}
	path, err := withdrawalPath(vip)
	if err == nil {
		err = s.DeletePath(ctx, &api.DeletePathRequest{Path: path})
	}
	if err != nil {
		return fmt.Errorf("withdraw %s: %w", vip, err)
	}
	delete(s.sent, vip)
	return nil
}

// leave queues the withdrawal of every route, and a Cease behind them.
// So when the session is down, they have been sent.
func (s *server) leave(ctx context.Context) error {
	for vip := range s.sent {
		if err := s.withdraw(ctx, vip); err != nil {
			return err
		}
	}
	return s.ShutdownPeer(ctx, &api.ShutdownPeerRequest{Communication: "the node is shutting down"})
}
