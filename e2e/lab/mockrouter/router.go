// Package mockrouter is a BGP router that sends whatever a test tells it to, well formed or not.
// It shares no code with the speaker that it judges, and needs no lab.
package mockrouter

import (
	"bufio"
	"bytes"
	"encoding/binary"
	"fmt"
	"io"
	"net"
	"time"
)

// patience bounds each wait. It allows for an emulated CPU on a busy machine.
const patience = 30 * time.Second

// Conn is the router's end of one connection.
type Conn struct {
	net.Conn
	stream *bufio.Reader
}

// NewConn makes a router of one end of a connection.
func NewConn(conn net.Conn) *Conn { return &Conn{Conn: conn, stream: bufio.NewReader(conn)} }

// Accept waits for a speaker to dial.
func Accept(listener *net.TCPListener) (*Conn, error) {
	if err := listener.SetDeadline(time.Now().Add(patience)); err != nil {
		return nil, err
	}
	conn, err := listener.Accept()
	if err != nil {
		return nil, err
	}
	return NewConn(conn), nil
}

// Send writes bytes as they are.
func (c *Conn) Send(messages ...Message) error {
	for _, m := range messages {
		if err := c.SetWriteDeadline(time.Now().Add(patience)); err != nil {
			return err
		}
		if _, err := c.Write(m); err != nil {
			return err
		}
	}
	return nil
}

// Receive returns the next message, or io.EOF if the speaker has closed the connection between two.
func (c *Conn) Receive() (Message, error) {
	// This fails only on a connection that is closed, and what that has buffered is still to be read.
	_ = c.SetReadDeadline(time.Now().Add(patience))
	m := make(Message, headerSize, maxSize)
	if _, err := io.ReadFull(c.stream, m); err != nil {
		return nil, err
	}
	size := int(binary.BigEndian.Uint16(m[len(marker):]))
	if !bytes.HasPrefix(m, marker) || size < headerSize || size > maxSize {
		return nil, fmt.Errorf("the speaker sent the header %x", []byte(m))
	}
	m = m[:size]
	_, err := io.ReadFull(c.stream, m[headerSize:])
	return m, err
}

// Expect returns the next message but for KEEPALIVEs, which must be of that type.
func (c *Conn) Expect(kind Type) (Message, error) {
	for deadline := time.Now().Add(patience); time.Now().Before(deadline); {
		m, err := c.Receive()
		switch {
		case err != nil:
			return nil, err
		case m.Type() == kind:
			return m, nil
		case m.Type() != TypeKeepalive:
			return nil, fmt.Errorf("the speaker sent type %d, not %d: %x", m.Type(), kind, m.Body())
		}
	}
	return nil, fmt.Errorf("the speaker sent no message of type %d", kind)
}

// Establish brings the session up, and returns the speaker's OPEN.
func (c *Conn) Establish(open Open) (Message, error) {
	theirs, err := c.Expect(TypeOpen)
	if err != nil {
		return nil, err
	}
	if err := c.Send(open.Message(), Keepalive()); err != nil {
		return nil, err
	}
	_, err = c.Expect(TypeKeepalive)
	return theirs, err
}

// Heard returns what the next UPDATEs say, as by [Message.Changes], once that is at least count lines.
func (c *Conn) Heard(count int) ([]string, error) {
	var heard []string
	for len(heard) < count {
		m, err := c.Expect(TypeUpdate)
		if err != nil {
			return heard, fmt.Errorf("after %d of %d changes: %w", len(heard), count, err)
		}
		heard = append(heard, m.Changes()...)
	}
	return heard, nil
}

// SendRoutes sends that many different host routes.
func (c *Conn) SendRoutes(asn uint32, count int) error {
	const perUpdate = 500
	for first := 0; first < count; first += perUpdate {
		if err := c.Send(Routes(asn, first, min(perUpdate, count-first))); err != nil {
			return err
		}
	}
	return nil
}
