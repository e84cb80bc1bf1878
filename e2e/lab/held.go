package lab

import (
	"errors"
	"fmt"
	"net"
	"net/netip"
	"slices"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"
	"golang.org/x/sys/unix"
)

const (
	// heldTimeout outlasts several retransmissions, so that a connection counts as broken only if it is.
	heldTimeout = 30 * time.Second
	// parallelDials stays within a pod's listen queue.
	parallelDials = 32
)

// Held is many long-lived TCP connections from one host. Its methods are not for concurrent use.
type Held struct {
	conns []*heldConn
}

type heldConn struct {
	*Conn
	first Reply
	took  time.Duration // by the last request
	err   error         // why it broke
}

// Hold opens count connections, to each of the addresses in turn, and has each answered once.
func (h *Host) Hold(count int, to ...netip.AddrPort) (*Held, error) {
	return h.HoldWithin(heldTimeout, count, to...)
}

// HoldWithin is Hold with another limit on the time that an answer may take.
func (h *Host) HoldWithin(timeout time.Duration, count int, to ...netip.AddrPort) (*Held, error) {
	held := &Held{conns: make([]*heldConn, count)}
	var dialling errgroup.Group
	dialling.SetLimit(parallelDials)
	for i := range count {
		dialling.Go(func() error {
			// A port of its own: IPVS would confuse two connections from one port to one pod.
			conn, err := h.Open(TCP, to[i%len(to)], FromPort(0), Within(timeout))
			if err != nil {
				return err
			}
			held.conns[i] = &heldConn{Conn: conn}
			held.conns[i].first, err = conn.Ask()
			return err
		})
	}
	if err := dialling.Wait(); err != nil {
		return nil, errors.Join(err, held.Close())
	}
	return held, nil
}

// Broken makes a request on every connection at once, and returns why each has broken that has, now or earlier.
// One that is answered by another pod, or seen from another address, has too.
func (h *Held) Broken() []error {
	var asking sync.WaitGroup
	for _, conn := range h.conns {
		conn.took = 0
		if conn.err == nil {
			asking.Go(conn.ask)
		}
	}
	asking.Wait()

	var broken []error
	for _, conn := range h.conns {
		if conn.err != nil {
			broken = append(broken, conn.err)
		}
	}
	return broken
}

func (c *heldConn) ask() {
	begun := time.Now()
	reply, err := c.Ask()
	c.took = time.Since(begun)
	c.err = err
	if err == nil && reply != c.first {
		c.err = fmt.Errorf("the connection from %s went from %+v to %+v", c.LocalAddr(), c.first, reply)
	}
}

// Slowest returns the longest that a request of the last call to Broken took, to be answered or to fail.
func (h *Held) Slowest() time.Duration {
	var slowest time.Duration
	for _, conn := range h.conns {
		slowest = max(slowest, conn.took)
	}
	return slowest
}

// Replies returns each connection's first answer.
func (h *Held) Replies() []Reply {
	var replies []Reply
	for _, conn := range h.conns {
		replies = append(replies, conn.first)
	}
	return replies
}

// Retransmissions counts the segments that the host has had to send again on each connection.
func (h *Held) Retransmissions() ([]int, error) {
	var counts []int
	for _, conn := range h.conns {
		raw, err := conn.conn.(*net.TCPConn).SyscallConn()
		if err != nil {
			return nil, err
		}
		var info *unix.TCPInfo
		controlErr := raw.Control(func(fd uintptr) {
			info, err = unix.GetsockoptTCPInfo(int(fd), unix.IPPROTO_TCP, unix.TCP_INFO)
		})
		if err := errors.Join(controlErr, err); err != nil {
			return nil, err
		}
		counts = append(counts, int(info.Total_retrans))
	}
	return counts, nil
}

// Add takes over the connections of another.
func (h *Held) Add(other *Held) {
	h.conns = append(h.conns, other.conns...)
	other.conns = nil
}

// Release closes the connections whose first answer is picked, and forgets them.
func (h *Held) Release(pick func(Reply) bool) error {
	var errs []error
	h.conns = slices.DeleteFunc(h.conns, func(conn *heldConn) bool {
		picked := pick(conn.first)
		if picked {
			errs = append(errs, conn.Close())
		}
		return picked
	})
	return errors.Join(errs...)
}

// Close closes the connections in good order.
func (h *Held) Close() error { return h.end((*Conn).Close) }

// Reset closes them with a reset, which frees their ports at once.
func (h *Held) Reset() error { return h.end((*Conn).Reset) }

func (h *Held) end(how func(*Conn) error) error {
	var errs []error
	for _, conn := range h.conns {
		if conn != nil {
			errs = append(errs, how(conn.Conn))
		}
	}
	h.conns = nil
	return errors.Join(errs...)
}
