package ipvs

import (
	"errors"
	"fmt"
	"net"
	"net/netip"
	"slices"
	"time"

	mdnetlink "github.com/mdlayher/netlink"
	moby "github.com/moby/ipvs"
	"github.com/vishvananda/netlink"
	"golang.org/x/sys/unix"

	"github.com/fairlead-lb/fairlead/internal/linux/netlinkio"
	"github.com/fairlead-lb/fairlead/internal/model"
)

// hashed is a flag that the kernel sets on every virtual server for its own use.
const hashed Flags = 0x2

// Netlink is the real [Kernel]. It is not safe for concurrent use.
type Netlink struct {
	handle   *moby.Handle // nil after a call has timed out
	batcher  *netlinkio.Batcher
	family   mdnetlink.HeaderType
	deadline time.Duration
}

// Open connects to IPVS, and fails if the kernel has none.
func Open(deadline time.Duration) (*Netlink, error) { return open("IPVS", deadline) }

func open(family string, deadline time.Duration) (*Netlink, error) {
	// Without IPVS, moby.New succeeds and the first question panics.
	found, err := netlink.GenlFamilyGet(family)
	if err != nil {
		return nil, fmt.Errorf("netlink family %s: %w", family, err)
	}
	handle, err := moby.New("")
	if err != nil {
		return nil, err
	}
	return &Netlink{
		handle:   handle,
		batcher:  netlinkio.NewBatcher(unix.NETLINK_GENERIC, deadline),
		family:   mdnetlink.HeaderType(found.ID),
		deadline: deadline,
	}, nil
}

// Close releases the sockets.
func (n *Netlink) Close() {
	n.batcher.Close()
	if n.handle != nil {
		n.handle.Close()
	}
}

// call ends a request whose answer is lost by closing its socket, since moby/ipvs would wait for ever.
func (n *Netlink) call(request func(*moby.Handle) error) (err error) {
	if n.handle == nil {
		n.handle, err = moby.New("")
		if err != nil {
			return err
		}
	}
	timer := time.AfterFunc(n.deadline, n.handle.Close)
	err = request(n.handle)
	if !timer.Stop() {
		n.handle = nil
		return fmt.Errorf("%w within %s", ErrTimeout, n.deadline)
	}
	return err
}

// SetTimeouts sets the timeouts of the whole network namespace.
func (n *Netlink) SetTimeouts(t model.IPVSTimeouts) error {
	config := &moby.Config{TimeoutTCP: t.TCP, TimeoutTCPFin: t.TCPFin, TimeoutUDP: t.UDP}
	if err := n.call(func(h *moby.Handle) error { return h.SetConfig(config) }); err != nil {
		return fmt.Errorf("set the IPVS timeouts: %w", err)
	}
	return nil
}

// Servers implements [Kernel].
func (n *Netlink) Servers() ([]VirtualServer, error) { return listStable(n.dump) }

func (n *Netlink) dump() ([]VirtualServer, error) {
	services, err := n.list()
	var servers []VirtualServer
	for _, s := range services {
		servers = append(servers, decodeServer(s))
	}
	return servers, err
}

// list returns the virtual servers that have an address.
func (n *Netlink) list() (services []*moby.Service, err error) {
	err = n.call(func(h *moby.Handle) (err error) {
		services, err = h.GetServices()
		return err
	})
	if err != nil {
		return nil, fmt.Errorf("list the virtual servers: %w", err)
	}
	return slices.DeleteFunc(services, func(s *moby.Service) bool { return s.FWMark != 0 }), nil
}

// ReadServer implements [Kernel].
func (n *Netlink) ReadServer(key model.FrontendKey) (VirtualServer, error) {
	var service *moby.Service
	err := n.call(func(h *moby.Handle) (err error) {
		service, err = h.GetService(encodeServer(VirtualServer{Key: key}))
		return err
	})
	if err != nil {
		return VirtualServer{}, fmt.Errorf("read virtual server %s: %w", key, translate(err, ErrNotFound))
	}
	return decodeServer(service), nil
}

