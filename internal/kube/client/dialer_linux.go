package client

import (
	"errors"
	"syscall"
	"time"

	"golang.org/x/sys/unix"
)

// setUserTimeout gives unacknowledged data as long as keepAlive gives silence. Linux sends no keepalive while there is
// such data, and would retransmit it for a quarter of an hour.
func setUserTimeout(_, _ string, socket syscall.RawConn) error {
	timeout := keepAlive.Idle + time.Duration(keepAlive.Count)*keepAlive.Interval
	var optionErr error
	err := socket.Control(func(fd uintptr) {
		optionErr = unix.SetsockoptInt(int(fd), unix.IPPROTO_TCP, unix.TCP_USER_TIMEOUT, int(timeout.Milliseconds()))
	})
	return errors.Join(err, optionErr)
}
