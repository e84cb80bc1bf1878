package host

import (
	"errors"
	"io/fs"
	"os"
)

// ColdStartMarker is there from a cold start until the Node has been Ready, so that a restart in between waits too.
const ColdStartMarker Marker = StateDir + "/cold-start"

// Marker is an empty file that says something by being there.
type Marker string

// Exists reports whether the file is there.
func (m Marker) Exists() (bool, error) {
	_, err := os.Stat(string(m))
	if errors.Is(err, fs.ErrNotExist) {
		return false, nil
	}
	return err == nil, err
}

// Set makes the file, or removes it.
func (m Marker) Set(present bool) error {
	if present {
		return os.WriteFile(string(m), nil, 0o600)
	}
	if err := os.Remove(string(m)); !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	return nil
}
