package handover

import (
	"cmp"
	"context"
	"errors"
	"io"
	"net"
	"sync"
	"time"
)

// startedAnswer is all that a process says once it has started. Before, it says what it waits for.
const startedAnswer = "started"

// Progress answers a Pod's startup probe. While two agents share a node's ports, an HTTP probe cannot tell them apart.
// The zero value has not started, and it is safe for concurrent use.
type Progress struct {
	mu      sync.Mutex
	started bool
	awaited string
}

// start reports whether that is news. It is never undone, as the kubelet asks no more.
func (p *Progress) start() bool {
	p.mu.Lock()
	defer p.mu.Unlock()
	isNews := !p.started
	p.started = true
	return isNews
}

func (p *Progress) wait(why string) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.awaited = why
}

func (p *Progress) answer() string {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.started {
		return startedAnswer
	}
	return cmp.Or(p.awaited, "the agent is starting")
}

// Serve answers each connection until ctx ends.
func (p *Progress) Serve(ctx context.Context, listener net.Listener) {
	defer context.AfterFunc(ctx, func() { _ = listener.Close() })()
	for ctx.Err() == nil {
		socket, err := listener.Accept()
		if err != nil {
			pause(ctx, time.Second) // such as for want of descriptors
			continue
		}
		_, _ = io.WriteString(socket, p.answer()) // it fits the socket's buffer, and a prober that has gone needs none
		_ = socket.Close()
	}
}

// AwaitStarted asks until the process has started, or says what it still waits for when ctx ends.
func AwaitStarted(ctx context.Context, dial func(context.Context) (net.Conn, error)) error {
	const askInterval = 250 * time.Millisecond
	for {
		err := askStarted(dial)
		if err == nil || ctx.Err() != nil {
			return err
		}
		pause(ctx, askInterval)
	}
}

func askStarted(dial func(context.Context) (net.Conn, error)) error {
	const timeout = 5 * time.Second
	ctx, cancel := context.WithTimeout(context.Background(), timeout)
	defer cancel()
	socket, err := dial(ctx)
	if err != nil {
		return errors.New("no agent of this Pod answers")
	}
	defer func() { _ = socket.Close() }()
	_ = socket.SetDeadline(time.Now().Add(timeout)) // if it is closed, the read says so
	answer, err := io.ReadAll(socket)
	if err != nil || string(answer) == startedAnswer {
		return err
	}
	return errors.New(string(answer))
}
