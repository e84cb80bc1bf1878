package host

import (
	"errors"
	"fmt"
	"os"

	"golang.org/x/sys/unix"
)

// lock keeps a second process out for as long as the file is open, however this one ends.
func lock(dir string) (*os.File, error) {
	file, err := openLocked(dir)
	switch {
	case errors.Is(err, unix.EWOULDBLOCK):
		return nil, fmt.Errorf("another Fairlead agent is running on this node and holds %s; stop it first", dir)
	case err != nil:
		return nil, fmt.Errorf("cannot use %s: %w; run as root, and in a Pod mount the host's %[1]s there", dir, err)
	}
	return file, nil
}

// openLocked locks the directory itself, so there is no file to delete by mistake.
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
