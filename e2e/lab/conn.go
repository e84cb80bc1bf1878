package lab

import (
	"bufio"
	"errors"
	"fmt"
	"io"
	"net"
	"net/netip"
	"time"

	"golang.org/x/sys/unix"
)

const lineSize = 512

// The ways in which traffic fails, for errors.Is.
var (
	// ErrRefused is a reset, an abort or an ICMP port unreachable in answer to the first packet.
	ErrRefused = errors.New("refused")
	// ErrTimeout is silence.
	ErrTimeout = errors.New("timed out")
	// ErrCut is an open connection that was reset or closed.
	ErrCut = errors.New("cut")
)

// Reply is a pod's account of a request.
type Reply struct {
	Pod string
	// Source is the client's address as the pod saw it.
	Source netip.AddrPort
	// Port is the pod's port on which the request arrived.
	Port uint16
}

// Conn is a connection to a pod, or a UDP flow with one source port.
type Conn struct {
	conn    net.Conn
	lines   *bufio.Reader
	timeout time.Duration
}

// Ask opens a connection, asks once who answers, and closes it.
func (h *Host) Ask(protocol Protocol, to netip.AddrPort, options ...DialOption) (Reply, error) {
	conn, err := h.Open(protocol, to, options...)
	if err != nil {
		return Reply{}, err
	}
	reply, err := conn.Ask()
	return reply, errors.Join(err, conn.Close())
}

// Open connects to an address that leads to a pod. UDP sends nothing until Ask.
func (h *Host) Open(protocol Protocol, to netip.AddrPort, options ...DialOption) (*Conn, error) {
	conn, err := h.Dial(protocol, to, options...)
	if err != nil {
		return nil, err
	}
	return &Conn{conn: conn, lines: newLineReader(conn), timeout: dialSettingsOf(options).timeout}, nil
}

// Ask asks who is at the other end.
func (c *Conn) Ask() (Reply, error) { return c.Download(0) }

// Download is Ask with size bytes ahead of the reply, over TCP or SCTP. The
// timeout applies to each 32 KiB.
func (c *Conn) Download(size int64) (Reply, error) {
	reply, err := c.exchange(size)
	return reply, classify(err)
}

func (c *Conn) exchange(size int64) (Reply, error) {
	if err := c.extend(); err != nil {
		return Reply{}, err
	}
	if _, err := fmt.Fprintf(c.conn, requestFormat, size); err != nil {
		return Reply{}, err
	}
	for ; size > 0; size -= chunkSize {
		if _, err := io.CopyN(io.Discard, c.lines, min(size, chunkSize)); err != nil {
			return Reply{}, err
		}
		if err := c.extend(); err != nil {
			return Reply{}, err
		}
	}
	line, err := c.lines.ReadString('\n')
	if err != nil {
		return Reply{}, err
	}
	return parseReply(line)
}

func (c *Conn) extend() error { return c.conn.SetDeadline(time.Now().Add(c.timeout)) }

// LocalAddr returns the source address before any translation.
func (c *Conn) LocalAddr() netip.AddrPort {
	return netip.MustParseAddrPort(c.conn.LocalAddr().String())
}

// Close closes the connection in good order.
func (c *Conn) Close() error { return c.conn.Close() }

// Finish closes a TCP connection, and waits until the other side has too.
func (c *Conn) Finish() error {
	stream, ok := c.conn.(*net.TCPConn)
	if !ok {
		return c.Close()
	}
	err := errors.Join(c.extend(), stream.CloseWrite()) // the last exchange's deadline may have passed
	if err == nil {
		_, err = io.Copy(io.Discard, stream)
	}
	return errors.Join(err, c.Close())
}

// Reset closes with a TCP reset or an SCTP abort, which frees the source port at once.
func (c *Conn) Reset() error {
	if stream, ok := c.conn.(*net.TCPConn); ok {
		return errors.Join(stream.SetLinger(0), c.Close())
	}
	return c.Close()
}

func newLineReader(conn net.Conn) *bufio.Reader { return bufio.NewReaderSize(conn, lineSize) }

func parseReply(line string) (Reply, error) {
	var (
		reply  Reply
		source string
	)
	_, err := fmt.Sscanf(line, replyFormat, &reply.Pod, &source, &reply.Port)
	if err == nil {
		reply.Source, err = netip.ParseAddrPort(source)
	}
	if err != nil {
		return Reply{}, fmt.Errorf("%q is no pod's reply: %w", line, err)
	}
	return reply, nil
}

func classify(err error) error {
	netErr, isNetErr := errors.AsType[net.Error](err)
	switch {
	case errors.Is(err, unix.ECONNREFUSED), errors.Is(err, unix.EPERM):
		// The sender's own firewall answers UDP with EPERM.
		return fmt.Errorf("%w: %w", ErrRefused, err)
	case errors.Is(err, unix.ECONNRESET), errors.Is(err, unix.EPIPE), errors.Is(err, io.EOF):
		return fmt.Errorf("%w: %w", ErrCut, err)
	case isNetErr && netErr.Timeout():
		return fmt.Errorf("%w: %w", ErrTimeout, err)
	default:
		return err
	}
}
