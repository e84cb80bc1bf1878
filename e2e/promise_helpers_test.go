package e2e

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/netip"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"sync/atomic"

	"github.com/fairlead-lb/fairlead/e2e/lab"
)

// neverStuck outlasts every wait of a test, so that no withdrawal can be the watchdog's.
const neverStuck = "--stuck-after=30m"

// restartWith gives one node's agent more flags.
func (t test) restartWith(node *lab.Node, args ...string) {
	t.Helper()
	t.startAgent(node, append(dc.Router.PeerFlags(), args...))
	t.awaitAgents()
}

// announced waits until a Local Service has its routes to this node alone, and its 200 there.
func (t test) announced(lb balanced, node *lab.Node) {
	t.Helper()
	t.routed(lb.vip, node)
	for _, family := range lab.Families {
		t.answers(node.AddrPort(family, lb.healthPort()), "/", http.StatusOK)
	}
}

// withdrawn waits until a Local Service has no route, and says 503 on this node.
func (t test) withdrawn(lb balanced, node *lab.Node) {
	t.Helper()
	t.routed(lb.vip)
	for _, family := range lab.Families {
		t.answers(node.AddrPort(family, lb.healthPort()), "/", http.StatusServiceUnavailable)
	}
}

// withheldFor waits until "fairlead routes" gives the code as the reason that the VIP has no route.
func (t test) withheldFor(node *lab.Node, vip netip.Addr, code string) {
	t.Helper()
	t.Eventually(func() error {
		output, err := node.Fairlead("routes")
		for line := range strings.Lines(output) {
			if mentions(line, vip.String()) && mentions(line, "("+code+")") {
				return err
			}
		}
		return errors.Join(fmt.Errorf("%s is not withheld for %s:\n%s", vip, code, output), err)
	})
}

// routeLog holds the changes to the router's kernel routes. It misses none, however brief.
type routeLog struct {
	mu      sync.Mutex
	changes []lab.RouteChange
}

func (t test) logRoutes() *routeLog {
	t.Helper()
	log := &routeLog{}
	t.Must(dc.Router.WatchRoutes(t.Context(), func(change lab.RouteChange) {
		log.mu.Lock()
		defer log.mu.Unlock()
		log.changes = append(log.changes, change)
	}))
	return log
}

func (l *routeLog) changesTo(vips ...netip.Addr) []lab.RouteChange {
	l.mu.Lock()
	defer l.mu.Unlock()
	return slices.DeleteFunc(slices.Clone(l.changes), func(change lab.RouteChange) bool {
		return !slices.Contains(vips, change.VIP)
	})
}

// sawWithdrawal returns a check that one of the VIPs has lost its route.
func (l *routeLog) sawWithdrawal(vips ...netip.Addr) func() error {
	return func() error {
		if !slices.ContainsFunc(l.changesTo(vips...), func(change lab.RouteChange) bool { return change.Deleted }) {
			return fmt.Errorf("the router has not lost the route to %s", vips[0])
		}
		return nil
	}
}

// healthLog counts a health port's answers.
type healthLog struct {
	ok, unavailable, other atomic.Int32
	stop                   func()
}

// logHealth probes a health port without a pause, until it is stopped or the test ends.
func (t test) logHealth(at netip.AddrPort) *healthLog {
	var probing sync.WaitGroup
	ctx, cancel := context.WithCancel(t.Context())
	log := &healthLog{stop: func() {
		cancel()
		probing.Wait()
	}}
	t.Cleanup(log.stop)
	probing.Go(func() {
		for ctx.Err() == nil {
			response, err := dc.Balancer.Get(at, "/")
			switch {
			case err == nil && response.Status == http.StatusOK:
				log.ok.Add(1)
			case err == nil && response.Status == http.StatusServiceUnavailable:
				log.unavailable.Add(1)
			default:
				log.other.Add(1)
			}
		}
	})
	return log
}

func (l *healthLog) String() string {
	return fmt.Sprintf("%d times 200, %d times 503, %d times neither",
		l.ok.Load(), l.unavailable.Load(), l.other.Load())
}

func (l *healthLog) sawUnavailable() error {
	if l.unavailable.Load() == 0 {
		return fmt.Errorf("the health port has not said 503: %s", l)
	}
	return nil
}

// expectSteady watches a Local Service that one node announces. The function that it returns asserts that the
// routes and the 200 never went. As a control, it then takes the endpoints away and sees both go.
func (t test) expectSteady(lb balanced, node *lab.Node) (assert func()) {
	t.Helper()
	t.announced(lb, node)
	routes := t.logRoutes()
	health := t.logHealth(node.AddrPort(lab.IPv4, lb.healthPort()))
	return func() {
		t.Helper()
		t.announced(lb, node)
		if health.ok.Load() == 0 || health.unavailable.Load() > 0 || health.other.Load() > 0 {
			t.Errorf("the health port said %s", health)
		}
		t.Must(dc.Cluster.SetEndpoints(t.Context(), lb.Service))
		t.Eventually(health.sawUnavailable)
		health.stop()
		t.routed(lb.vip)
		for _, family := range lab.Families {
			vip := lb.vip.Addr(family)
			t.Eventually(routes.sawWithdrawal(vip))
			if changes := routes.changesTo(vip); len(changes) != 1 {
				t.Errorf("the route changed before the control's withdrawal: %v", changes)
			}
		}
	}
}

// blockOn makes the record of a NodePort a pipe with no reader, calls cause, and waits until the agent's
// dataplane hangs in opening it.
func (t test) blockOn(node *lab.Node, nodePort netip.AddrPort, cause func()) (unblock func()) {
	t.Helper()
	record := fmt.Sprintf("/run/fairlead/servers/tcp_%s_%d", nodePort.Addr(), nodePort.Port())
	t.shell(node.Host, "mkfifo "+record)
	cause()
	unblock = sync.OnceFunc(func() {
		t.shell(node.Host, fmt.Sprintf("exec 3<>%s; rm %[1]s; touch %[1]s", record))
	})
	t.Defer(func() error {
		unblock()
		return nil
	})
	t.Eventually(func() error { return opensPipe(running[node].PID()) })
	return unblock
}

func opensPipe(pid int) error {
	threads, err := filepath.Glob(fmt.Sprintf("/proc/%d/task/*/wchan", pid))
	for _, thread := range threads {
		function, _ := os.ReadFile(thread) // a thread may have ended
		if strings.HasPrefix(string(function), "wait_for_partner") || strings.HasPrefix(string(function), "fifo_open") {
			return nil
		}
	}
	return errors.Join(errors.New("no thread of the agent waits to open a pipe"), err)
}
