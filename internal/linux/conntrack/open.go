package conntrack

import (
	"context"
	"fmt"
	"net/netip"

	"github.com/mdlayher/netlink"

	"github.com/fairlead-lb/fairlead/internal/model"
)

// More numbers that package nl lacks.
const (
	attrProtocolInfoSCTP = 3
	attrSCTPState        = 1
)

// Counter counts open connections. The zero value is ready. It is not safe for concurrent use.
type Counter struct {
	// conn is kept between counts, for the same reason as a [table]'s.
	conn *netlink.Conn
}

// CountOpen reads the whole table, and returns how many of its open TCP and SCTP connections match.
func (c *Counter) CountOpen(
	ctx context.Context, match func(client netip.Addr, to model.FrontendKey) bool,
) (int, error) {
	count := 0
	err := c.dump(ctx, func(e entry) {
		if e.isOpen() && match(e.client.Addr(), e.Frontend) {
			count++
		}
	})
	if err != nil {
		c.Close() // replies may be left unread
		return 0, fmt.Errorf("read the conntrack table: %w", err)
	}
	return count, nil
}

// Close releases the socket. The next count opens another.
func (c *Counter) Close() {
	if c.conn != nil {
		_ = c.conn.Close()
		c.conn = nil
	}
}

func (c *Counter) dump(ctx context.Context, visit func(entry)) (err error) {
	if c.conn == nil {
		c.conn, err = dial()
		if err != nil {
			return err
		}
	}
	conn := c.conn
	stop := context.AfterFunc(ctx, func() { _ = conn.Close() })
	defer func() {
		if !stop() {
			err = ctx.Err()
		}
	}()

	var everything scope
	if err := everything.startDump(conn); err != nil {
		return err
	}
	for message, err := range conn.ReceiveIter() {
		if err != nil {
			return err
		}
		e, err := parseEntry(message.Data)
		if err != nil {
			return err
		}
		visit(e)
	}
	return nil
}

// isOpen is true for an entry that tells no state, as one that is offloaded to a flowtable does not.
func (e entry) isOpen() bool {
	switch e.Frontend.Protocol {
	case model.TCP:
		return e.connectionState() != model.Closed
	case model.SCTP:
		return e.sctpState != sctpClosed
	default:
		return false
	}
}

// sctpState is the kernel's number for a state of SCTP.
type sctpState uint8

const sctpClosed sctpState = 1

func (s *sctpState) decodeProtocolInfo(decoder *netlink.AttributeDecoder) error {
	for decoder.Next() {
		if decoder.Type() == attrProtocolInfoSCTP {
			decoder.Nested(s.decode)
		}
	}
	return nil
}

func (s *sctpState) decode(decoder *netlink.AttributeDecoder) error {
	for decoder.Next() {
		if decoder.Type() == attrSCTPState {
			*s = sctpState(decoder.Uint8())
		}
	}
	return nil
}
