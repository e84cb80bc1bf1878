// Package sysctl sets the kernel parameters that the packet path relies on.
package sysctl

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strconv"
	"strings"

	"github.com/fairlead-lb/fairlead/internal/model"
)

// Setting is a parameter under net and the value that it should have.
type Setting struct {
	Name  string
	Value int
	// Also, if set, tells which other values will do and are left alone.
	Also func(current int) bool

	write func(Tree) error // if set, takes the place of writing Value
}

// Accepts reports whether a value will do.
func (s Setting) Accepts(value int) bool { return value == s.Value || s.Also != nil && s.Also(value) }

// Required are the settings without which Services do not work.
func Required() []Setting {
	return []Setting{
		{Name: "net.ipv4.ip_forward", Value: 1},
		// Masquerading needs IPVS to tell conntrack what it chose.
		{Name: "net.ipv4.vs.conntrack", Value: 1},
		// A connection or a sticky client of a backend that has gone moves on at once.
		{Name: "net.ipv4.vs.expire_nodest_conn", Value: 1},
		{Name: "net.ipv4.vs.expire_quiescent_template", Value: 1},
		// A reused source port is scheduled anew, so it never reaches a drained backend.
		{Name: "net.ipv4.vs.conn_reuse_mode", Value: 1},
		// Every node has every VIP, so none may answer ARP for one or ask in its name.
		arpIgnore(),
		{Name: "net.ipv4.conf.all.arp_announce", Value: 2},
	}
}

// Conntrack returns the parameters for a machine with that many cores. They never shrink the table.
func Conntrack(c model.ConntrackSettings, cores int) []Setting {
	var settings []Setting
	add := func(name string, value int, also func(int) bool) {
		if value > 0 {
			settings = append(settings, Setting{Name: "net.netfilter.nf_conntrack_" + name, Value: value, Also: also})
		}
	}
	if c.MaxPerCore > 0 {
		size := max(c.MaxPerCore*cores, c.Min)
		add("max", size, func(v int) bool { return v > size })
		add("buckets", size/4, func(v int) bool { return v > size/4 })
	}
	add("tcp_timeout_established", int(c.TCPEstablished.Seconds()), nil)
	add("tcp_timeout_close_wait", int(c.TCPCloseWait.Seconds()), nil)
	add("udp_timeout", int(c.UDP.Seconds()), nil)
	add("udp_timeout_stream", int(c.UDPStream.Seconds()), nil)
	if c.TCPBeLiberal {
		add("tcp_be_liberal", 1, nil)
	}
	return settings
}

// Tree is a directory that holds the parameters under net.
type Tree string

// Find returns the writable mount that the DaemonSet provides, since a
// container's own /proc/sys is read-only, or else the usual place.
func Find() Tree {
	const mounted = "/host/proc/sys/net"
	if _, err := os.Stat(filepath.Join(mounted, "ipv4")); err == nil {
		return mounted
	}
	return "/proc/sys/net"
}

var swapDotsAndSlashes = strings.NewReplacer(".", "/", "/", ".")

func (t Tree) path(name string) string {
	return filepath.Join(string(t), swapDotsAndSlashes.Replace(strings.TrimPrefix(name, "net.")))
}

// Get reads a parameter.
func (t Tree) Get(name string) (int, error) {
	text, err := os.ReadFile(t.path(name))
	if err != nil {
		return 0, err
	}
	return parseValue(text)
}

func parseValue(text []byte) (int, error) { return strconv.Atoi(strings.TrimSpace(string(text))) }

// Ensure writes each setting whose value will not do.
func (t Tree) Ensure(settings []Setting) error {
	var errs []error
	for _, s := range settings {
		current, err := t.Get(s.Name)
		if err == nil && !s.Accepts(current) {
			err = t.apply(s)
		}
		if err != nil {
			errs = append(errs, fmt.Errorf("set %s=%d: %w", s.Name, s.Value, err))
		}
	}
	return errors.Join(errs...)
}

func (t Tree) apply(s Setting) error {
	if s.write != nil {
		return s.write(t)
	}
	return t.set(s.Name, s.Value)
}

func (t Tree) set(name string, value int) error {
	return os.WriteFile(t.path(name), []byte(strconv.Itoa(value)), 0o600)
}
