package netlinkio

import (
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/mdlayher/netlink"
)

// maxRequests is how many go into one send. The default buffers hold that many, and an error for each.
const maxRequests = 128

// ErrUnconfirmed is the result of a request that may not have been sent, or whose answer was lost.
// Only reading shows whether it took effect.
var ErrUnconfirmed = errors.New("the kernel has not confirmed the request")

// Batcher sends requests that get no reply, many in one call. The kernel runs them in order, goes on after
// one that fails, and answers only the failures. A Batcher is not safe for concurrent use.
type Batcher struct {
	protocol int
	timeout  time.Duration
	conn     *netlink.Conn // nil until it is needed, and after an answer was lost
}

// NewBatcher returns a Batcher for a netlink protocol. It opens its socket when it first sends.
func NewBatcher(protocol int, timeout time.Duration) *Batcher {
	return &Batcher{protocol: protocol, timeout: timeout}
}

func dial(protocol int) (*netlink.Conn, error) {
	conn, err := netlink.Dial(protocol, nil)
	if err != nil {
		return nil, fmt.Errorf("open a netlink socket: %w", err)
	}
	_ = conn.SetOption(netlink.CapAcknowledge, true) // without it, errors are only longer
	return conn, nil
}

// Close releases the socket.
func (b *Batcher) Close() {
	if b.conn != nil {
		_ = b.conn.Close() // nothing waits to be written
		b.conn = nil
	}
}

// Send returns the result of each request: nil, the kernel's errno, or an error that wraps [ErrUnconfirmed].
// It fills in the requests' headers.
func (b *Batcher) Send(requests []netlink.Message) []error {
	results := make([]error, 0, len(requests))
	for chunk := range slices.Chunk(requests, maxRequests) {
		confirmed, err := b.exchange(chunk)
		results = append(results, confirmed...)
		if err != nil {
			b.Close() // a socket that has overflowed drops answers until it is empty
			unconfirmed := fmt.Errorf("%w: %w", ErrUnconfirmed, err)
			return append(results, slices.Repeat([]error{unconfirmed}, len(requests)-len(results))...)
		}
	}
	return results
}

func (b *Batcher) exchange(requests []netlink.Message) (_ []error, err error) {
	if b.conn == nil {
		b.conn, err = dial(b.protocol)
		if err != nil {
			return nil, err
		}
	}
	if err := b.conn.SetDeadline(time.Now().Add(b.timeout)); err != nil {
		return nil, err
	}
	// Answers come in order, so the one to the last request says that there are no more.
	requests[len(requests)-1].Header.Flags |= netlink.Acknowledge
	sent, err := b.conn.SendMessages(requests)
	if err != nil {
		return nil, err
	}
	results := make([]error, len(sent))
	for {
		sequence, result, err := b.receive()
		if err != nil {
			return nil, err
		}
		i := slices.IndexFunc(sent, func(m netlink.Message) bool { return m.Header.Sequence == sequence })
		if i < 0 {
			return nil, fmt.Errorf("answer %d is to no request", sequence)
		}
		results[i] = result
		if i == len(sent)-1 {
			return results, nil
		}
	}
}

// receive reads one answer. The result is the kernel's word on a request, and err a failure of the socket.
func (b *Batcher) receive() (sequence uint32, result, err error) {
	acks, err := b.conn.Receive()
	if refusal, ok := errors.AsType[*netlink.OpError](err); ok && refusal.Sequence != 0 {
		return refusal.Sequence, refusal.Err, nil
	}
	if err != nil {
		return 0, nil, err
	}
	if len(acks) != 1 {
		return 0, nil, fmt.Errorf("an answer has %d parts", len(acks))
	}
	return acks[0].Header.Sequence, nil, nil
}
