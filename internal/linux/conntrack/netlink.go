package conntrack

import (
	"cmp"
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"net/netip"

	"github.com/mdlayher/netlink"
	"github.com/vishvananda/netlink/nl"
	"golang.org/x/sys/unix"

	"github.com/fairlead-lb/fairlead/internal/model"
)

const (
	// maxReplySize is the most that the kernel puts into one datagram of a dump.
	maxReplySize        = 32 << 10
	netfilterHeaderSize = 4
)

// table is the kernel's conntrack table. It keeps its sockets between sweeps: closing
// a netfilter socket takes the lock of nftables, and so holds up the writes to the sets.
type table struct {
	// A sweep holds one datagram of the dump at a time, so it needs a second socket to delete with.
	reader, writer *netlink.Conn
}

// deleteFlows deletes the entries that stale picks. It asks about each just before it would delete it.
func (t *table) deleteFlows(ctx context.Context, scopes []scope, stale func(Flow) bool) error {
	var errs []error
	for _, s := range scopes {
		if err := t.deleteFlowsIn(ctx, s, stale); err != nil {
			t.close() // replies may be left unread
			errs = append(errs, fmt.Errorf("delete stale conntrack entries: %w", err))
		}
	}
	return errors.Join(errs...)
}

func (t *table) deleteFlowsIn(ctx context.Context, s scope, stale func(Flow) bool) error {
	if err := t.open(); err != nil {
		return err
	}
	reader := t.reader
	// Leaving the loop would not end the dump: the library reads it to its end.
	stop := context.AfterFunc(ctx, func() { _ = reader.Close() })
	defer func() {
		if !stop() {
			t.close()
		}
	}()

	if err := s.startDump(reader); err != nil {
		return err
	}
	var firstErr error // one entry's failure does not keep the others
	for message, err := range reader.ReceiveIter() {
		if err != nil {
			return err
		}
		e, err := parseEntry(message.Data)
		if err == nil && stale(e.Flow) {
			err = e.delete(t.writer)
		}
		firstErr = cmp.Or(firstErr, err)
	}
	return firstErr
}

func (t *table) open() error {
	if t.reader != nil {
		return nil
	}
	reader, err := dial()
	if err != nil {
		return err
	}
	writer, err := dial()
	if err != nil {
		_ = reader.Close()
		return err
	}
	*t = table{reader: reader, writer: writer}
	return nil
}

func (t *table) close() {
	if t.reader != nil {
		_ = t.reader.Close()
		_ = t.writer.Close()
	}
	*t = table{}
}

func dial() (*netlink.Conn, error) {
	return netlink.Dial(unix.NETLINK_NETFILTER, &netlink.Config{MessageBufferSize: maxReplySize})
}

func (s scope) startDump(conn *netlink.Conn) error {
	request, err := newRequest(s.family, nl.IPCTNL_MSG_CT_GET, netlink.Dump, s.filter())
	if err != nil {
		return err
	}
	_, err = conn.Send(request)
	return err
}

// delete gives the entry's ID too, so that a newer flow between the same ports stays.
func (e entry) delete(conn *netlink.Conn) error {
	body := netlink.NewAttributeEncoder()
	// Always there: a request with no tuple would flush the table.
	body.Bytes(nl.CTA_TUPLE_ORIG|netlink.Nested, e.original)
	if e.id != nil {
		body.Bytes(nl.CTA_ID, e.id)
	}
	if e.zone != nil {
		body.Bytes(nl.CTA_ZONE, e.zone)
	}
	request, err := newRequest(e.family, nl.IPCTNL_MSG_CT_DELETE, netlink.Acknowledge, body)
	if err != nil {
		return err
	}
	_, err = conn.Execute(request)
	if errors.Is(err, unix.ENOENT) {
		return nil // it has expired
	}
	return err
}

func newRequest(
	family uint8, kind int, flags netlink.HeaderFlags, body *netlink.AttributeEncoder,
) (netlink.Message, error) {
	attributes, err := body.Encode()
	return netlink.Message{
		Header: netlink.Header{
			Type:  netlink.HeaderType(unix.NFNL_SUBSYS_CTNETLINK<<8 | kind),
			Flags: netlink.Request | flags,
		},
		Data: append([]byte{family, unix.NFNETLINK_V0, 0, 0}, attributes...),
	}, err
}

// entry is a flow, with the attributes that name it to the kernel.
type entry struct {
	Flow
	client             netip.AddrPort
	tcpState           tcpState
	sctpState          sctpState
	family             uint8
	original, id, zone []byte
}

func parseEntry(data []byte) (entry, error) {
	if len(data) < netfilterHeaderSize {
		return entry{}, errors.New("the kernel sent an empty conntrack entry")
	}
	decoder, err := netlink.NewAttributeDecoder(data[netfilterHeaderSize:])
	if err != nil {
		return entry{}, err
	}
	decoder.ByteOrder = binary.BigEndian
	e := entry{family: data[0]}
	var original, reply tuple
	for decoder.Next() {
		switch decoder.Type() {
		case nl.CTA_TUPLE_ORIG:
			e.original = decoder.Bytes()
			decoder.Nested(original.decode)
		case nl.CTA_TUPLE_REPLY:
			decoder.Nested(reply.decode)
		case nl.CTA_STATUS:
			e.Status = Status(decoder.Uint32())
		case nl.CTA_PROTOINFO:
			decoder.Nested(e.tcpState.decodeProtocolInfo)
			decoder.Nested(e.sctpState.decodeProtocolInfo)
		case nl.CTA_ID:
			e.id = decoder.Bytes()
		case nl.CTA_ZONE:
			e.zone = decoder.Bytes()
		}
	}
	e.client = netip.AddrPortFrom(original.sourceAddr, original.sourcePort)
	e.Frontend = model.KeyOf(netip.AddrPortFrom(original.destAddr, original.destPort), original.protocol)
	e.Backend = netip.AddrPortFrom(reply.sourceAddr, reply.sourcePort)
	return e, decoder.Err()
}

// tuple is one direction of an entry.
type tuple struct {
	protocol             model.Protocol
	sourceAddr, destAddr netip.Addr
	sourcePort, destPort uint16
}

func (t *tuple) decode(decoder *netlink.AttributeDecoder) error {
	for decoder.Next() {
		switch decoder.Type() {
		case nl.CTA_TUPLE_IP:
			decoder.Nested(t.decodeAddrs)
		case nl.CTA_TUPLE_PROTO:
			decoder.Nested(t.decodePorts)
		}
	}
	return nil
}

func (t *tuple) decodeAddrs(decoder *netlink.AttributeDecoder) error {
	for decoder.Next() {
		switch decoder.Type() {
		case nl.CTA_IP_V4_SRC, nl.CTA_IP_V6_SRC:
			decoder.Do(t.sourceAddr.UnmarshalBinary)
		case nl.CTA_IP_V4_DST, nl.CTA_IP_V6_DST:
			decoder.Do(t.destAddr.UnmarshalBinary)
		}
	}
	return nil
}

func (t *tuple) decodePorts(decoder *netlink.AttributeDecoder) error {
	for decoder.Next() {
		switch decoder.Type() {
		case nl.CTA_PROTO_NUM:
			t.protocol = model.Protocol(decoder.Uint8())
		case nl.CTA_PROTO_SRC_PORT:
			t.sourcePort = decoder.Uint16()
		case nl.CTA_PROTO_DST_PORT:
			t.destPort = decoder.Uint16()
		}
	}
	return nil
}
