package ipvs

import (
	"errors"
	"fmt"
	"io/fs"
	"net/netip"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"

	"github.com/fairlead-lb/fairlead/internal/model"
)

// OwnedServers is a directory that records which virtual servers on the node's own
// addresses are Fairlead's. Others, such as keepalived, put virtual servers on the
// same addresses, and the flag that marks ours is one that anybody may set.
//
// Each record is an empty file named protocol_address_port, so a record is
// there or not: no crash can leave half of one, and none costs more to write
// because there are many.
type OwnedServers string

// List returns the recorded virtual servers. It passes over files that are not records.
func (d OwnedServers) List() ([]model.FrontendKey, error) {
	entries, err := os.ReadDir(string(d))
	// Record reports a file in the directory's place, and only what needs a record then fails.
	if err != nil && !errors.Is(err, fs.ErrNotExist) && !errors.Is(err, syscall.ENOTDIR) {
		return nil, d.explain(err)
	}
	var keys []model.FrontendKey
	for _, entry := range entries {
		if key, ok := parseRecordName(entry.Name()); ok {
			keys = append(keys, key)
		}
	}
	return keys, nil
}

// Has reports whether there is a record of a virtual server.
func (d OwnedServers) Has(key model.FrontendKey) bool {
	_, err := os.Lstat(filepath.Join(string(d), recordName(key)))
	return err == nil
}

// Record notes that a virtual server is ours.
func (d OwnedServers) Record(key model.FrontendKey) error {
	path := filepath.Join(string(d), recordName(key))
	err := os.WriteFile(path, nil, 0o600)
	if errors.Is(err, fs.ErrNotExist) {
		err = os.MkdirAll(string(d), 0o700)
		if err == nil {
			err = os.WriteFile(path, nil, 0o600)
		}
	}
	return d.explain(err)
}

// Erase removes a record, if it is there.
func (d OwnedServers) Erase(key model.FrontendKey) error {
	if err := os.Remove(filepath.Join(string(d), recordName(key))); !errors.Is(err, fs.ErrNotExist) {
		return d.explain(err)
	}
	return nil
}

func (d OwnedServers) explain(err error) error {
	if err == nil {
		return nil
	}
	return fmt.Errorf("the ledger of virtual servers must be a writable directory at %s: %w", d, err)
}

func recordName(key model.FrontendKey) string {
	return fmt.Sprintf("%s_%s_%d", key.Protocol, key.Addr(), key.Port())
}

func parseRecordName(text string) (model.FrontendKey, bool) {
	_, rest, _ := strings.Cut(text, "_")
	host, number, _ := strings.Cut(rest, "_")
	addr, addrErr := netip.ParseAddr(host)
	port, portErr := strconv.ParseUint(number, 10, 16)
	at := netip.AddrPortFrom(addr.WithZone("").Unmap(), uint16(port))
	for _, protocol := range model.Protocols {
		key := model.KeyOf(at, protocol)
		if addrErr == nil && portErr == nil && recordName(key) == text {
			return key, true
		}
	}
	return model.FrontendKey{}, false
}
