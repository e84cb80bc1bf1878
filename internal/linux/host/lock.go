package host

import (
	"errors"
	"fmt"
	"io"
	"net"
	"os"

	"golang.org/x/sys/unix"
)

// lockSocket is an abstract name. It needs no file system, and like IPVS it belongs to the network namespace.
const lockSocket = "@fairlead/lock"

// locks keep a second process out for as long as they are open, however this one ends.
type locks []io.Closer

// lock takes both the directory and the socket, and makes do with one unless an agent has the other. The directory
// may be impossible to make, or not be the one that another agent sees; any user may have bound the socket's name.
func lock(dir, socket string) (locks, error) {
	const taken = "another Fairlead agent is running on this node and holds %s; stop it first"
	var held locks
	file, dirErr := openLocked(dir)
	switch {
	case dirErr == nil:
		held = append(held, file)
	case errors.Is(dirErr, unix.EWOULDBLOCK):
		return nil, fmt.Errorf(taken, dir)
	}
	listener, socketErr := net.Listen("unix", socket)
	switch {
	case socketErr == nil:
		held = append(held, listener)
	case mayBeAnAgent(socket):
		held.release()
		return nil, fmt.Errorf(taken, "the socket "+socket)
	case dirErr != nil:
		return nil, fmt.Errorf("cannot lock %s (%w), nor a socket in its place (%w); "+
			"run as root, and in a Pod mount the host's %[1]s there", dir, dirErr, socketErr)
	}
	return held, nil
}

func (l locks) release() {
	for _, held := range l {
		_ = held.Close() // nothing was written to it
	}
}

// openLocked locks the directory itself, so there is no file to delete by mistake, and it may be read-only.
func openLocked(dir string) (*os.File, error) {
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return nil, err
	}
	file, err := os.Open(dir)
	if err != nil {
		return nil, err
	}
	if err := unix.Flock(int(file.Fd()), unix.LOCK_EX|unix.LOCK_NB); err != nil {
		_ = file.Close()
		return nil, err
	}
	return file, nil
}

// mayBeAnAgent reports whether root, or this process's user, listens on the socket.
func mayBeAnAgent(socket string) bool {
	fd, err := unix.Socket(unix.AF_UNIX, unix.SOCK_STREAM|unix.SOCK_NONBLOCK|unix.SOCK_CLOEXEC, 0)
	if err != nil {
		return false
	}
	defer func() { _ = unix.Close(fd) }()
	if err := unix.Connect(fd, &unix.SockaddrUnix{Name: socket}); err != nil {
		return false
	}
	peer, err := unix.GetsockoptUcred(fd, unix.SOL_SOCKET, unix.SO_PEERCRED)
	return err == nil && (peer.Uid == 0 || int(peer.Uid) == os.Geteuid())
}
