package responder

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"net/netip"
	"os"
	"sync"
	"time"

	"go.uber.org/zap"
	"golang.org/x/sync/errgroup"

	"github.com/fairlead-lb/fairlead/internal/election"
	"github.com/fairlead-lb/fairlead/internal/l2"
	"github.com/fairlead-lb/fairlead/internal/members"
	"github.com/fairlead-lb/fairlead/internal/model"
)

const (
	// lastWordCopies is how often an agent's last heartbeats are sent, since none follows to make up for a loss.
	lastWordCopies = 3
	// maxLoggedVIPs is how many VIPs may move in one step and each get a line.
	maxLoggedVIPs = 32
	// sendPatience is how long sending must have failed to be a problem.
	sendPatience = time.Second
)

// segment joins one link's election to its sockets.
type segment struct {
	link l2.Link
	port *l2.Port
	keys *members.Keyring
	log  *zap.Logger

	wake    chan struct{}
	ended   chan<- struct{} // signalled when the loop has ended
	cancel  context.CancelFunc
	done    chan struct{} // nil until the loop is started
	failure error         // set before done is closed

	// mu is never held across a system call.
	mu           sync.Mutex
	election     *election.Election
	ownIPv6      netip.Addr
	sendErr      error
	failingSince time.Time
}

func newSegment(link l2.Link, port *l2.Port, options Options, ended chan<- struct{}) *segment {
	return &segment{
		link:  link,
		port:  port,
		keys:  &options.Key.Latest,
		log:   options.Log.With(zap.String("link", link.Name)),
		wake:  make(chan struct{}, 1),
		ended: ended,
		election: election.New(election.Self{
			Member:      election.Member{Node: options.Node, MAC: link.MAC},
			Timers:      options.Timers,
			Incarnation: rand.Uint64(),
		}),
	}
}

// set replaces the VIPs. The first call starts the loop, whose first heartbeat must have them all.
func (s *segment) set(served map[netip.Addr]bool, probeAddrs model.PerFamily[netip.Addr]) {
	s.mu.Lock()
	released := s.election.SetVIPs(served)
	s.election.SetProbeAddrs(probeAddrs)
	s.ownIPv6 = probeAddrs[model.IPv6]
	s.mu.Unlock()
	signal(s.wake)
	s.logVIPs(released, "No longer answering for a VIP", "No longer answering for many VIPs")
	if s.done == nil {
		s.start()
	}
}

func (s *segment) start() {
	ctx, cancel := context.WithCancel(context.Background())
	s.cancel = cancel
	s.done = make(chan struct{})
	parts, ctx := errgroup.WithContext(ctx)
	parts.Go(func() error { return s.port.Receive(ctx) })
	parts.Go(func() error { return s.run(ctx) })
	go func() {
		s.failure = parts.Wait()
		close(s.done)
		signal(s.ended)
	}()
}

// stop ends the loop, and leaves the sockets open for a last word.
func (s *segment) stop() {
	s.cancel()
	<-s.done
}

func (s *segment) stopped() bool {
	select {
	case <-s.done:
		return true
	default:
		return false
	}
}

func (s *segment) run(ctx context.Context) error {
	timer := time.NewTimer(0)
	defer timer.Stop()
	for {
		select {
		case <-ctx.Done():
			return nil
		case message := <-s.port.Messages():
			if !s.receive(message) {
				continue
			}
		case datagram := <-s.port.Heartbeats():
			s.hear(datagram)
		case <-s.wake:
		case <-timer.C:
		}
		// One step does for all that waits.
		for range len(s.port.Heartbeats()) {
			s.hear(<-s.port.Heartbeats())
		}
		for range len(s.port.Messages()) {
			s.receive(<-s.port.Messages())
		}
		timer.Reset(time.Until(s.step()))
	}
}

