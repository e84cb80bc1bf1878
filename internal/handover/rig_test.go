package handover

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/netip"
	"os"
	"path/filepath"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"go.uber.org/zap"
	"go.uber.org/zap/zaptest/observer"
	"golang.org/x/sys/unix"

	"github.com/fairlead-lb/fairlead/internal/admin"
	"github.com/fairlead-lb/fairlead/internal/bgp"
	"github.com/fairlead-lb/fairlead/internal/httpserve"
	"github.com/fairlead-lb/fairlead/internal/linux/host"
	"github.com/fairlead-lb/fairlead/internal/model"
)

const (
	patience  = 30 * time.Second
	routerASN = 65000
)

// node is what several processes share: a directory to lock, a socket, a port, and a kernel that counts its writers.
type node struct {
	*testing.T
	dir     string
	address string
	writers atomic.Int32
	// proxyRuns says that another proxy does.
	proxyRuns atomic.Bool
}

func newNode(t *testing.T) *node {
	free, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	defer func() { _ = free.Close() }()
	return &node{T: t, dir: t.TempDir(), address: free.Addr().String()}
}

func (n *node) socket() string { return filepath.Join(n.dir, "s") }

func (n *node) eventually(what string, holds func() bool) {
	n.Helper()
	ctx, cancel := context.WithTimeout(n.Context(), patience)
	defer cancel()
	if !poll(ctx, holds) {
		n.Fatalf("it is not so that %s", what)
	}
}

// answerer returns the name of the process that answers on the port.
func (n *node) answerer() (string, error) {
	client := http.Client{Timeout: patience, Transport: &http.Transport{DisableKeepAlives: true}}
	response, err := client.Get("http://" + n.address)
	if err != nil {
		return "", err
	}
	name, err := io.ReadAll(response.Body)
	return string(name), errors.Join(err, response.Body.Close())
}

// isServedBy waits until a process writes the kernel, has the session, and answers on the port.
func (n *node) isServedBy(p *process) {
	n.Helper()
	n.eventually(p.name+" serves", func() bool {
		name, _ := n.answerer()
		return name == p.name && p.writing.Load() && p.up.Load()
	})
}

// probe asks the port without a pause, and fails the test if a request fails.
func (n *node) probe() (stop func()) {
	ctx, cancel := context.WithCancel(n.Context())
	var probing sync.WaitGroup
	probing.Go(func() {
		for ctx.Err() == nil {
			if _, err := n.answerer(); err != nil {
				n.Error("a probe failed:", err)
				return
			}
			pause(ctx, time.Millisecond)
		}
	})
	return func() {
		cancel()
		probing.Wait()
	}
}

// dirLock is a real flock, so that its descriptor is really shared.
type dirLock struct {
	dir  string
	file *os.File
}

func (l *dirLock) Take() error {
	if l.file != nil {
		return nil
	}
	file, err := os.Open(l.dir)
	if err != nil {
		return err
	}
	if err := unix.Flock(int(file.Fd()), unix.LOCK_EX|unix.LOCK_NB); err != nil {
		return errors.Join(host.ErrLocked, file.Close())
	}
	l.file = file
	return nil
}

func (l *dirLock) Files() []syscall.Conn { return []syscall.Conn{l.file} }
func (l *dirLock) Inherit(file *os.File) { l.file = file }

func (l *dirLock) Release() {
	_ = l.file.Close()
	l.file = nil
}

// flaws are what is wrong with a process's agent.
type flaws struct {
	noView, noRules, failingFrontend, noSession, wrongRouterASN, portTaken, lingers bool
	// noPeer is no flaw by itself: it may have been removed.
	noPeer, invalidPeer bool
	awaitsProxy         bool
	// proxyStartsMeanwhile has another proxy start while the agent makes its first plan.
	proxyStartsMeanwhile bool
}

// process is a Process whose agent is a fake. It is also that agent's speaker.
type process struct {
	*node
	flaws
	name     string
	progress Progress
	logs     *observer.ObservedLogs
	signal   context.CancelFunc
	crash    chan error
	exited   chan error

	writing, up atomic.Bool
	excused     atomic.Bool
	terms       atomic.Int32
	plans       atomic.Int32
	dials       atomic.Int32 // sessions that it opened, rather than was passed
}

