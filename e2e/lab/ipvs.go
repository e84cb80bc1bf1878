package lab

import (
	"errors"
	"fmt"
	"net/netip"

	"github.com/moby/ipvs"
	"golang.org/x/sys/unix"
)

// ErrNoServer says that a node's IPVS table lacks a virtual server.
var ErrNoServer = errors.New("no such virtual server")

var protocolNumbers = map[Protocol]uint16{TCP: unix.IPPROTO_TCP, UDP: unix.IPPROTO_UDP, SCTP: unix.IPPROTO_SCTP}

// VirtualServer is an entry of a node's IPVS table.
type VirtualServer struct {
	*ipvs.Service
	RealServers []*ipvs.Destination
}

// IPVS reads the node's IPVS table. It can fail if a virtual server goes meanwhile.
func (n *Node) IPVS() ([]VirtualServer, error) {
	handle, err := n.openIPVS()
	if err != nil {
		return nil, err
	}
	defer handle.Close()
	services, err := handle.GetServices()
	if err != nil {
		return nil, err
	}
	table := make([]VirtualServer, len(services))
	for i, service := range services {
		table[i].Service = service
		table[i].RealServers, err = handle.GetDestinations(service)
		if err != nil {
			return nil, err
		}
	}
	return table, nil
}

// VirtualServer reads one entry. Poll this, not the table: each read holds up the agents' writes.
func (n *Node) VirtualServer(protocol Protocol, at netip.AddrPort) (VirtualServer, error) {
	handle, err := n.openIPVS()
	if err != nil {
		return VirtualServer{}, err
	}
	defer handle.Close()
	key := &ipvs.Service{
		AddressFamily: unix.AF_INET,
		Address:       at.Addr().AsSlice(),
		Protocol:      protocolNumbers[protocol],
		Port:          at.Port(),
	}
	if at.Addr().Is6() {
		key.AddressFamily = unix.AF_INET6
	}
	service, err := handle.GetService(key)
	if errors.Is(err, unix.ESRCH) {
		err = ErrNoServer
	}
	if err != nil {
		return VirtualServer{}, fmt.Errorf("%s, %s %s: %w", n.Name, protocol, at, err)
	}
	reals, err := handle.GetDestinations(service)
	return VirtualServer{Service: service, RealServers: reals}, err
}

func (n *Node) openIPVS() (handle *ipvs.Handle, err error) {
	err = n.Do(func() error {
		handle, err = ipvs.New("")
		return err
	})
	return handle, err
}
