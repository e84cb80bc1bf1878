package nft

import (
	"bytes"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/mdlayher/netlink"
	"golang.org/x/sys/unix"
)

const (
	// maxTransactionSize is large because a transaction is one datagram, however many elements it has.
	maxTransactionSize = 1 << 28
	// maxReplySize is the most that the kernel puts into one datagram of a dump.
	maxReplySize = 32 << 10
	// defaultTimeout is a formality: the kernel answers within the call that sends.
	defaultTimeout = time.Minute

	maxDumpAttempts = 5
	dumpRetryDelay  = 10 * time.Millisecond

	netfilterHeaderSize = 4
)

var errInterrupted = errors.New("nftables changed while it was being read")

// refusal is the kernel's answer to the first request of a transaction that it would not carry out.
type refusal struct {
	index  int
	reason error
}

func (r *refusal) Error() string { return r.reason.Error() }
func (r *refusal) Unwrap() error { return r.reason }

// socket talks to nftables.
type socket struct {
	conn    *netlink.Conn
	timeout time.Duration // of each answer
}

func openSocket() (*socket, error) {
	conn, err := netlink.Dial(unix.NETLINK_NETFILTER, &netlink.Config{MessageBufferSize: maxReplySize})
	if err != nil {
		return nil, fmt.Errorf("open a netlink socket to nftables: %w", err)
	}
	// If these are refused, only a large transaction fails, or gives a worse reason for failing.
	_ = conn.SetWriteBuffer(maxTransactionSize)
	_ = conn.SetOption(netlink.CapAcknowledge, true)
	_ = conn.SetOption(netlink.NoENOBUFS, true) // the first of many errors is the one to report
	return &socket{conn: conn, timeout: defaultTimeout}, nil
}

func (s *socket) close() { _ = s.conn.Close() }

func newRequest(family uint8, kind int, flags netlink.HeaderFlags, body attributes) netlink.Message {
	return netlink.Message{
		Header: netlink.Header{
			Type:  netlink.HeaderType(unix.NFNL_SUBSYS_NFTABLES<<8 | kind),
			Flags: netlink.Request | flags,
		},
		Data: append([]byte{family, unix.NFNETLINK_V0, 0, 0}, body...),
	}
}

// tableRequest returns a request about our table, whose name is the first attribute of every kind of request.
func tableRequest(kind int, flags netlink.HeaderFlags, body attributes) netlink.Message {
	table := attributes{}.WithString(unix.NFTA_TABLE_NAME, tableName)
	return newRequest(unix.NFPROTO_INET, kind, flags, append(table, body...))
}

// query returns the objects that a request asks for: none, if they or their table do not exist.
func (s *socket) query(request netlink.Message) ([]attributes, error) {
	sent, err := s.conn.Send(request)
	if err != nil {
		return nil, err
	}
	replies, err := s.receive(sent)
	if errors.Is(err, unix.ENOENT) {
		return nil, nil
	}
	var objects []attributes
	for _, reply := range replies {
		if len(reply.Data) >= netfilterHeaderSize {
			objects = append(objects, reply.Data[netfilterHeaderSize:])
		}
	}
	return objects, err
}

// commit makes the changes take effect together or not at all.
func (s *socket) commit(changes ...netlink.Message) error {
	if len(changes) == 0 {
		return nil
	}
	return s.sendBatch(changes, batchMark(unix.NFNL_MSG_BATCH_END))
}

// try has the kernel check the changes. It drops a batch that has no end.
func (s *socket) try(changes ...netlink.Message) error { return s.sendBatch(changes, nil) }

func (s *socket) sendBatch(changes, end []netlink.Message) error {
	batch := slices.Concat(batchMark(unix.NFNL_MSG_BATCH_BEGIN), changes, end)
	// Errors are reported in order, so the first reply is either one of them or this acknowledgement.
	last := len(changes)
	batch[last].Header.Flags |= netlink.Acknowledge
	sent, err := s.conn.SendMessages(batch)
	if err != nil {
		return err
	}
	_, err = s.receive(sent[last])
	return asRefusal(err, sent[1:last+1])
}

// asRefusal returns a [refusal] if the error answers one of the requests, and otherwise the error itself.
func asRefusal(err error, requests []netlink.Message) error {
	answer, isAnswer := errors.AsType[*netlink.OpError](err)
	if !isAnswer {
		return err
	}
	index := slices.IndexFunc(requests, func(m netlink.Message) bool { return m.Header.Sequence == answer.Sequence })
	if index < 0 {
		return err
	}
	return &refusal{index: index, reason: answer.Err}
}

func batchMark(kind netlink.HeaderType) []netlink.Message {
	return []netlink.Message{{
		Header: netlink.Header{Type: kind, Flags: netlink.Request},
		Data:   []byte{unix.AF_UNSPEC, unix.NFNETLINK_V0, 0, unix.NFNL_SUBSYS_NFTABLES},
	}}
}

// receive returns the next reply, or all parts of a dump, and checks that they answer this request.
func (s *socket) receive(request netlink.Message) ([]netlink.Message, error) {
	if err := s.conn.SetReadDeadline(time.Now().Add(s.timeout)); err != nil {
		return nil, err
	}
	replies, err := s.conn.Receive()
	if err == nil {
		err = netlink.Validate(request, replies)
	}
	if err != nil {
		s.discardReplies()
		return nil, err
	}
	return replies, nil
}

// discardReplies empties the socket. A transaction that fails leaves an error for each message that was refused.
func (s *socket) discardReplies() {
	raw, err := s.conn.SyscallConn()
	if err != nil {
		return
	}
	// If this fails, the sequence check refuses what is left.
	_ = raw.Control(func(fd uintptr) {
		for {
			_, _, err := unix.Recvfrom(int(fd), make([]byte, 1), unix.MSG_DONTWAIT)
			if err != nil && !errors.Is(err, unix.ENOBUFS) {
				return
			}
		}
	})
}

// readStable repeats read until no transaction, on anybody's table, ran beside it. It compares
// generations as nft does, since not every kernel marks a dump of elements as interrupted.
func readStable[T any](s *socket, read func() (T, error)) (T, error) {
	var none T
	for attempt := range maxDumpAttempts {
		time.Sleep(time.Duration(attempt) * dumpRetryDelay)
		before, err := s.generation()
		if err != nil {
			return none, err
		}
		result, err := read()
		if errors.Is(err, errInterrupted) {
			continue
		}
		if err != nil {
			return none, err
		}
		after, err := s.generation()
		if err != nil {
			return none, err
		}
		if bytes.Equal(before, after) {
			return result, nil
		}
	}
	return none, fmt.Errorf("%w, %d times in a row", errInterrupted, maxDumpAttempts)
}

func (s *socket) generation() ([]byte, error) {
	found, err := s.query(newRequest(unix.NFPROTO_UNSPEC, unix.NFT_MSG_GETGEN, 0, nil))
	if len(found) == 0 {
		return nil, err
	}
	return found[0].Get(unix.NFTA_GEN_ID), nil
}
