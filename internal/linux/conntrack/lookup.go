package conntrack

import (
	"encoding/binary"
	"errors"
	"fmt"

	"github.com/mdlayher/netlink"
	"github.com/vishvananda/netlink/nl"
	"golang.org/x/sys/unix"

	"github.com/fairlead-lb/fairlead/internal/model"
)

// Reader looks up single connections, which costs the same in a table of any size.
// The zero value is ready. It is not safe for concurrent use.
type Reader struct{ conn *netlink.Conn }

// State returns how the connection stands that has such segments, in either direction.
func (r *Reader) State(c model.Connection) (model.ConnectionState, error) {
	found, err := r.lookUp(c)
	switch {
	case errors.Is(err, unix.ENOENT):
		return model.Untracked, nil
	case err != nil:
		r.Close() // a reply may be left unread
		return model.Untracked, fmt.Errorf("look up a conntrack entry: %w", err)
	}
	return found.connectionState(), nil
}

// Close releases the socket. The next lookup opens another.
func (r *Reader) Close() {
	if r.conn != nil {
		_ = r.conn.Close()
		r.conn = nil
	}
}

func (r *Reader) lookUp(c model.Connection) (entry, error) {
	family := model.PerFamily[uint8]{unix.AF_INET, unix.AF_INET6}[c.Family()]
	request, err := newRequest(family, nl.IPCTNL_MSG_CT_GET, 0, encodeTuple(c))
	if err != nil {
		return entry{}, err
	}
	if r.conn == nil {
		r.conn, err = dial()
		if err != nil {
			return entry{}, err
		}
	}
	if _, err := r.conn.Send(request); err != nil {
		return entry{}, err
	}
	return r.receiveEntry()
}

// receiveEntry reads the one datagram that the kernel has queued by the time that the request is sent.
// The library would wait for more, since Linux marks this reply as the first part of several.
func (r *Reader) receiveEntry() (entry, error) {
	const maxEntrySize = 2048
	raw, err := r.conn.SyscallConn()
	if err != nil {
		return entry{}, err
	}
	var datagram [maxEntrySize]byte
	var size int
	var readErr error
	err = raw.Control(func(fd uintptr) { size, readErr = unix.Read(int(fd), datagram[:]) })
	if err := errors.Join(err, readErr); err != nil {
		return entry{}, err
	}

	var reply netlink.Message
	if err := reply.UnmarshalBinary(datagram[:size]); err != nil {
		return entry{}, err
	}
	if reply.Header.Type == netlink.Error {
		return entry{}, unix.Errno(-int32(binary.NativeEndian.Uint32(reply.Data)))
	}
	return parseEntry(reply.Data)
}

func encodeTuple(c model.Connection) *netlink.AttributeEncoder {
	source := model.PerFamily[uint16]{nl.CTA_IP_V4_SRC, nl.CTA_IP_V6_SRC}[c.Family()]
	dest := model.PerFamily[uint16]{nl.CTA_IP_V4_DST, nl.CTA_IP_V6_DST}[c.Family()]
	body := netlink.NewAttributeEncoder()
	body.ByteOrder = binary.BigEndian
	body.Nested(nl.CTA_TUPLE_ORIG, func(tuple *netlink.AttributeEncoder) error {
		tuple.Nested(nl.CTA_TUPLE_IP, func(addrs *netlink.AttributeEncoder) error {
			addrs.Bytes(source, c.Client.Addr().AsSlice())
			addrs.Bytes(dest, c.Frontend.Addr().AsSlice())
			return nil
		})
		tuple.Nested(nl.CTA_TUPLE_PROTO, func(ports *netlink.AttributeEncoder) error {
			ports.Uint8(nl.CTA_PROTO_NUM, uint8(model.TCP))
			ports.Uint16(nl.CTA_PROTO_SRC_PORT, c.Client.Port())
			ports.Uint16(nl.CTA_PROTO_DST_PORT, c.Frontend.Port())
			return nil
		})
		return nil
	})
	return body
}

// tcpState is the kernel's number for a state of TCP.
type tcpState uint8

func (s *tcpState) decodeProtocolInfo(decoder *netlink.AttributeDecoder) error {
	for decoder.Next() {
		if decoder.Type() == nl.CTA_PROTOINFO_TCP {
			decoder.Nested(s.decode)
		}
	}
	return nil
}

func (s *tcpState) decode(decoder *netlink.AttributeDecoder) error {
	for decoder.Next() {
		if decoder.Type() == nl.CTA_PROTOINFO_TCP_STATE {
			*s = tcpState(decoder.Uint8())
		}
	}
	return nil
}

// connectionState is for an entry of TCP. One that was picked up in mid-stream is established before any answer.
func (e entry) connectionState() model.ConnectionState {
	switch {
	case e.tcpState == nl.TCP_CONNTRACK_TIME_WAIT, e.tcpState == nl.TCP_CONNTRACK_CLOSE:
		return model.Closed
	case !e.Status.has(Answered):
		return model.Unanswered
	case e.tcpState < nl.TCP_CONNTRACK_ESTABLISHED:
		return model.Opening
	}
	return model.Open
}
