package host

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"

	"golang.org/x/sys/unix"
)

// ColdStartMarker is there from a cold start until the Node has been Ready, so that a restart in between waits too.
const ColdStartMarker Marker = StateDir + "/cold-start"

// WasReadyMarker is there once a speaker-only agent has seen the Node Ready.
// Such an agent leaves nothing in the kernel that would tell a restart from a boot.
const WasReadyMarker Marker = StateDir + "/node-was-ready"

// ProxiedMarker is there from a start as the node's proxy until a cleanup. A speaker-only agent goes by it, since
// it reads no nftables, and kube-proxy removes all else of Fairlead's when it starts in another mode than IPVS.
const ProxiedMarker Marker = StateDir + "/proxied"

// Marker is an empty file that says something by being there.
type Marker string

// Exists reports whether the file is there, or may be missing only because it could not be made.
func (m Marker) Exists() (bool, error) {
	if err := checkWritable(filepath.Dir(string(m)), ""); err != nil {
		return true, nil //nolint:nilerr // the doubt is the answer, and the cause is reported as advice
	}
	_, err := os.Stat(string(m))
	if errors.Is(err, fs.ErrNotExist) {
		return false, nil
	}
	return err == nil, err
}

// Found reports whether the file is certain to be there.
func (m Marker) Found() bool {
	_, err := os.Stat(string(m))
	return err == nil
}

// Set makes the file, or removes it.
func (m Marker) Set(present bool) error {
	if present {
		return os.WriteFile(string(m), nil, 0o600)
	}
	return removeIfThere(string(m))
}

// removeIfThere looks first, since a read-only file system refuses to remove even what is not there.
func removeIfThere(path string) error {
	_, err := os.Lstat(path)
	if errors.Is(err, fs.ErrNotExist) || errors.Is(err, unix.ENOTDIR) {
		return nil
	}
	return os.Remove(path)
}
