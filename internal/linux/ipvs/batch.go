package ipvs

import (
	"encoding/binary"
	"errors"
	"fmt"
	"math"
	"time"

	"github.com/mdlayher/netlink"
	moby "github.com/moby/ipvs"
	"golang.org/x/sys/unix"

	"github.com/fairlead-lb/fairlead/internal/linux/netlinkio"
	"github.com/fairlead-lb/fairlead/internal/model"
)

// moby/ipvs waits for the answer to each request, and keeps its encoding to itself.
// These are the numbers of <linux/ip_vs.h>.
const (
	genlVersion = 1

	cmdNewService = 1
	cmdNewDest    = 5
	cmdSetDest    = 6
	cmdDelDest    = 7

	attrService = 1
	attrDest    = 2
)

// The attributes of a virtual server.
const (
	serviceFamily = iota + 1
	serviceProtocol
	serviceAddr
	servicePort
	_ // the mark
	serviceScheduler
	serviceFlags
	serviceTimeout
	serviceNetmask
)

// The attributes of a real server.
const (
	destAddr = iota + 1
	destPort
	destForwarding
	destWeight
	destUpperThreshold
	destLowerThreshold
)

// requestSize has room for any request, and for any list inside one.
const requestSize = 128

// AddServers implements [Kernel].
func (n *Netlink) AddServers(servers []VirtualServer) []error {
	requests := make([]netlink.Message, len(servers))
	for i, s := range servers {
		service := withSettings(withKey(make([]byte, 0, requestSize), s.Key), s)
		requests[i] = n.request(command(cmdNewService).WithNested(attrService, service))
	}
	results := n.send(requests)
	for i, err := range results {
		results[i] = serverError(Add, servers[i].Key, err)
	}
	return results
}

// WriteReals implements [Kernel].
func (n *Netlink) WriteReals(writes []RealWrite) []error {
	commands := [...]byte{Add: cmdNewDest, Update: cmdSetDest, Delete: cmdDelDest}
	requests := make([]netlink.Message, len(writes))
	for i, w := range writes {
		requests[i] = n.request(command(commands[w.Op]).
			WithNested(attrService, withKey(make([]byte, 0, requestSize), w.Key)).
			WithNested(attrDest, withReal(make([]byte, 0, requestSize), w.Real)))
	}
	results := n.send(requests)
	for i, err := range results {
		results[i] = realError(writes[i], err)
	}
	return results
}

func (n *Netlink) send(requests []netlink.Message) []error {
	results := n.batcher.Send(requests)
	for i, err := range results {
		if errors.Is(err, netlinkio.ErrUnconfirmed) {
			results[i] = fmt.Errorf("%w: %w", ErrTimeout, err)
		}
	}
	return results
}

func (n *Netlink) request(body netlinkio.Attributes) netlink.Message {
	return netlink.Message{Header: netlink.Header{Type: n.family, Flags: netlink.Request}, Data: body}
}

// command returns the header of generic netlink, for attributes to be appended to.
func command(number byte) netlinkio.Attributes {
	return append(make([]byte, 0, requestSize), number, genlVersion, 0, 0)
}

func withKey(a netlinkio.Attributes, key model.FrontendKey) netlinkio.Attributes {
	family, _ := familyAndNetmask(key)
	return a.WithUint16(serviceFamily, family).
		WithUint16(serviceProtocol, uint16(key.Protocol)).
		With(serviceAddr, key.Addr().AsSlice()).
		WithBigEndian16(servicePort, key.Port())
}

func withSettings(a netlinkio.Attributes, s VirtualServer) netlinkio.Attributes {
	_, netmask := familyAndNetmask(s.Key)
	flagsAndMask := binary.NativeEndian.AppendUint32(nil, uint32(s.Flags))
	flagsAndMask = binary.NativeEndian.AppendUint32(flagsAndMask, math.MaxUint32)
	return a.WithString(serviceScheduler, string(s.Scheduler)).
		With(serviceFlags, flagsAndMask).
		WithUint32(serviceTimeout, uint32(s.Affinity/time.Second)).
		WithUint32(serviceNetmask, netmask)
}

func withReal(a netlinkio.Attributes, r RealServer) netlinkio.Attributes {
	return a.With(destAddr, r.Addr.Addr().AsSlice()).
		WithBigEndian16(destPort, r.Addr.Port()).
		WithUint32(destForwarding, moby.ConnFwdMasq).
		WithUint32(destWeight, uint32(r.Weight)).
		WithUint32(destUpperThreshold, 0).
		WithUint32(destLowerThreshold, 0)
}

// familyAndNetmask gives the netmask that keeps each client apart for affinity. IPv6's is a length.
func familyAndNetmask(key model.FrontendKey) (family uint16, netmask uint32) {
	if key.Addr().Is6() {
		return unix.AF_INET6, 128
	}
	return unix.AF_INET, math.MaxUint32
}
