package e2e

import (
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/fairlead-lb/fairlead/e2e/lab"
)

const (
	// maxLongLived is about what one emulated CPU can keep busy beside the churn.
	maxLongLived = 200
	// maxTerminating is how many old pods serve on. The next roll ends the oldest, and its clients leave first.
	maxTerminating = 4
)

// longLived is the soak's connections from outside, which are in use all the time, and the Service that rolls.
type longLived struct {
	*soak
	rolling            balanced
	ready, terminating []*lab.Pod // the oldest first

	mu     sync.Mutex // held during a round of requests, and while no request may be made
	held   lab.Held
	opened int
}

// holdLongLived returns them, and a function that asserts that none has broken.
func (s *soak) holdLongLived() (_ *longLived, stop func()) {
	l := &longLived{soak: s, ready: []*lab.Pod{s.Pod(dc.Nodes[0]), s.Pod(dc.Nodes[2])}}
	l.rolling = s.balance(newLoadBalancer(local), s.VIP(), l.ready[0].Ready(), l.ready[1].Ready())
	l.publish()
	l.topUp()
	s.Defer(l.held.Close)

	using := lab.StartStream(s.Context(), func() error {
		time.Sleep(time.Second)
		l.mu.Lock()
		defer l.mu.Unlock()
		if broken := l.held.Broken(); len(broken) > 0 {
			s.Errorf("%d long-lived connections broke, such as: %v", len(broken), broken[0])
		}
		return nil
	})
	return l, func() {
		rounds := using.Stop().Sent
		s.keeps(&l.held)
		s.Logf("%d long-lived connections were opened, and used in %d rounds", l.opened, rounds)
		s.Must(l.held.Close())
		s.remove(l.rolling.Service) // its old pods would drain for ever
	}
}

func (l *longLived) topUp() {
	const atOnce = 20
	l.mu.Lock()
	defer l.mu.Unlock()
	for _, lb := range []balanced{l.rolling, l.stable} {
		count := min(atOnce, maxLongLived-len(l.held.Replies()))
		more, err := dc.Client.Hold(count, lb.front(lab.IPv4), lb.front(lab.IPv6))
		l.Must(err)
		l.held.Add(more)
		l.opened += count
	}
}

// publish waits until the router has the rolling Service's present nodes.
func (l *longLived) publish() {
	var endpoints []lab.Endpoint
	nodes := map[*lab.Node]bool{}
	for _, pod := range l.ready {
		endpoints = append(endpoints, pod.Ready())
		nodes[pod.Node] = true
	}
	for _, pod := range l.terminating {
		endpoints = append(endpoints, pod.Terminating())
	}
	l.Must(dc.Cluster.SetEndpoints(l.Context(), l.rolling.Service, endpoints...))
	l.routed(l.rolling.vip, slices.Collect(maps.Keys(nodes))...)
}

// roll starts a pod on a node, and has the oldest terminate.
func (l *longLived) roll(node *lab.Node) {
	l.ready = append(l.ready, l.Pod(node))
	l.publish()
	l.terminating = append(l.terminating, l.ready[0])
	l.ready = l.ready[1:]
	l.publish()
	if len(l.terminating) > maxTerminating {
		ended := l.terminating[0]
		l.terminating = l.terminating[1:]
		l.mu.Lock()
		err := l.held.Release(func(r lab.Reply) bool { return r.Pod == ended.Name })
		l.mu.Unlock()
		l.Must(err)
		l.publish()
		l.Must(ended.Remove())
	}
	l.topUp()
}

// drain keeps a node drained until the function that it is given returns.
func (l *longLived) drain(node *lab.Node, meanwhile func()) {
	l.setDrained(node, true)
	l.routed(l.stable.vip, slices.DeleteFunc(slices.Clone(dc.Nodes), func(n *lab.Node) bool { return n == node })...)
	l.topUp()
	meanwhile()
	l.setDrained(node, false)
	l.routed(l.stable.vip, dc.Nodes...)
}

// spare makes no request while a node has lost its state, and gives up the connections that this node owns.
// Those that it only hands back must last.
func (l *longLived) spare(node *lab.Node, wipe func()) {
	pods := slices.Concat(l.ready, l.terminating)
	isOwned := func(r lab.Reply) bool {
		masqueradedThere := r.Source.Addr() == node.V4 || r.Source.Addr() == node.V6
		answersThere := func(pod *lab.Pod) bool { return pod.Name == r.Pod && pod.Node == node }
		return masqueradedThere || slices.ContainsFunc(pods, answersThere)
	}
	func() {
		l.mu.Lock()
		defer l.mu.Unlock()
		l.Must(l.held.Release(isOwned))
		wipe()
		l.publish()
	}()
	l.topUp()
}
