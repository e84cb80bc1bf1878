package lab

import (
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"math/rand/v2"
	"net/netip"
	"time"

	"golang.org/x/sys/unix"
)

// forgedSources is the range for benchmarks (RFC 2544). No host of the lab answers there.
var forgedSources = netip.MustParsePrefix("198.18.0.0/15")

// ForgeSegments sends TCP segments of connections that never were to an IPv4 address, each from another source.
// It sends at most perSecond, and ends with ctx or after limit. It returns how many it sent.
func (h *Host) ForgeSegments(ctx context.Context, to netip.AddrPort, perSecond, limit int) (sent int, err error) {
	var socket int
	err = h.Do(func() (err error) {
		socket, err = unix.Socket(unix.AF_INET, unix.SOCK_RAW|unix.SOCK_CLOEXEC, unix.IPPROTO_RAW)
		return err
	})
	if err != nil {
		return 0, fmt.Errorf("%s: opening a raw socket: %w", h.Name, err)
	}
	defer func() { err = errors.Join(err, unix.Close(socket)) }()

	random := rand.New(rand.NewPCG(uint64(time.Now().UnixNano()), 0))
	begun := time.Now()
	for ; sent < limit && ctx.Err() == nil; sent++ {
		time.Sleep(time.Until(begun.Add(time.Duration(sent) * time.Second / time.Duration(perSecond))))
		source := forgedSources.Addr().As4()
		binary.BigEndian.PutUint16(source[2:], uint16(random.Uint32()))
		from := netip.AddrPortFrom(netip.AddrFrom4(source), uint16(1024+random.IntN(60000)))
		err := unix.Sendto(socket, acknowledgement(from, to), 0, &unix.SockaddrInet4{Addr: to.Addr().As4()})
		if err != nil && !errors.Is(err, unix.ENOBUFS) {
			return sent, fmt.Errorf("%s: sending a forged segment: %w", h.Name, err)
		}
	}
	return sent, nil
}

// acknowledgement returns an IPv4 packet with a bare ACK. The kernel fills in the IP header's length and checksum.
func acknowledgement(from, to netip.AddrPort) []byte {
	const headerSize, ttl, flagACK = 20, 64, 0x10
	packet := make([]byte, 2*headerSize)
	packet[0] = 4<<4 | headerSize/4
	packet[8] = ttl
	packet[9] = unix.IPPROTO_TCP
	copy(packet[12:], from.Addr().AsSlice())
	copy(packet[16:], to.Addr().AsSlice())

	segment := packet[headerSize:]
	binary.BigEndian.PutUint16(segment, from.Port())
	binary.BigEndian.PutUint16(segment[2:], to.Port())
	segment[12] = headerSize / 4 << 4
	segment[13] = flagACK

	sum := uint32(unix.IPPROTO_TCP + headerSize)
	for rest := packet[12:]; len(rest) > 0; rest = rest[2:] { // the addresses, and then the segment
		sum += uint32(binary.BigEndian.Uint16(rest))
	}
	sum = sum&0xffff + sum>>16
	binary.BigEndian.PutUint16(segment[16:], ^uint16(sum+sum>>16))
	return packet
}
