package httpserve

import (
	"bytes"
	"context"
	"net"
	"os"
	"syscall"

	"golang.org/x/sys/unix"
)

// deferAcceptSeconds is how long the kernel keeps a connection that has sent nothing. Until then it costs
// no descriptor, so a burst of probes whose requests are still on their way is not taken for idle clients.
const deferAcceptSeconds = 3

// Listen binds a TCP address. A wildcard address serves both families.
func Listen(address string) (net.Listener, error) {
	var config net.ListenConfig
	config.SetMultipathTCP(false)
	// Deferred connections wait in the SYN queue. Without cookies, idle clients could fill it and lock out a probe.
	if hasSYNCookies() {
		config.Control = deferAccept
	}
	return config.Listen(context.Background(), "tcp", address)
}

func hasSYNCookies() bool {
	value, err := os.ReadFile("/proc/sys/net/ipv4/tcp_syncookies")
	return err == nil && !bytes.HasPrefix(value, []byte("0"))
}

func deferAccept(_, _ string, socket syscall.RawConn) error {
	return socket.Control(func(fd uintptr) {
		// The port works without it.
		_ = unix.SetsockoptInt(int(fd), unix.IPPROTO_TCP, unix.TCP_DEFER_ACCEPT, deferAcceptSeconds)
	})
}
