package bgp

import (
	"context"
	"errors"
	"fmt"
	"net"
	"time"

	"golang.org/x/sys/unix"
)

// acknowledgementPoll is needed since a socket has no event for an empty send queue.
const acknowledgementPoll = 10 * time.Millisecond

var errNotAcknowledged = errors.New("the router has not acknowledged our KEEPALIVE")

// awaitAcknowledgement waits until the router's TCP has acknowledged all that was written.
func awaitAcknowledgement(ctx context.Context, router net.Conn, timeout time.Duration) error {
	tcp, isTCP := router.(*net.TCPConn)
	if !isTCP {
		return nil
	}
	ctx, cancel := context.WithTimeoutCause(ctx, timeout, errNotAcknowledged)
	defer cancel()
	for {
		count, err := unacknowledgedBytes(tcp)
		if err != nil {
			return fmt.Errorf("read the socket's send queue: %w", describeSocketError(err))
		}
		if count == 0 {
			return nil
		}
		if !await(ctx, time.After(acknowledgementPoll)) {
			return context.Cause(ctx)
		}
	}
}

func unacknowledgedBytes(tcp *net.TCPConn) (count int, err error) {
	socket, err := tcp.SyscallConn()
	if err != nil {
		return 0, err
	}
	controlErr := socket.Control(func(fd uintptr) { count, err = unix.IoctlGetInt(int(fd), unix.SIOCOUTQ) })
	return count, errors.Join(controlErr, err)
}