func (s *segment) hear(datagram []byte) {
	payload, ok := s.keys.OpenHeartbeat(datagram)
	if !ok {
		return
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	s.election.Heard(payload, time.Now())
}

// receive answers a message if that is this node's to do. It reports whether a step is due for it.
func (s *segment) receive(message l2.Message) (due bool) {
	s.mu.Lock()
	if message.Sender.IsValid() {
		s.election.Used(message.Sender, message.MAC, time.Now())
		_, contested := s.election.Answer(message.Sender)
		due = contested || s.election.Undecided()
	}
	mac, answers := s.election.Answer(message.Wanted)
	s.mu.Unlock()
	if answers {
		_ = s.port.Answer(message, mac) // the neighbour asks again, and the heartbeats show a lasting failure
	}
	return due
}

// step does what is due, and returns when the next is.
func (s *segment) step() time.Time {
	s.mu.Lock()
	actions := s.election.Step(time.Now())
	ownIPv6 := s.ownIPv6
	s.mu.Unlock()

	// The heartbeats go first, so that an announcement never comes from a node that seems not to own the VIP.
	s.sendHeartbeats(actions.Heartbeats)
	// The election sends these again.
	for _, announcement := range actions.Announcements {
		if isQueueStuck(s.port.Announce(announcement.VIP, announcement.Round)) {
			break
		}
	}
	for _, probe := range actions.Probes {
		for _, addr := range probe.Addrs {
			if addr.Is4() || addr.Is6() && ownIPv6.IsValid() {
				_ = s.port.Probe(probe.MAC, addr, ownIPv6)
			}
		}
	}

	for _, loss := range actions.Lost {
		s.log.Warn("Gave another node up", zap.String("node", loss.Node), zap.String("reason", loss.Reason))
	}
	s.logVIPs(actions.Released, "No longer answering for a VIP", "No longer answering for many VIPs")
	s.logVIPs(actions.Taken, "Answering for a VIP", "Answering for many VIPs")
	return actions.Next
}

func (s *segment) sendHeartbeats(payloads [][]byte) {
	if len(payloads) == 0 {
		return
	}
	var failure error
	for _, payload := range payloads {
		for _, datagram := range s.keys.SealHeartbeat(payload) {
			failure = cmp.Or(s.port.SendHeartbeat(datagram), failure)
		}
		if isQueueStuck(failure) {
			break
		}
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.sendErr == nil {
		s.failingSince = time.Now()
	}
	s.sendErr = failure
}

// isQueueStuck reports whether each further frame would wait as long in vain.
func isQueueStuck(err error) bool { return errors.Is(err, os.ErrDeadlineExceeded) }

func (s *segment) sayRestarting() { s.sayLast(s.election.Restarting) }

func (s *segment) sayLeaving() { s.sayLast(s.election.Leaving) }

func (s *segment) sayLast(word func(time.Time) [][]byte) {
	s.mu.Lock()
	payloads := word(time.Now())
	s.mu.Unlock()
	for range lastWordCopies {
		s.sendHeartbeats(payloads)
	}
}

func (s *segment) logVIPs(vips []netip.Addr, one, many string) {
	level := zap.InfoLevel
	if len(vips) > maxLoggedVIPs {
		level = zap.DebugLevel
		s.log.Info(many, zap.Int("count", len(vips)))
	}
	for _, vip := range vips {
		s.log.Log(level, one, zap.Stringer("vip", vip))
	}
}

func (s *segment) owner(vip netip.Addr) (model.Layer2Owner, bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	owner, carried := s.election.Owner(vip)
	owner.Link = s.link.Name
	return owner, carried
}

func (s *segment) counts() model.Layer2Segment {
	s.mu.Lock()
	defer s.mu.Unlock()
	counts := s.election.Counts()
	counts.Link = s.link.Name
	return counts
}

func (s *segment) problems() []model.Layer2Problem {
	s.mu.Lock()
	defer s.mu.Unlock()
	var problems []model.Layer2Problem
	if s.sendErr != nil && time.Since(s.failingSince) >= sendPatience {
		problems = append(problems, model.Layer2Problem{
			Message: fmt.Sprintf("it cannot send heartbeats on %s: %v; see to that link", s.link.Name, s.sendErr),
		})
	}
	for vip, mac := range s.election.Conflicts() {
		problems = append(problems, model.Layer2Problem{VIP: vip, Message: fmt.Sprintf(
			"the host %s on %s uses the address too; take it off that host or out of the pool, or if that is a node, "+
				"see that it has the same agents' key and that the switch passes EtherType %#x",
			mac, s.link.Name, l2.HeartbeatType)})
	}
	return problems
}
