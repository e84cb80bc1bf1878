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
	listener, err := ListenAbstract(path)
	if err != nil {
		return nil, fmt.Errorf("%w; the agent needs to write to that directory", errors.Join(fileErr, err))
	}
	return listener, nil
}

// ListenAbstract is [Listen] with no file, for a socket that must leave nothing behind.
func ListenAbstract(path string) (net.Listener, error) {
	listener, err := net.Listen("unix", abstractPrefix(path)+rand.Text()[:12])
	if err != nil {
		return nil, err
	}
	return sameUserOnly{listener}, nil
}

// listenOnFile renames a new socket into place, so that a client always finds one of the two.
func listenOnFile(path string) (net.Listener, error) {
	draft := path + ".new"
	if err := os.Remove(draft); err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, err
	}
	listener, err := net.ListenUnix("unix", &net.UnixAddr{Name: draft})
	if err != nil {
		return nil, err
	}
	file, err := os.Stat(draft)
	if err == nil {
		err = os.Chmod(draft, 0o600)
	}
	if err == nil {
		err = os.Rename(draft, path)
	}
	if err != nil {
		return nil, errors.Join(err, listener.Close())
	}
	listener.SetUnlinkOnClose(false)
	return fileListener{Listener: listener, path: path, file: file}, nil
}

// fileListener removes its file when it is closed, unless the next agent's has taken its place.
type fileListener struct {
	net.Listener
	path string
	file fs.FileInfo
}

func (l fileListener) Close() error {
	present, err := os.Stat(l.path)
	if err == nil && os.SameFile(present, l.file) {
		_ = os.Remove(l.path) // the next agent, or cleanup, would do it too
	}
	return l.Listener.Close()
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
