// Package nfqueue reads the packets that a rule of nftables has queued, and gives each its verdict.
//
// It binds a queue with one request. go-nfqueue takes several, and fails if a packet comes between them,
// which under a flood one always does.
package nfqueue

import (
	"encoding/binary"
	"errors"
	"fmt"
	"net"
	"os"
	"strconv"
	"strings"

	"github.com/mdlayher/netlink"
	"golang.org/x/sys/unix"
)

// Numbers from linux/netfilter/nfnetlink_queue.h, which package unix lacks.
const (
	messagePacket  = unix.NFNL_SUBSYS_QUEUE << 8
	messageVerdict = unix.NFNL_SUBSYS_QUEUE<<8 | 1
	messageConfig  = unix.NFNL_SUBSYS_QUEUE<<8 | 2

	attrPacketHeader  = 1
	attrVerdictHeader = 2
	attrPayload       = 10

	attrCommand   = 1
	attrCopy      = 2
	attrMaxLength = 3
	attrFlagMask  = 4
	attrFlags     = 5

	commandBind  = 1
	copyPacket   = 2
	flagFailOpen = 1 << 0
	flagGSO      = 1 << 2 // a merged segment stays one packet

	verdictDrop   = 0
	verdictAccept = 1

	netfilterHeaderSize = 4
)

const (
	// CopySize is how much of a packet is read. It covers any ICMP error.
	CopySize = 1280
	// messageSize has room for that, and for all that the kernel says of the packet.
	messageSize = 2048
)

// Options say how a queue behaves when it is full.
type Options struct {
	// Length is how many packets may wait for a verdict.
	Length int
	// FailOpen accepts those that find no room. Otherwise they are dropped.
	FailOpen bool
}

// Packet is one that waits for its verdict.
type Packet struct {
	ID uint32
	// Data begins with the IP header, and has at most [CopySize] bytes.
	Data []byte
}

// Queue is a bound queue. One goroutine may read it, while any give verdicts.
type Queue struct {
	number uint16
	conn   *netlink.Conn
}

// Open binds a queue.
func Open(number uint16, options Options) (*Queue, error) {
	conn, err := netlink.Dial(unix.NETLINK_NETFILTER, &netlink.Config{MessageBufferSize: messageSize})
	if err != nil {
		return nil, fmt.Errorf("open a netlink socket: %w", err)
	}
	q := &Queue{number: number, conn: conn}
	err = errors.Join(
		conn.SetReadBuffer(options.Length*messageSize),
		conn.SetOption(netlink.NoENOBUFS, true),
		q.bind(options))
	if err != nil {
		q.Close()
		return nil, fmt.Errorf("bind the netfilter queue %d: %w", number, err)
	}
	return q, nil
}

// Close drops the packets that still wait.
func (q *Queue) Close() { _ = q.conn.Close() }

func (q *Queue) bind(options Options) error {
	flags := uint32(flagGSO)
	if options.FailOpen {
		flags |= flagFailOpen
	}
	body := newAttributes()
	body.Bytes(attrCommand, []byte{commandBind, 0, 0, 0})
	body.Bytes(attrCopy, append(binary.BigEndian.AppendUint32(nil, CopySize), copyPacket))
	body.Uint32(attrMaxLength, uint32(options.Length))
	body.Uint32(attrFlagMask, flags)
	body.Uint32(attrFlags, flags)
	if err := q.send(messageConfig, netlink.Acknowledge, body); err != nil {
		return err
	}
	for {
		packet, isPacket, err := q.receive()
		if !isPacket {
			return err
		}
		// It has come ahead of the acknowledgement, and is treated as if the queue were full.
		if options.FailOpen {
			q.Accept(packet.ID)
		} else {
			q.Drop(packet.ID)
		}
	}
}

// Read waits for a packet. After Close it returns [net.ErrClosed].
func (q *Queue) Read() (Packet, error) {
	for {
		packet, isPacket, err := q.receive()
		switch {
		case isPacket:
			return packet, nil
		case err == nil, errors.Is(err, unix.ENOENT):
			// A verdict came too late: the kernel empties a queue when a link goes down or a chain is deleted.
		case errors.Is(err, os.ErrClosed), errors.Is(err, unix.EBADF):
			return Packet{}, net.ErrClosed
		default:
			return Packet{}, fmt.Errorf("read the netfilter queue %d: %w", q.number, err)
		}
	}
}

// receive reads one datagram, in which the kernel puts one message.
func (q *Queue) receive() (packet Packet, isPacket bool, err error) {
	messages, err := q.conn.Receive()
	if err != nil || len(messages) == 0 || messages[0].Header.Type != messagePacket {
		return Packet{}, false, err
	}
	attributes, err := netlink.NewAttributeDecoder(messages[0].Data[netfilterHeaderSize:])
	if err != nil {
		return Packet{}, false, err
	}
	for attributes.Next() {
		switch attributes.Type() {
		case attrPacketHeader:
			packet.ID = binary.BigEndian.Uint32(attributes.Bytes())
		case attrPayload:
			packet.Data = attributes.Bytes()
		}
	}
	return packet, attributes.Err() == nil, attributes.Err()
}

// Accept lets a packet go on to the next chain.
func (q *Queue) Accept(id uint32) { q.decide(verdictAccept, Packet{ID: id}) }

// Replace is Accept with the packet's data in place of all that it had.
func (q *Queue) Replace(packet Packet) { q.decide(verdictAccept, packet) }

// Drop discards a packet.
func (q *Queue) Drop(id uint32) { q.decide(verdictDrop, Packet{ID: id}) }

func (q *Queue) decide(verdict uint32, packet Packet) {
	body := newAttributes()
	body.Bytes(attrVerdictHeader, binary.BigEndian.AppendUint32(binary.BigEndian.AppendUint32(nil, verdict), packet.ID))
	if packet.Data != nil {
		body.Bytes(attrPayload, packet.Data)
	}
	_ = q.send(messageVerdict, 0, body) // it fails once the queue is closed, which Read reports
}

func newAttributes() *netlink.AttributeEncoder {
	body := netlink.NewAttributeEncoder()
	body.ByteOrder = binary.BigEndian
	return body
}

func (q *Queue) send(kind netlink.HeaderType, flags netlink.HeaderFlags, body *netlink.AttributeEncoder) error {
	attributes, err := body.Encode()
	if err != nil {
		return err
	}
	header := binary.BigEndian.AppendUint16([]byte{unix.AF_UNSPEC, unix.NFNETLINK_V0}, q.number)
	_, err = q.conn.Send(netlink.Message{
		Header: netlink.Header{Type: kind, Flags: netlink.Request | flags},
		Data:   append(header, attributes...),
	})
	return err
}

// Overflows counts the packets that have found no room since the queue was bound. It is 0 if the kernel does not say.
func (q *Queue) Overflows() uint64 {
	const number, queueFull, socketFull = 0, 5, 6
	table, _ := os.ReadFile("/proc/net/netfilter/nfnetlink_queue")
	for line := range strings.Lines(string(table)) {
		fields := strings.Fields(line)
		if len(fields) > socketFull && fields[number] == strconv.Itoa(int(q.number)) {
			inQueue, _ := strconv.ParseUint(fields[queueFull], 10, 64)
			inSocket, _ := strconv.ParseUint(fields[socketFull], 10, 64)
			return inQueue + inSocket
		}
	}
	return 0
}
