package admin

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io/fs"
	"net"
	"os"
	"strings"

	"golang.org/x/sys/unix"
)

// Listen replaces the socket of an earlier agent. The caller holds the node's lock.
//
// Where no file can be made, it listens on an abstract socket, which a [Client] of the same path finds.
// Anybody can bind such a name, so it ends in a random part, and each end checks who the other is.
func Listen(path string) (net.Listener, error) {
	listener, fileErr := listenOnFile(path)
	if fileErr == nil {
		return listener, nil
	}
	listener, err := net.Listen("unix", abstractPrefix(path)+rand.Text()[:12])
	if err != nil {
		return nil, fmt.Errorf("%w; the agent needs to write to that directory", errors.Join(fileErr, err))
	}
	return sameUserOnly{listener}, nil
}

func listenOnFile(path string) (net.Listener, error) {
	if err := os.Remove(path); err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, err
	}
	listener, err := net.Listen("unix", path)
	if err != nil {
		return nil, err
	}
	if err := os.Chmod(path, 0o600); err != nil {
		return nil, errors.Join(err, listener.Close())
	}
	return listener, nil
}

func abstractPrefix(path string) string { return "@" + path + "." }

// sameUserOnly hangs up on other users, as a file's mode would keep them out.
type sameUserOnly struct{ net.Listener }

func (l sameUserOnly) Accept() (net.Conn, error) {
	for {
		conn, err := l.Listener.Accept()
		if err != nil {
			return nil, err
		}
		uid, err := peerUID(conn)
		if err == nil && uid == os.Geteuid() {
			return conn, nil
		}
		_ = conn.Close() // nothing was written to it
	}
}

// dialAbstract returns [fs.ErrPermission] if the agent would hang up, and [fs.ErrNotExist] if there is none.
func dialAbstract(ctx context.Context, path string) (net.Conn, error) {
	sockets, err := os.ReadFile("/proc/net/unix")
	if err != nil {
		return nil, err
	}
	for name := range strings.FieldsSeq(string(sockets)) {
		if !strings.HasPrefix(name, abstractPrefix(path)) {
			continue
		}
		conn, err := new(net.Dialer).DialContext(ctx, "unix", name)
		if err != nil {
			continue
		}
		uid, err := peerUID(conn)
		if err == nil && uid == os.Geteuid() {
			return conn, nil
		}
		_ = conn.Close() // nothing was written to it
		if err == nil && uid == 0 {
			return nil, fs.ErrPermission
		}
	}
	return nil, fs.ErrNotExist
}

// peerUID returns the user at the other end of a Unix socket.
func peerUID(conn net.Conn) (int, error) {
	raw, err := conn.(*net.UnixConn).SyscallConn()
	if err != nil {
		return 0, err
	}
	var (
		peer    *unix.Ucred
		peerErr error
	)
	err = raw.Control(func(fd uintptr) {
		peer, peerErr = unix.GetsockoptUcred(int(fd), unix.SOL_SOCKET, unix.SO_PEERCRED)
	})
	if err := errors.Join(err, peerErr); err != nil {
		return 0, err
	}
	return int(peer.Uid), nil
}
