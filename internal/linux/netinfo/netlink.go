package netinfo

import (
	"errors"
	"fmt"
	"time"

	"github.com/vishvananda/netlink"
	"golang.org/x/sys/unix"
)

const (
	socketTimeout   = 10 * time.Second
	maxDumpAttempts = 10
)

// netlinkReader is the real [reader].
type netlinkReader struct {
	handle *netlink.Handle
	// filtering has the kernel filter a dump, so the VIPs' routes cost nothing.
	// In that mode the kernel refuses the library's other requests.
	filtering *netlink.Handle
}

func openNetlink() (*netlinkReader, error) {
	handle, err := openHandle(false)
	if err != nil {
		return nil, err
	}
	filtering, err := openHandle(true)
	if err != nil {
		handle.Close()
		return nil, err
	}
	return &netlinkReader{handle: handle, filtering: filtering}, nil
}

func openHandle(strict bool) (*netlink.Handle, error) {
	handle, err := netlink.NewHandle(unix.NETLINK_ROUTE)
	if err != nil {
		return nil, fmt.Errorf("open a netlink socket: %w", err)
	}
	if err := errors.Join(handle.SetSocketTimeout(socketTimeout), handle.SetStrictCheck(strict)); err != nil {
		handle.Close()
		return nil, fmt.Errorf("set up a netlink socket: %w", err)
	}
	return handle, nil
}

func (r *netlinkReader) close() {
	r.handle.Close()
	r.filtering.Close()
}

// completeDump repeats a dump that a change has interrupted, such as a new pod's link.
func completeDump[T any](dump func() ([]T, error)) (found []T, err error) {
	for range maxDumpAttempts {
		found, err = dump()
		if !errors.Is(err, netlink.ErrDumpInterrupted) {
			break
		}
	}
	return found, err
}
