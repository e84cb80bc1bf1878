package httpserve

import (
	"bufio"
	"io"
	"net"
	"net/http"
	"sync/atomic"
	"testing"
	"time"
)

const (
	request = "GET / HTTP/1.1\r\nHost: probe\r\n\r\n"
	// crowd is well past every limit.
	crowd = 1000
	// maxConnsOnOnePort is what clients of one port can hold.
	maxConnsOnOnePort = keepAlivesPerPort + sharedKeepAlives + maxTransientConns
	// testTimeout is below the server's own timeouts, so that those cannot make a test pass.
	testTimeout = 8 * time.Second
)

// ports is servers that share a limiter.
type ports struct {
	t        *testing.T
	limiter  *ConnLimiter
	handler  http.HandlerFunc
	accepted atomic.Int64
	closed   atomic.Int64
	// beforeRead, if set, holds up each connection's first read until it is closed.
	beforeRead chan struct{}
}

func newPorts(t *testing.T) *ports {
	return &ports{t: t, limiter: NewConnLimiter(), handler: func(http.ResponseWriter, *http.Request) {}}
}

func (p *ports) open() (address string) {
	listener, err := Listen("127.0.0.1:0")
	if err != nil {
		p.t.Fatal(err)
	}
	return p.serve(listener)
}

// openWithoutDeferral stands for a port whose silent clients have outstayed the kernel's wait.
func (p *ports) openWithoutDeferral() (address string) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		p.t.Fatal(err)
	}
	return p.serve(listener)
}

func (p *ports) serve(listener net.Listener) (address string) {
	server := NewServer(p.handler, p.limiter)
	track := server.ConnState
	server.ConnState = func(conn net.Conn, state http.ConnState) {
		track(conn, state)
		if state == http.StateNew {
			p.accepted.Add(1)
		}
		if state == http.StateClosed {
			p.closed.Add(1)
		}
	}
	if p.beforeRead != nil {
		listener = slowListener{Listener: listener, beforeRead: p.beforeRead}
	}
	go func() { _ = server.Serve(listener) }()
	p.t.Cleanup(func() { _ = server.Close() })
	return listener.Addr().String()
}

func (p *ports) await(what string, done func() bool) {
	p.t.Helper()
	deadline := time.Now().Add(testTimeout)
	for !done() {
		if time.Now().After(deadline) {
			p.t.Fatalf("%s: %d connections were accepted, and %d closed", what, p.accepted.Load(), p.closed.Load())
		}
		time.Sleep(time.Millisecond)
	}
}

func (p *ports) awaitAccepted(count int) {
	p.t.Helper()
	p.await("not all were accepted", func() bool { return p.accepted.Load() >= int64(count) })
}

func (p *ports) awaitOpenAtMost(count int) {
	p.t.Helper()
	p.await("too many stay open", func() bool { return p.accepted.Load()-p.closed.Load() <= int64(count) })
}

type slowListener struct {
	net.Listener
	beforeRead <-chan struct{}
}

func (l slowListener) Accept() (net.Conn, error) {
	conn, err := l.Listener.Accept()
	if err != nil {
		return nil, err
	}
	tcp, _ := conn.(*net.TCPConn)
	return slowConn{TCPConn: tcp, beforeRead: l.beforeRead}, nil
}

type slowConn struct {
	*net.TCPConn
	beforeRead <-chan struct{}
}

func (c slowConn) Read(data []byte) (int, error) {
	<-c.beforeRead
	return c.TCPConn.Read(data)
}

func (p *ports) dial(address string, count int) []net.Conn {
	p.t.Helper()
	var conns []net.Conn
	for range count {
		conn, err := net.DialTimeout("tcp", address, testTimeout)
		if err != nil {
			p.t.Fatal(err)
		}
		p.t.Cleanup(func() { _ = conn.Close() })
		conns = append(conns, conn)
	}
	return conns
}

func send(conns []net.Conn, text string) {
	for _, conn := range conns {
		_, _ = io.WriteString(conn, text) // a failure shows as a missing answer
	}
}

// expectAnswers reads a 200 from each, and returns those that the server keeps alive.
func (p *ports) expectAnswers(conns []net.Conn) (keptAlive []net.Conn) {
	p.t.Helper()
	deadline := time.Now().Add(testTimeout)
	unanswered := 0
	for _, conn := range conns {
		_ = conn.SetReadDeadline(deadline)
		response, err := http.ReadResponse(bufio.NewReader(conn), nil)
		if err != nil {
			unanswered++
			continue
		}
		_ = response.Body.Close()
		if response.StatusCode != http.StatusOK {
			unanswered++
		}
		if !response.Close {
			keptAlive = append(keptAlive, conn)
		}
	}
	if unanswered > 0 {
		p.t.Fatalf("%d of %d got no 200", unanswered, len(conns))
	}
	return keptAlive
}

