package lab

import (
	"encoding/binary"
	"errors"
	"net"
	"net/netip"
	"slices"
	"sync"
	"time"

	"github.com/mdlayher/packet"
	"github.com/vishvananda/netlink"
	"golang.org/x/net/ipv6"
	"golang.org/x/sys/unix"
)

// FrameKind is what an ARP or NDP frame does.
type FrameKind uint8

// The kinds.
const (
	Question     FrameKind = iota
	Answer                 // to this host's question
	Announcement           // to all, unasked
)

// Frame is an ARP or NDP frame that a host has received.
type Frame struct {
	At   time.Time
	Kind FrameKind
	Addr netip.Addr
	// MAC is where an answer or an announcement says that Addr is.
	MAC string
}

// Capture records the frames that reach one link. It reads them by its own code, so that it can judge the agent's.
type Capture struct {
	host    *Host
	link    *net.Interface
	sockets []*packet.Conn

	mu     sync.Mutex
	frames []Frame
}

// Capture starts one on a link of the host.
func (h *Host) Capture(link string) (*Capture, error) {
	c := &Capture{host: h}
	err := h.Do(func() (err error) {
		c.link, err = net.InterfaceByName(link)
		if err != nil {
			return err
		}
		return errors.Join(c.listen(unix.ETH_P_ARP, readARP), c.listen(unix.ETH_P_IPV6, readNDP))
	})
	return c, err
}

func (c *Capture) listen(etherType int, read func([]byte) (Frame, bool)) error {
	socket, err := packet.Listen(c.link, packet.Datagram, etherType, nil)
	if err != nil {
		return err
	}
	c.sockets = append(c.sockets, socket)
	go func() {
		buffer := make([]byte, 128)
		for {
			size, _, err := socket.ReadFrom(buffer)
			if err != nil {
				return
			}
			if frame, ok := read(buffer[:size]); ok {
				frame.At = time.Now()
				c.mu.Lock()
				c.frames = append(c.frames, frame)
				c.mu.Unlock()
			}
		}
	}()
	raw, err := socket.SyscallConn()
	if err != nil {
		return err
	}
	controlErr := raw.Control(func(fd uintptr) {
		err = unix.SetsockoptInt(int(fd), unix.SOL_SOCKET, unix.SO_RCVBUFFORCE, 16<<20)
	})
	return errors.Join(controlErr, err)
}

func readARP(p []byte) (Frame, bool) {
	if len(p) < 28 {
		return Frame{}, false
	}
	sender := netip.AddrFrom4([4]byte(p[14:]))
	target := netip.AddrFrom4([4]byte(p[24:]))
	frame := Frame{Kind: Answer, Addr: sender, MAC: net.HardwareAddr(p[8:14]).String()}
	switch {
	case sender == target:
		frame.Kind = Announcement
	case binary.BigEndian.Uint16(p[6:]) == 1:
		frame = Frame{Kind: Question, Addr: target}
	}
	return frame, true
}

func readNDP(p []byte) (Frame, bool) {
	const withLinkLayerAddress = ipv6.HeaderLen + 32
	if len(p) < withLinkLayerAddress || p[6] != unix.IPPROTO_ICMPV6 {
		return Frame{}, false
	}
	message := p[ipv6.HeaderLen:]
	frame := Frame{Kind: Announcement, Addr: netip.AddrFrom16([16]byte(message[8:]))}
	switch ipv6.ICMPType(message[0]) {
	case ipv6.ICMPTypeNeighborSolicitation:
		frame.Kind = Question
	case ipv6.ICMPTypeNeighborAdvertisement:
		frame.MAC = net.HardwareAddr(message[26:32]).String()
		if solicited := message[4]&0x40 != 0; solicited {
			frame.Kind = Answer
		}
	default:
		return Frame{}, false
	}
	return frame, true
}

// Close ends the capture.
func (c *Capture) Close() error {
	var errs []error
	for _, socket := range c.sockets {
		errs = append(errs, socket.Close())
	}
	return errors.Join(errs...)
}

// Frames returns those of a kind that have come since a time.
func (c *Capture) Frames(kind FrameKind, since time.Time) []Frame {
	c.mu.Lock()
	defer c.mu.Unlock()
	return slices.DeleteFunc(slices.Clone(c.frames), func(f Frame) bool { return f.Kind != kind || f.At.Before(since) })
}

// Solicit has the host's kernel forget where addr is, and ask. It returns each MAC address that is given in answer.
func (c *Capture) Solicit(addr netip.Addr) ([]string, error) {
	const (
		firstAnswer  = 1500 * time.Millisecond // in which the kernel asks twice
		otherAnswers = 150 * time.Millisecond
		discardPort  = 9
	)
	asked := time.Now()
	err := c.host.Netlink.NeighDel(&netlink.Neigh{LinkIndex: c.link.Index, IP: addr.AsSlice()})
	if err != nil && !errors.Is(err, unix.ENOENT) {
		return nil, err
	}
	conn, err := c.host.Dial(UDP, netip.AddrPortFrom(addr, discardPort))
	if err != nil {
		return nil, err
	}
	_, err = conn.Write([]byte{0})
	if err := errors.Join(err, conn.Close()); err != nil {
		return nil, err
	}

	for len(c.answers(addr, asked)) == 0 && time.Since(asked) < firstAnswer {
		time.Sleep(10 * time.Millisecond)
	}
	time.Sleep(otherAnswers)
	return c.answers(addr, asked), nil
}

func (c *Capture) answers(addr netip.Addr, since time.Time) []string {
	var macs []string
	for _, frame := range c.Frames(Answer, since) {
		if frame.Addr == addr && !slices.Contains(macs, frame.MAC) {
			macs = append(macs, frame.MAC)
		}
	}
	return macs
}
