package handover

import (
	"bytes"
	"context"
	"encoding/binary"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"syscall"
	"time"

	"golang.org/x/sys/unix"
)

const (
	lengthSize = 4
	// maxMessageSize has room for a session with a million routes.
	maxMessageSize = 64 << 20
	sendTimeout    = 10 * time.Second
)

var (
	errGone      = errors.New("the other agent has gone")
	errMalformed = errors.New("a message is malformed")
)

// item is a message, and the descriptor that came with it, if any.
type item struct {
	message
	file *os.File
}

func (i item) discard() {
	if i.file != nil {
		_ = i.file.Close()
	}
}

// conn is a connection between two agents. Each message is its length and its JSON.
// A descriptor travels with the length, so that no read takes two.
type conn struct {
	socket *net.UnixConn
	// items is closed only when the connection is, since that is the sign that the other side has stopped writing.
	items  chan item
	closed chan struct{}
	// invited says that an invitation has been received.
	invited bool
}

// newConn reads the socket until it is closed.
func newConn(socket net.Conn) *conn {
	c := &conn{socket: socket.(*net.UnixConn), items: make(chan item), closed: make(chan struct{})}
	go c.read()
	return c
}

// close may be called again, and on nil.
func (c *conn) close() {
	if c != nil && c.socket.Close() == nil {
		close(c.closed)
	}
}

func (c *conn) read() {
	defer close(c.items)
	for {
		next, err := c.readItem()
		if err != nil {
			next.discard()
			_, _ = io.Copy(io.Discard, c.socket) // after a malformed message, nothing can be understood
			return
		}
		select {
		case c.items <- next:
		case <-c.closed:
			next.discard()
			return
		}
	}
}

func (c *conn) readItem() (next item, err error) {
	length := make([]byte, lengthSize)
	control := make([]byte, unix.CmsgSpace(4))
	n, controlSize, _, _, err := c.socket.ReadMsgUnix(length, control)
	if err != nil {
		return next, err
	}
	next.file = fileIn(control[:controlSize])
	next.message, err = readMessage(io.MultiReader(bytes.NewReader(length[:n]), c.socket))
	return next, err
}

// readMessage reads no byte beyond the message.
func readMessage(stream io.Reader) (m message, err error) {
	var size uint32
	if err := binary.Read(stream, binary.BigEndian, &size); err != nil {
		return m, err
	}
	if size > maxMessageSize {
		return m, errMalformed
	}
	text, err := io.ReadAll(io.LimitReader(stream, int64(size)))
	if err != nil {
		return m, err
	}
	return m, json.Unmarshal(text, &m)
}

func fileIn(control []byte) (file *os.File) {
	messages, _ := unix.ParseSocketControlMessage(control)
	for _, m := range messages {
		fds, _ := unix.ParseUnixRights(&m)
		for _, fd := range fds {
			if file == nil {
				file = os.NewFile(uintptr(fd), "inherited")
			} else {
				_ = unix.Close(fd)
			}
		}
	}
	return file
}

func (c *conn) send(m message) error { return c.write(m, nil) }

// sendWith sends a copy of a descriptor too. It avoids os.File's Fd, which would make the socket block.
func (c *conn) sendWith(m message, descriptor syscall.Conn) error {
	raw, err := descriptor.SyscallConn()
	if err != nil {
		return err
	}
	var writeErr error
	err = raw.Control(func(fd uintptr) { writeErr = c.write(m, unix.UnixRights(int(fd))) })
	return errors.Join(err, writeErr)
}

func (c *conn) write(m message, control []byte) error {
	text, err := json.Marshal(m)
	if err != nil {
		return err
	}
	_ = c.socket.SetWriteDeadline(time.Now().Add(sendTimeout)) // if it is closed, the write says so
	_, _, err = c.socket.WriteMsgUnix(binary.BigEndian.AppendUint32(nil, uint32(len(text))), control, nil)
	if err == nil {
		_, err = c.socket.Write(text)
	}
	if errors.Is(err, syscall.EPIPE) || errors.Is(err, syscall.ECONNRESET) {
		return errGone
	}
	return err
}

func (c *conn) receive(ctx context.Context) (item, error) {
	select {
	case next, open := <-c.items:
		if !open {
			return item{}, errGone
		}
		return next, nil
	case <-ctx.Done():
		return item{}, context.Cause(ctx)
	}
}

// await passes over messages of other kinds, which a later release may send. It fails if the other side gives up.
func (c *conn) await(ctx context.Context, wanted kind) (message, error) {
	for {
		next, err := c.receive(ctx)
		next.discard()
		switch {
		case err != nil || next.Kind == wanted:
			return next.message, err
		case next.Kind == giveUp:
			return next.message, fmt.Errorf("it gave up: %s", next.Reason)
		}
	}
}

// awaitInvitation reports whether one has come, now or earlier. It gives up when the other side does, or goes.
func (c *conn) awaitInvitation(ctx context.Context) bool {
	if !c.invited {
		_, err := c.await(ctx, invite)
		c.invited = err == nil
	}
	return c.invited
}

// request gives take each item of the answer that has a descriptor, and returns the message that ends it.
func (c *conn) request(ctx context.Context, m message, take func(item)) (message, error) {
	if err := c.send(m); err != nil {
		return message{}, err
	}
	for {
		next, err := c.receive(ctx)
		switch {
		case next.file != nil:
			take(next)
		case err != nil, next.Kind == endOfItems, next.Kind == stayInReserve:
			return next.message, err
		}
	}
}

// awaitClose reports whether the other side closed the connection before ctx ended.
func (c *conn) awaitClose(ctx context.Context) bool {
	for {
		next, err := c.receive(ctx)
		next.discard()
		if err != nil {
			return errors.Is(err, errGone)
		}
	}
}

// isClosed is for a time when no message is due.
func (c *conn) isClosed() bool {
	select {
	case next, open := <-c.items:
		next.discard()
		return !open
	default:
		return false
	}
}
