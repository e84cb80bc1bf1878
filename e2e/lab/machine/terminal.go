package machine

import (
	"errors"
	"os/signal"

	"golang.org/x/sys/unix"
)

// OwnsTerminal reports whether standard input is the terminal that controls this process.
func OwnsTerminal() bool {
	_, err := unix.IoctlGetUint32(unix.Stdin, unix.TIOCGPGRP)
	return err == nil
}

// awaitHangup returns once the terminal has been closed. SIGHUP may not say so: it goes to the session's leader, and
// if that is make, as under "ssh -t", make only waits for its child.
func awaitHangup() {
	hangup := []unix.PollFd{{Fd: int32(unix.Stdin)}}
	for {
		if _, err := unix.Poll(hangup, -1); !errors.Is(err, unix.EINTR) {
			return
		}
	}
}

// saveTerminal returns a function that puts back the terminal's modes and its foreground process group. A shell in
// the machine changes both, and from its PID namespace cannot name the group that it took the terminal from.
func saveTerminal() (restore func()) {
	modes, modesErr := unix.IoctlGetTermios(unix.Stdin, unix.TCGETS)
	group, groupErr := unix.IoctlGetUint32(unix.Stdin, unix.TIOCGPGRP)
	if modesErr != nil || groupErr != nil {
		return func() {}
	}
	return func() {
		// A process in the background is stopped for trying.
		signal.Ignore(unix.SIGTTOU)
		// These fail if the terminal or the group has gone, and then nobody needs them.
		if unix.IoctlSetPointerInt(unix.Stdin, unix.TIOCSPGRP, int(group)) == nil {
			_ = unix.IoctlSetTermios(unix.Stdin, unix.TCSETS, modes)
		}
	}
}
