package httpserve

import (
	"maps"
	"net"
	"net/http"
	"slices"
	"sync"
	"sync/atomic"
)

// Listeners are the TCP listeners of one agent, which it can pass on to the next. The sockets stay open
// throughout, so a client that connects meanwhile waits in the kernel's queue.
// The zero value is ready, and it is safe for concurrent use.
type Listeners struct {
	passed atomic.Bool

	mu       sync.Mutex
	open     map[string]*net.TCPListener // by the address that was asked for
	reserved map[string]*net.TCPListener // bound, and waiting for Listen
}

// Reserve binds an address now, for a later Listen.
func (ls *Listeners) Reserve(address string) error {
	socket, err := Listen(address)
	if err == nil {
		ls.Inherit(map[string]*net.TCPListener{address: socket.(*net.TCPListener)})
	}
	return err
}

// Inherit keeps an earlier agent's sockets for Listen.
func (ls *Listeners) Inherit(sockets map[string]*net.TCPListener) {
	ls.mu.Lock()
	defer ls.mu.Unlock()
	if ls.reserved == nil {
		ls.reserved = map[string]*net.TCPListener{}
	}
	maps.Copy(ls.reserved, sockets)
}

// CloseUnclaimed closes the sockets that Listen has not been asked for.
func (ls *Listeners) CloseUnclaimed() {
	ls.mu.Lock()
	defer ls.mu.Unlock()
	for _, socket := range ls.reserved {
		_ = socket.Close()
	}
	ls.reserved = nil
}

// Listen is the package's Listen, but takes a socket that is reserved or inherited if there is one.
func (ls *Listeners) Listen(address string) (net.Listener, error) {
	ls.mu.Lock()
	defer ls.mu.Unlock()
	l := &listener{owner: ls, address: address, closed: make(chan struct{})}
	if ls.passed.Load() {
		return l, nil // the port is the next agent's business
	}
	l.socket = ls.reserved[address]
	delete(ls.reserved, address)
	if l.socket == nil {
		ls.closeReservedAt(portOf(address))
		socket, err := Listen(address)
		if err != nil {
			return nil, err
		}
		l.socket = socket.(*net.TCPListener)
	}
	if ls.open == nil {
		ls.open = map[string]*net.TCPListener{}
	}
	ls.open[address] = l.socket
	return l, nil
}

// closeReservedAt frees a port that the earlier agent had at another address.
func (ls *Listeners) closeReservedAt(port string) {
	for address, socket := range ls.reserved {
		if portOf(address) == port {
			_ = socket.Close()
			delete(ls.reserved, address)
		}
	}
}

func portOf(address string) string {
	_, port, _ := net.SplitHostPort(address)
	return port
}

// Ports returns those that are open.
func (ls *Listeners) Ports() []uint16 {
	ls.mu.Lock()
	defer ls.mu.Unlock()
	var ports []uint16
	for _, socket := range ls.open {
		ports = append(ports, socket.Addr().(*net.TCPAddr).AddrPort().Port())
	}
	slices.Sort(ports)
	return ports
}

// Pass gives the sockets to send. If that succeeds, no more connections are accepted here.
// Their servers go on, and answer those that they have.
func (ls *Listeners) Pass(send func(map[string]*net.TCPListener) error) error {
	ls.mu.Lock()
	defer ls.mu.Unlock()
	if err := send(ls.open); err != nil {
		return err
	}
	ls.passed.Store(true)
	for _, socket := range ls.open {
		_ = socket.Close()
	}
	ls.open = nil
	return nil
}

// Handler wraps a handler, so that once the sockets are passed on, a client that keeps its connection makes a new one.
func (ls *Listeners) Handler(handler http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if ls.passed.Load() {
			w.Header().Set("Connection", "close")
		}
		handler.ServeHTTP(w, r)
	})
}

// listener hides from its server that the socket has been passed on.
type listener struct {
	owner   *Listeners
	address string
	socket  *net.TCPListener // nil if it was asked for after that
	closed  chan struct{}
	closing sync.Once
}

func (l *listener) Accept() (net.Conn, error) {
	if l.socket != nil {
		conn, err := l.socket.Accept()
		if err == nil || !l.owner.passed.Load() {
			return conn, err
		}
	}
	<-l.closed
	return nil, net.ErrClosed
}

func (l *listener) Close() (err error) {
	l.closing.Do(func() {
		close(l.closed)
		l.owner.mu.Lock()
		defer l.owner.mu.Unlock()
		if !l.owner.passed.Load() {
			delete(l.owner.open, l.address)
			err = l.socket.Close()
		}
	})
	return err
}

func (l *listener) Addr() net.Addr {
	if l.socket == nil {
		return &net.TCPAddr{}
	}
	return l.socket.Addr()
}
