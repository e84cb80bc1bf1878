package host

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"sync"

	"golang.org/x/sys/unix"

	"github.com/fairlead-lb/fairlead/internal/linux/ipvs"
	"github.com/fairlead-lb/fairlead/internal/model"
)

// Ledger is the record of our virtual servers. Only a later process reads it, so a directory that is full or
// read-only is no reason to serve nothing: what cannot be written then waits for [Ledger.WritePending].
type Ledger struct {
	files ipvs.OwnedServers

	mu      sync.Mutex
	pending map[model.FrontendKey]bool // whether the record should be there
}

func newLedger(stateDir string) *Ledger {
	return &Ledger{
		files:   ipvs.OwnedServers(filepath.Join(stateDir, "servers")),
		pending: map[model.FrontendKey]bool{},
	}
}

// List returns the virtual servers that an earlier process recorded.
func (l *Ledger) List() ([]model.FrontendKey, error) {
	keys, err := l.files.List()
	if errors.Is(err, fs.ErrPermission) {
		return nil, nil
	}
	return keys, err
}

// Record notes that a virtual server is ours.
func (l *Ledger) Record(key model.FrontendKey) error { return l.set(key, true) }

// Erase removes a record, if it is there.
func (l *Ledger) Erase(key model.FrontendKey) error { return l.set(key, false) }

func (l *Ledger) set(key model.FrontendKey, present bool) error {
	l.mu.Lock()
	defer l.mu.Unlock()
	delete(l.pending, key)
	err := l.write(key, present)
	if !isUnwritable(err) {
		return err
	}
	if present || l.files.Has(key) {
		l.pending[key] = present
	}
	return nil
}

func (l *Ledger) write(key model.FrontendKey, present bool) error {
	if present {
		return l.files.Record(key)
	}
	return l.files.Erase(key)
}

// WritePending writes what could not be written before, as far as it can.
func (l *Ledger) WritePending() error {
	l.mu.Lock()
	defer l.mu.Unlock()
	for key, present := range l.pending {
		if err := l.write(key, present); err != nil {
			return err
		}
		delete(l.pending, key)
	}
	return nil
}

func isUnwritable(err error) bool {
	causes := []error{unix.ENOSPC, unix.EDQUOT, unix.EROFS, fs.ErrPermission}
	return slices.ContainsFunc(causes, func(cause error) bool { return errors.Is(err, cause) })
}

// checkWritable says why no file with that content can be made in a directory. It leaves none behind.
func checkWritable(dir, content string) error {
	file, err := os.OpenFile(dir, unix.O_TMPFILE|os.O_WRONLY, 0o600)
	switch {
	case errors.Is(err, unix.EOPNOTSUPP):
		return nil // the file system has no files without a name, and said so after the other checks
	case err != nil:
		return errors.Unwrap(err) // the caller names the path
	}
	_, err = file.WriteString(content)
	return errors.Join(err, file.Close())
}

// checkStateDir writes a byte, since a file system with no room still takes empty files.
func checkStateDir() error { return checkWritable(StateDir, "\n") }

// AdviseOnStateDir says so if the agent cannot keep its files.
func AdviseOnStateDir() []Advice { return stateDirAdvice(checkStateDir()) }

func stateDirAdvice(err error) []Advice {
	if err == nil {
		return nil
	}
	if errno, ok := errors.AsType[unix.Errno](err); ok {
		err = errno // the same words, whichever file it was
	}
	return []Advice{{
		Problem: fmt.Sprintf("%s cannot be written (%v), so the next agent may not know "+
			"which NodePorts, external IPs and BGP sessions were this one's", StateDir, err),
		Remedy: "free some room there, or mount it writable; the agent serves meanwhile",
	}}
}
