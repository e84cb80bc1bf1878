package health

import (
	"net"
	"net/http"
	"net/netip"
	"slices"
	"strconv"
	"sync"
	"sync/atomic"

	"github.com/fairlead-lb/fairlead/internal/httpserve"
	"github.com/fairlead-lb/fairlead/internal/model"
	"github.com/fairlead-lb/fairlead/internal/plan"
)

// Ports serves the Services' healthCheckNodePorts. One goroutine calls its methods.
type Ports struct {
	node    *Agent
	crowd   *httpserve.ConnLimiter
	open    map[uint16]*port
	serving sync.WaitGroup
}

// NewPorts returns a Ports with none open. They all fail while node is unhealthy.
func NewPorts(node *Agent) *Ports {
	return &Ports{node: node, crowd: httpserve.NewConnLimiter(), open: map[uint16]*port{}}
}

// Set makes a port answer with check, or closes it when check is nil. It fails
// only if the port cannot be bound, and can then be called again.
func (ps *Ports) Set(number uint16, check *plan.HealthCheck) error {
	p := ps.open[number]
	switch {
	case p != nil && check != nil:
		p.check.Store(check)
	case p != nil:
		p.close()
		delete(ps.open, number)
	case check != nil:
		// A wildcard covers the load balancer IPs, and addresses that the node gains later.
		listener, err := httpserve.Listen(":" + strconv.Itoa(int(number)))
		if err != nil {
			return err
		}
		p = &port{Listener: listener, node: ps.node}
		p.check.Store(check)
		p.server = httpserve.NewServer(p, ps.crowd)
		ps.serving.Go(func() { _ = p.server.Serve(p) }) // it returns only once closed
		ps.open[number] = p
	}
	return nil
}

// Close closes every port and waits for their servers.
func (ps *Ports) Close() {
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
	node   *Agent
	check  atomic.Pointer[plan.HealthCheck]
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
		if check := p.check.Load(); !check.Limited || slices.Contains(check.Addrs, addrOf(conn.LocalAddr())) {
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
	local, _ := r.Context().Value(http.LocalAddrContextKey).(net.Addr)
	check, family := p.check.Load(), model.FamilyOf(addrOf(local))

	report := serviceReport{LocalEndpoints: check.LocalReady[family], ServiceProxyHealthy: p.node.Obstacle(check, family) == ""}
	report.Service.Namespace, report.Service.Name = check.Service.Name.Namespace, check.Service.Name.Name
	w.Header().Set("X-Load-Balancing-Endpoint-Weight", strconv.Itoa(report.LocalEndpoints))
	respond(w, report.LocalEndpoints > 0 && report.ServiceProxyHealthy, report)
}

// Obstacle says why a health port fails whatever its endpoints. It is empty if nothing makes it.
func (n *Agent) Obstacle(check *plan.HealthCheck, family model.Family) string {
	switch state, alive := n.read(); {
	case !alive:
		return "the agent's loop is stuck"
	case state.Drained:
		return model.NodeDrained.String()
	case !state.Programmed || !check.Applied[family]:
		return model.NotApplied.String()
	}
	return ""
}

func addrOf(addr net.Addr) netip.Addr {
	tcp, _ := addr.(*net.TCPAddr)
	return tcp.AddrPort().Addr().Unmap().WithZone("")
}