// Read implements [Kernel].
func (n *Netlink) Read(key model.FrontendKey) (VirtualServer, []RealServer, error) {
	var service *moby.Service
	var destinations []*moby.Destination
	err := n.call(func(h *moby.Handle) (err error) {
		service, err = h.GetService(encodeServer(VirtualServer{Key: key}))
		if err == nil {
			destinations, err = h.GetDestinations(service)
		}
		return err
	})
	if err != nil {
		return VirtualServer{}, nil, fmt.Errorf("read virtual server %s: %w", key, translate(err, ErrNotFound))
	}
	reals := make([]RealServer, len(destinations))
	for i, d := range destinations {
		reals[i] = RealServer{
			Addr:        addrPort(d.Address, d.Port),
			Weight:      d.Weight,
			Connections: d.ActiveConnections + d.InactiveConnections,
			Altered:     d.ConnectionFlags&moby.ConnFwdMask != moby.ConnFwdMasq || d.UpperThreshold != 0,
		}
	}
	return decodeServer(service), reals, nil
}

// WriteServer implements [Kernel].
func (n *Netlink) WriteServer(op Op, s VirtualServer) error {
	write := [...]func(*moby.Handle, *moby.Service) error{
		Add: (*moby.Handle).NewService, Update: (*moby.Handle).UpdateService, Delete: (*moby.Handle).DelService,
	}[op]
	err := n.call(func(h *moby.Handle) error { return write(h, encodeServer(s)) })
	return serverError(op, s.Key, err)
}

func serverError(op Op, key model.FrontendKey, err error) error {
	if err == nil {
		return nil
	}
	return fmt.Errorf("%s virtual server %s: %w", op, key, translate(err, ErrNoScheduler))
}

// WriteReal implements [Kernel].
func (n *Netlink) WriteReal(op Op, key model.FrontendKey, r RealServer) error {
	write := [...]func(*moby.Handle, *moby.Service, *moby.Destination) error{
		Add:    (*moby.Handle).NewDestination,
		Update: (*moby.Handle).UpdateDestination,
		Delete: (*moby.Handle).DelDestination,
	}[op]
	destination := &moby.Destination{
		Address: r.Addr.Addr().AsSlice(), Port: r.Addr.Port(), Weight: r.Weight, ConnectionFlags: moby.ConnFwdMasq,
	}
	err := n.call(func(h *moby.Handle) error { return write(h, encodeServer(VirtualServer{Key: key}), destination) })
	return realError(RealWrite{Op: op, Key: key, Real: r}, err)
}

func realError(w RealWrite, err error) error {
	if err == nil {
		return nil
	}
	if errors.Is(err, unix.EINVAL) {
		err = ErrBadAddress // such as the broadcast address of a subnet
	}
	return fmt.Errorf("%s real server %s of %s: %w", w.Op, w.Real.Addr, w.Key, translate(err, ErrNotFound))
}

// translate names the kernel's errors. What ENOENT means depends on the request.
func translate(err, enoent error) error {
	switch {
	case errors.Is(err, unix.EEXIST):
		return ErrExists
	case errors.Is(err, unix.ESRCH):
		return ErrNotFound
	case errors.Is(err, unix.ENOENT):
		return enoent
	}
	return err
}

func encodeServer(s VirtualServer) *moby.Service {
	family, netmask := familyAndNetmask(s.Key)
	return &moby.Service{
		AddressFamily: family,
		Netmask:       netmask,
		Address:       s.Key.Addr().AsSlice(),
		Protocol:      uint16(s.Key.Protocol),
		Port:          s.Key.Port(),
		SchedName:     string(s.Scheduler),
		Flags:         uint32(s.Flags),
		Timeout:       uint32(s.Affinity / time.Second),
	}
}

func decodeServer(s *moby.Service) VirtualServer {
	return VirtualServer{
		Key:       model.KeyOf(addrPort(s.Address, s.Port), model.Protocol(s.Protocol)),
		Scheduler: model.Scheduler(s.SchedName),
		Flags:     Flags(s.Flags) &^ hashed,
		Affinity:  time.Duration(s.Timeout) * time.Second,
	}
}

func addrPort(ip net.IP, port uint16) netip.AddrPort {
	addr, _ := netip.AddrFromSlice(ip)
	return netip.AddrPortFrom(addr.Unmap(), port)
}
