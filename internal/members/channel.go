// Package members has the key that the agents share, and encrypts with it all that they say to each other:
// requests and replies, which it carries over UDP, and the heartbeats of layer 2.
// A source address proves nothing, since masqueraded pods speak from a node's.
//
// A datagram may be lost or repeated, so a request must be harmless to carry out twice. Nothing depends on a clock.
package members

import (
	"crypto/cipher"
	"errors"
	"fmt"
	"net"
	"net/netip"
	"sync"
	"sync/atomic"
)

// backlog is how many requests, and how many replies, may wait: one from each node of a large cluster.
const backlog = 1024

// Member is another node's agent.
type Member struct {
	Name string
	Addr netip.Addr
}

// Request is one that has come from a holder of the key.
type Request struct {
	Payload []byte

	id   ID
	from netip.AddrPort
	key  cipher.AEAD
}

// Reply answers the request with this ID.
type Reply struct {
	ID      ID
	Payload []byte
}

// Channel is this agent's socket. Its methods are safe for concurrent use, and but for Receive do not wait.
type Channel struct {
	node   string
	port   uint16
	keys   *Keyring
	socket *net.UDPConn

	requests chan Request
	replies  chan Reply
	rejected atomic.Uint64

	mu          sync.Mutex
	lastReplies map[netip.Addr]Reply // to each other agent
}

// Listen binds a port of all addresses, in both families. The other agents are at the same port.
func Listen(node string, port uint16, keys *Keyring) (*Channel, error) {
	socket, err := net.ListenUDP("udp", &net.UDPAddr{Port: int(port)})
	if err != nil {
		return nil, fmt.Errorf("open the agents' port: %w", err)
	}
	_ = socket.SetReadBuffer(backlog * maxDatagramSize) // with less, more are sent again
	return &Channel{
		node:     node,
		port:     port,
		keys:     keys,
		socket:   socket,
		requests: make(chan Request, backlog),
		replies:  make(chan Reply, backlog),

		lastReplies: map[netip.Addr]Reply{},
	}, nil
}

// Close ends Receive.
func (c *Channel) Close() { _ = c.socket.Close() }

// Requests yields what the others ask.
func (c *Channel) Requests() <-chan Request { return c.requests }

// Replies yields what they answer.
func (c *Channel) Replies() <-chan Reply { return c.replies }

// Rejected counts the datagrams that no key has opened.
func (c *Channel) Rejected() uint64 { return c.rejected.Load() }

// Request sends one datagram for each key, since the other may not have the newest yet, or no longer the oldest.
func (c *Channel) Request(to Member, id ID, payload []byte) {
	for _, key := range c.keys.ciphers() {
		c.send(seal(key, message{requestKind, id, payload}, to.Name), netip.AddrPortFrom(to.Addr, c.port))
	}
}

// Reply answers a request, under the key that it came with.
func (c *Channel) Reply(to Request, payload []byte) {
	c.mu.Lock()
	if len(c.lastReplies) >= backlog {
		clear(c.lastReplies)
	}
	c.lastReplies[to.from.Addr()] = Reply{ID: to.id, Payload: payload}
	c.mu.Unlock()
	c.send(seal(to.key, message{replyKind, to.id, payload}, ""), to.from)
}

// ReplyAgain answers a request that is a copy of the last from there, and reports whether it was one.
// So an agent that is slow to answer is not made slower by being asked again.
func (c *Channel) ReplyAgain(to Request) bool {
	c.mu.Lock()
	last, found := c.lastReplies[to.from.Addr()]
	c.mu.Unlock()
	if !found || last.ID != to.id {
		return false
	}
	c.Reply(to, last.Payload)
	return true
}

// send takes a failure for a lost datagram. The one who asks notices the silence.
func (c *Channel) send(datagram []byte, to netip.AddrPort) {
	_, _ = c.socket.WriteToUDPAddrPort(datagram, to)
}

// Receive reads the socket until it is closed.
func (c *Channel) Receive() error {
	datagram := make([]byte, maxDatagramSize)
	for {
		size, from, err := c.socket.ReadFromUDPAddrPort(datagram)
		if errors.Is(err, net.ErrClosed) {
			return nil
		}
		if err != nil {
			return fmt.Errorf("read the agents' port: %w", err)
		}
		if !c.deliver(datagram[:size], from) {
			c.rejected.Add(1)
		}
	}
}

func (c *Channel) deliver(datagram []byte, from netip.AddrPort) (opened bool) {
	for _, key := range c.keys.ciphers() {
		m, ok := open(key, datagram, c.node)
		if !ok {
			continue
		}
		switch m.kind {
		case requestKind:
			offer(c.requests, Request{Payload: m.payload, id: m.id, from: from, key: key})
		case replyKind:
			offer(c.replies, Reply{ID: m.id, Payload: m.payload})
		case heartbeatKind: // it counts only on the link that it was sent to
		}
		return true
	}
	return false
}

// offer drops what finds no room, as the network might have.
func offer[T Request | Reply](to chan<- T, item T) {
	select {
	case to <- item:
	default:
	}
}
