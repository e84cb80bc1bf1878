package client

import (
	"context"
	"net"
	"net/netip"
	"slices"
	"sync"
	"time"
)

// maxServerAddrs bounds the addresses that are remembered, since a name may move for ever.
const maxServerAddrs = 16

// keepAlive is brisk because a watch only listens: nothing else would soon
// notice that its path or its source address has gone.
var keepAlive = net.KeepAliveConfig{Enable: true, Idle: 5 * time.Second, Interval: 2 * time.Second, Count: 3}

// ServerAddrs returns the addresses at which the API server was reached, the newest first. An address is here
// before anything is read from it. The caller must not modify the slice.
func (c *Client) ServerAddrs() []netip.AddrPort {
	c.dialer.mu.Lock()
	defer c.dialer.mu.Unlock()
	return c.dialer.addrs
}

// ServerAddrsChanged signals to one reader that [Client.ServerAddrs] has a new address.
func (c *Client) ServerAddrsChanged() <-chan struct{} { return c.dialer.changed }

// dialer opens the connections to the API server, and remembers where they went.
type dialer struct {
	changed chan struct{}

	mu    sync.Mutex
	addrs []netip.AddrPort // replaced, never modified
}

func newDialer() *dialer { return &dialer{changed: make(chan struct{}, 1)} }

func (d *dialer) dial(ctx context.Context, network, address string) (net.Conn, error) {
	tcp := net.Dialer{Timeout: 10 * time.Second, KeepAliveConfig: keepAlive, Control: setUserTimeout}
	conn, err := tcp.DialContext(ctx, network, address)
	if err != nil {
		return nil, err
	}
	if remote, ok := conn.RemoteAddr().(*net.TCPAddr); ok {
		addr := remote.AddrPort()
		d.remember(netip.AddrPortFrom(addr.Addr().Unmap(), addr.Port()))
	}
	return conn, nil
}

func (d *dialer) remember(addr netip.AddrPort) {
	d.mu.Lock()
	defer d.mu.Unlock()
	if slices.Contains(d.addrs, addr) {
		return
	}
	kept := d.addrs[:min(len(d.addrs), maxServerAddrs-1)]
	d.addrs = append([]netip.AddrPort{addr}, kept...)
	select {
	case d.changed <- struct{}{}:
	default:
	}
}