func (p *ports) probe(conns []net.Conn) (keptAlive []net.Conn) {
	p.t.Helper()
	send(conns, request)
	return p.expectAnswers(conns)
}

func TestManyPortsProbedAtOnceAllAnswerAndKeepAlive(t *testing.T) {
	p := newPorts(t)
	var conns []net.Conn
	for range crowd {
		conns = append(conns, p.dial(p.openWithoutDeferral(), keepAlivesPerPort)...)
	}
	p.awaitAccepted(len(conns))
	for round := range 2 {
		if kept := p.probe(conns); len(kept) != len(conns) {
			t.Fatalf("in round %d, %d of %d were kept alive", round, len(kept), len(conns))
		}
	}
}

func TestBurstOnOnePortIsAnswered(t *testing.T) {
	p := newPorts(t)
	address := p.open()
	burst := p.dial(address, crowd)
	p.probe(p.dial(address, 1)) // whatever the kernel would hand over is ahead of this one
	p.probe(burst)
}

func TestRequestThatHasArrivedIsAnswered(t *testing.T) {
	p := newPorts(t)
	p.beforeRead = make(chan struct{})
	address := p.open()
	var conns []net.Conn
	for range crowd {
		conn := p.dial(address, 1)
		send(conn, request)
		conns = append(conns, conn...)
	}
	p.awaitAccepted(crowd)
	close(p.beforeRead)
	p.expectAnswers(conns)
}

func TestRequestThatIsBeingAnsweredIsNotCut(t *testing.T) {
	p := newPorts(t)
	var handling atomic.Int64
	finish := make(chan struct{})
	p.handler = func(w http.ResponseWriter, r *http.Request) {
		handling.Add(1)
		select {
		case <-finish:
		case <-r.Context().Done():
			w.WriteHeader(http.StatusServiceUnavailable)
		}
	}
	conns := p.dial(p.open(), crowd)
	send(conns, request)
	p.await("not all reached the handler", func() bool { return handling.Load() == crowd })
	close(finish)
	p.expectAnswers(conns)
}

func TestIdleClientsDoNotLockOutAProbe(t *testing.T) {
	for name, sent := range map[string]string{
		"silent":        "",
		"half a header": "GET / HTTP/1.1\r\nHost: never finished",
		"half a body":   "POST / HTTP/1.1\r\nHost: probe\r\nContent-Length: 100\r\n\r\nnever finished",
		"after a probe": request,
		"after OPTIONS": "OPTIONS * HTTP/1.1\r\nHost: probe\r\n\r\n",
	} {
		t.Run(name, func(t *testing.T) {
			p := newPorts(t)
			address := p.openWithoutDeferral()
			for range crowd {
				send(p.dial(address, 1), sent)
			}
			p.awaitAccepted(crowd)
			p.awaitOpenAtMost(maxConnsOnOnePort)
			p.probe(p.dial(address, 1))
			p.probe(p.dial(p.open(), 1))
		})
	}
}

func TestConnectionThatWasKeptAliveOutlastsACrowd(t *testing.T) {
	p := newPorts(t)
	address := p.openWithoutDeferral()
	var kept []net.Conn
	for range crowd {
		kept = append(kept, p.probe(p.dial(address, 1))...)
	}
	if want := keepAlivesPerPort + sharedKeepAlives; len(kept) != want {
		t.Fatalf("%d were kept alive, want %d", len(kept), want)
	}
	p.dial(address, crowd)
	p.awaitAccepted(2 * crowd)
	p.probe(kept)
}

func TestClosedConnectionsGiveBackTheirPlaces(t *testing.T) {
	p := newPorts(t)
	address := p.openWithoutDeferral()
	for round := range 2 {
		conns := p.dial(address, maxConnsOnOnePort)
		p.awaitAccepted((round + 1) * maxConnsOnOnePort)
		if kept, want := len(p.probe(conns)), keepAlivesPerPort+sharedKeepAlives; kept != want {
			t.Fatalf("in round %d, %d were kept alive, want %d", round, kept, want)
		}
		for _, conn := range conns {
			_ = conn.Close()
		}
		p.awaitOpenAtMost(0)
	}
	p.limiter.mu.Lock()
	defer p.limiter.mu.Unlock()
	if held := len(p.limiter.slotOf) + len(p.limiter.elementOf) + p.limiter.transient.Len(); held > 0 {
		t.Errorf("the limiter still holds %d entries", held)
	}
}
