package health

import (
	"context"
	"maps"
	"net"
	"net/http"
	"slices"
	"strconv"
	"sync"
	"time"

	"github.com/fairlead-lb/fairlead/internal/httpserve"
	"github.com/fairlead-lb/fairlead/internal/model"
)

// rebindInterval is how often a port that is taken is tried again.
const rebindInterval = time.Second

// Ports serves the Services' healthCheckNodePorts. Its methods return at once, and are safe for concurrent use.
type Ports struct {
	agent     *Agent
	listeners *httpserve.Listeners
	limiter   *httpserve.ConnLimiter
	wake      chan struct{}

	mu      sync.Mutex
	answers map[uint16]*model.HealthAnswer
	changed map[uint16]bool // the ports to open or close
	unbound map[uint16]error

	// These belong to Run.
	open    map[uint16]*port
	serving sync.WaitGroup
}

// NewPorts returns a Ports, which opens none until it is run. They all fail once the agent's answer has expired.
func NewPorts(agent *Agent, listeners *httpserve.Listeners) *Ports {
	return &Ports{
		agent:     agent,
		listeners: listeners,
		limiter:   httpserve.NewConnLimiter(),
		wake:      make(chan struct{}, 1),
		answers:   map[uint16]*model.HealthAnswer{},
		changed:   map[uint16]bool{},
		unbound:   map[uint16]error{},
		open:      map[uint16]*port{},
	}
}

// Set gives the next probe of a port this answer, or closes the port when it is nil.
func (ps *Ports) Set(number uint16, answer *model.HealthAnswer) {
	ps.mu.Lock()
	defer ps.mu.Unlock()
	wasWanted := ps.answers[number] != nil
	if answer == nil {
		delete(ps.answers, number)
	} else {
		ps.answers[number] = answer
	}
	if wasWanted == (answer != nil) {
		return
	}
	ps.changed[number] = true
	select {
	case ps.wake <- struct{}{}:
	default:
	}
}

// Unbound returns the ports that cannot be opened. They are tried again each second.
func (ps *Ports) Unbound() map[uint16]error {
	ps.mu.Lock()
	defer ps.mu.Unlock()
	return maps.Clone(ps.unbound)
}

// Run opens and closes ports until ctx ends, and then closes all.
func (ps *Ports) Run(ctx context.Context) error {
	defer ps.closeAll()
	for {
		var retry <-chan time.Time
		if len(ps.Unbound()) > 0 {
			retry = time.After(rebindInterval)
		}
		select {
		case <-ctx.Done():
			return nil
		case <-ps.wake:
		case <-retry:
		}
		ps.reconcile()
	}
}

func (ps *Ports) reconcile() {
	ps.mu.Lock()
	numbers := slices.AppendSeq(slices.Collect(maps.Keys(ps.changed)), maps.Keys(ps.unbound))
	ps.changed = map[uint16]bool{}
	ps.mu.Unlock()

	for _, number := range numbers {
		var err error
		switch p, wanted := ps.open[number], ps.answer(number) != nil; {
		case wanted && p == nil:
			err = ps.listen(number)
		case !wanted && p != nil:
			p.close()
			delete(ps.open, number)
		}
		ps.setUnbound(number, err)
	}
}

func (ps *Ports) answer(number uint16) *model.HealthAnswer {
	ps.mu.Lock()
	defer ps.mu.Unlock()
	return ps.answers[number]
}

func (ps *Ports) setUnbound(number uint16, err error) {
	ps.mu.Lock()
	defer ps.mu.Unlock()
	if err == nil {
		delete(ps.unbound, number)
	} else {
		ps.unbound[number] = err
	}
}

func (ps *Ports) listen(number uint16) error {
	// A wildcard covers the load balancer IPs, and addresses that the node gains later.
	listener, err := ps.listeners.Listen(":" + strconv.Itoa(int(number)))
	if err != nil {
		return err
	}
	p := &port{Listener: listener, ports: ps, number: number}
	p.server = httpserve.NewServer(ps.listeners.Handler(p), ps.limiter)
	ps.serving.Go(func() { _ = p.server.Serve(p) }) // it returns only once closed
	ps.open[number] = p
	return nil
}

func (ps *Ports) closeAll() {
	for _, p := range ps.open {
		p.close()
	}
	clear(ps.open)
	ps.serving.Wait()
}

// port is both the listener and the handler of one healthCheckNodePort.
type port struct {
	net.Listener
	server *http.Server
	ports  *Ports
	number uint16
}

func (p *port) close() {
	// The server may not have begun to serve, and the port must be free on return.
	_ = p.Close()
	_ = p.server.Close()
}

// Accept resets the connections to addresses that serve no NodePorts.
func (p *port) Accept() (net.Conn, error) {
	for {
		conn, err := p.Listener.Accept()
		if err != nil {
			return nil, err
		}
		answer := p.ports.answer(p.number)
		if answer != nil && (!answer.Limited || slices.Contains(answer.Addrs, addrOf(conn.LocalAddr()))) {
			return conn, nil
		}
		if tcp, ok := conn.(*net.TCPConn); ok {
			_ = tcp.SetLinger(0)
		}
		_ = conn.Close()
	}
}

type serviceReport struct {
	Service struct {
		Namespace string `json:"namespace"`
		Name      string `json:"name"`
	} `json:"service"`
	LocalEndpoints      int  `json:"localEndpoints"`
	ServiceProxyHealthy bool `json:"serviceProxyHealthy"`
}

// ServeHTTP answers on any path, for the family that the probe came in.
func (p *port) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	answer := p.ports.answer(p.number)
	if answer == nil {
		answer = &model.HealthAnswer{} // the port is about to close
	}
	health := answer.Families[familyOf(r)]
	_, expired := p.ports.agent.read()

	report := serviceReport{
		LocalEndpoints:      health.LocalEndpoints,
		ServiceProxyHealthy: health.ProxyHealthy() && !expired,
	}
	report.Service.Namespace = answer.Service.Namespace
	report.Service.Name = answer.Service.Name
	w.Header().Set("X-Load-Balancing-Endpoint-Weight", strconv.Itoa(report.LocalEndpoints))
	respond(w, health.Passes() && !expired, report)
}
