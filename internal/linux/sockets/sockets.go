// Package sockets lists the TCP sockets of the network namespace, whichever process has them.
//
// It reads /proc/net, which needs no privilege and, unlike sock_diag, no kernel module.
package sockets

import (
	"bufio"
	"bytes"
	"encoding/binary"
	"encoding/hex"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"net/netip"
	"os"
	"slices"
	"strconv"
	"strings"
)

// State is a TCP state, by the kernel's number.
type State uint8

// The states that callers tell apart. All others are those of a connection that is closing.
const (
	Established State = 1
	SynSent     State = 2
	SynReceived State = 3
	Listening   State = 10
)

// TCP is one socket. An IPv4 address is never in its mapped form, and no address has a zone.
type TCP struct {
	Local, Remote netip.AddrPort
	State         State
	Inode         uint64 // 0 if no process has it open
}

// IsLive reports whether it is a connection that is open or opening. What a dead process leaves behind is not.
func (s TCP) IsLive() bool {
	return s.State == Established || s.State == SynSent || s.State == SynReceived
}

// ListensAt reports whether it may take connections to that address. One on :: may take both families.
func (s TCP) ListensAt(at netip.AddrPort) bool {
	addr := s.Local.Addr()
	covers := addr == at.Addr() || addr.IsUnspecified() && (addr.Is6() || at.Addr().Is4())
	return s.State == Listening && s.Local.Port() == at.Port() && covers
}

// WithPort returns the sockets that have one of the ports at either end.
func WithPort(ports ...uint16) ([]TCP, error) {
	var found []TCP
	for _, path := range []string{"/proc/net/tcp", "/proc/net/tcp6"} {
		file, err := os.Open(path)
		if errors.Is(err, fs.ErrNotExist) && strings.HasSuffix(path, "6") {
			break // the kernel has no IPv6
		}
		if err != nil {
			return found, err
		}
		more, err := readTable(file, ports)
		found = append(found, more...)
		if err := errors.Join(err, file.Close()); err != nil {
			return found, fmt.Errorf("read %s: %w", path, err)
		}
	}
	return found, nil
}

// readTable parses only the lines that name a port, since a busy node has very many.
func readTable(table io.Reader, ports []uint16) ([]TCP, error) {
	var suffixes [][]byte
	for _, port := range ports {
		suffixes = append(suffixes, fmt.Appendf(nil, ":%04X ", port))
	}
	var found []TCP
	lines := bufio.NewScanner(table)
	for lines.Scan() {
		if !slices.ContainsFunc(suffixes, func(suffix []byte) bool { return bytes.Contains(lines.Bytes(), suffix) }) {
			continue
		}
		socket, err := parseLine(lines.Text())
		if err != nil {
			return found, fmt.Errorf("line %q: %w", lines.Text(), err)
		}
		found = append(found, socket)
	}
	return found, lines.Err()
}

func parseLine(line string) (TCP, error) {
	const localColumn, remoteColumn, stateColumn, inodeColumn = 1, 2, 3, 9
	columns := strings.Fields(line)
	if len(columns) <= inodeColumn {
		return TCP{}, errors.New("too few columns")
	}
	local, localErr := parseAddrPort(columns[localColumn])
	remote, remoteErr := parseAddrPort(columns[remoteColumn])
	state, stateErr := strconv.ParseUint(columns[stateColumn], 16, 8)
	inode, inodeErr := strconv.ParseUint(columns[inodeColumn], 10, 64)
	socket := TCP{Local: local, Remote: remote, State: State(state), Inode: inode}
	return socket, errors.Join(localErr, remoteErr, stateErr, inodeErr)
}

// parseAddrPort reads an address that is printed as 32-bit words of the machine's byte order.
func parseAddrPort(text string) (netip.AddrPort, error) {
	addrText, portText, _ := strings.Cut(text, ":")
	words, addrErr := hex.DecodeString(addrText)
	port, portErr := strconv.ParseUint(portText, 16, 16)
	if addrErr != nil || portErr != nil || len(words) != 4 && len(words) != 16 {
		return netip.AddrPort{}, fmt.Errorf("%s is no address and port", text)
	}
	for word := range slices.Chunk(words, 4) {
		binary.NativeEndian.PutUint32(word, binary.BigEndian.Uint32(word))
	}
	addr, _ := netip.AddrFromSlice(words)
	return netip.AddrPortFrom(addr.Unmap(), uint16(port)), nil
}