func (n *node) start(name string, with flaws) *process {
	core, logs := observer.New(zap.InfoLevel)
	p := &process{node: n, flaws: with, name: name, logs: logs, crash: make(chan error), exited: make(chan error, 1)}
	limits := DefaultLimits
	limits.Linger = 200 * time.Millisecond
	limits.Silence = 200 * time.Millisecond
	limits.Retries = 200 * time.Millisecond
	if with.noSession {
		limits.Sessions = 200 * time.Millisecond
	}
	if with.lingers {
		limits.Linger = 2 * patience
	}
	subject := &Process{
		Pod:      name,
		NewAgent: p.newAgent,
		Lock:     &dirLock{dir: n.dir},
		Socket: Socket{
			Listen: func() (net.Listener, error) { return admin.Listen(n.socket()) },
			Dial:   admin.Client(n.socket()).Dial,
		},
		Limits:   limits,
		Progress: &p.progress,
		Log:      zap.New(core),
	}
	var ctx context.Context
	ctx, p.signal = context.WithCancel(n.Context())
	var running sync.WaitGroup
	running.Go(func() { p.exited <- subject.Run(ctx) })
	n.Cleanup(running.Wait)
	return p
}

func (p *process) newAgent() (*Agent, error) {
	p.terms.Add(1)
	listeners := &httpserve.Listeners{}
	return &Agent{
		CheckAlone: func(context.Context) error { return nil },
		CheckBeside: func(context.Context) ([]uint16, error) {
			if p.portTaken {
				return []uint16{1}, nil
			}
			return []uint16{netip.MustParseAddrPort(p.address).Port()}, nil
		},
		CheckTurn: func(context.Context) error {
			if p.awaitsProxy && p.proxyRuns.Load() {
				return errors.New("kube-proxy is still running")
			}
			return nil
		},
		Run: func(ctx context.Context) error {
			defer p.up.Store(false)
			select {
			case <-ctx.Done():
				return nil
			case err := <-p.crash:
				return err
			}
		},
		Write: p.write,
		Serve: func(ctx context.Context) error {
			listener, err := listeners.Listen(p.address)
			if err != nil {
				return err
			}
			return httpserve.Serve(ctx, listener, http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
				_, _ = fmt.Fprint(w, p.name)
			}))
		},
		Close: func() {},
		CatchUp: func(context.Context) error {
			if p.proxyStartsMeanwhile && p.plans.Add(1) == 1 {
				p.proxyRuns.Store(true)
			}
			if p.noView {
				return errors.New("no API server")
			}
			return nil
		},
		Programmed: func() (rules, all bool) {
			rules = p.writing.Load() && !p.noRules
			return rules, rules && !p.failingFrontend
		},
		CheckPeers: func(context.Context) error {
			if p.invalidPeer {
				return errors.New("its Secret is missing")
			}
			return nil
		},
		Ready:       p.up.Load,
		ExcuseStart: func(until time.Time) { p.excused.Store(time.Now().Before(until)) },
		Sessions:    p,
		Listeners:   listeners,
	}, nil
}

func (p *process) write(ctx context.Context) error {
	if p.writers.Add(1) > 1 {
		p.Errorf("%s writes beside another", p.name)
	}
	p.writing.Store(true)
	<-ctx.Done()
	time.Sleep(2 * pollInterval) // a last batch, which the next writer must wait for
	p.writing.Store(false)
	p.writers.Add(-1)
	return nil
}

func (p *process) Status() []model.SessionStatus {
	if p.noPeer {
		return nil
	}
	status := model.SessionStatus{Up: p.up.Load()}
	status.Address = netip.MustParseAddrPort("192.0.2.1:179")
	status.ASN = routerASN
	if p.wrongRouterASN {
		status.ASN++
	}
	return []model.SessionStatus{status}
}

func (p *process) Loaded() bool  { return true }
func (p *process) Refused() bool { return false }

// Pass sends a socket that stands for the session.
func (p *process) Pass(_ context.Context, send func(bgp.Handover) error) error {
	p.up.Store(false)
	socket, err := net.ListenUDP("udp", &net.UDPAddr{IP: net.IPv4(127, 0, 0, 1)})
	if err != nil {
		return err
	}
	var sessions bgp.Handover
	sessions.BFD.Listeners = []*net.UDPConn{socket}
	defer sessions.Close()
	return send(sessions)
}

func (p *process) Resume(_ context.Context, sessions bgp.Handover) {
	defer sessions.Close()
	if len(sessions.BFD.Listeners) == 0 {
		p.dials.Add(1)
	}
	p.up.Store(!p.noSession)
}

func (p *process) logged(text string) {
	p.Helper()
	p.eventually(p.name+" has logged "+text, func() bool { return p.logs.FilterMessageSnippet(text).Len() > 0 })
}

func (p *process) terminate() {
	p.Helper()
	p.signal()
	if err := <-p.exited; err != nil {
		p.Errorf("%s ended with %v", p.name, err)
	}
}

func (p *process) die() {
	p.crash <- errors.New("a crash")
	<-p.exited
}
