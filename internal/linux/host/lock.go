package host

import (
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"syscall"

	"golang.org/x/sys/unix"
)

// lockSocket is an abstract name. It needs no file system, and like IPVS it belongs to the network namespace.
const lockSocket = "@fairlead/lock"

// ErrLocked is what [Lock.Take] wraps while another agent has the lock.
var ErrLocked = errors.New("another Fairlead agent is running on this node")

// lockFile is a descriptor that keeps a second process out for as long as any copy of it is open.
type lockFile interface {
	io.Closer
	syscall.Conn
}

// Lock is the sole right to write Fairlead's state in this kernel. It ends with the process, however that ends.
// The zero value is not held.
type Lock struct {
	files []lockFile
	// socketIsAgents spares a caller that waits from connecting again: nobody accepts, so the queue would fill.
	socketIsAgents bool
}

// Take takes both the directory and the socket, and makes do with one unless an agent has the other. The directory
// may be impossible to make, or not be the one that another agent sees; any user may have bound the socket's name.
// It does nothing if the lock is held already.
func (l *Lock) Take() error {
	const taken = "%w and holds %s; stop it first"
	if len(l.files) > 0 {
		return nil
	}
	file, dirErr := openLocked(StateDir)
	switch {
	case dirErr == nil:
		l.files = append(l.files, file)
	case errors.Is(dirErr, unix.EWOULDBLOCK):
		return fmt.Errorf(taken, ErrLocked, StateDir)
	}
	listener, socketErr := net.ListenUnix("unix", &net.UnixAddr{Name: lockSocket})
	l.socketIsAgents = socketErr != nil && (l.socketIsAgents || mayBeAnAgent(lockSocket))
	switch {
	case socketErr == nil:
		l.files = append(l.files, listener)
	case l.socketIsAgents:
		l.Release()
		return fmt.Errorf(taken, ErrLocked, "the socket "+lockSocket)
	case dirErr != nil:
		return fmt.Errorf("cannot lock %s (%w), nor a socket in its place (%w); "+
			"run as root, and in a Pod mount the host's %[1]s there", StateDir, dirErr, socketErr)
	}
	return nil
}

// Files returns the descriptors, to be copied to the next agent. No third process can come in between.
func (l *Lock) Files() []syscall.Conn {
	var files []syscall.Conn
	for _, file := range l.files {
		files = append(files, file)
	}
	return files
}

// Inherit holds the lock by a copy of one of another agent's Files.
func (l *Lock) Inherit(file *os.File) { l.files = append(l.files, file) }

// Release closes this process's descriptors.
func (l *Lock) Release() {
	for _, file := range l.files {
		_ = file.Close() // nothing was written to it
	}
	l.files = nil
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
