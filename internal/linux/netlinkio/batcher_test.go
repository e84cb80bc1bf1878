package netlinkio

import (
	"errors"
	"slices"
	"testing"
	"time"

	"github.com/mdlayher/netlink"
	"golang.org/x/sys/unix"
)

// These need no privilege, and change nothing.
var (
	harmless = netlink.Message{Header: netlink.Header{Type: netlink.Noop, Flags: netlink.Request}}
	// No family of generic netlink has this number.
	refused = netlink.Message{Header: netlink.Header{Type: 0xfff0, Flags: netlink.Request}, Data: make([]byte, 4)}
)

func TestEachRequestHasItsOwnResult(t *testing.T) {
	b := NewBatcher(unix.NETLINK_GENERIC, time.Minute)
	defer b.Close()
	for _, every := range []int{1, 2, maxRequests - 1, maxRequests, 1000} {
		var requests []netlink.Message
		var want []error
		for i := range 2*maxRequests + 1 {
			if i%every == 0 {
				requests = append(requests, refused)
				want = append(want, unix.ENOENT)
			} else {
				requests = append(requests, harmless)
				want = append(want, nil)
			}
		}
		if got := b.Send(requests); !slices.EqualFunc(got, want, errors.Is) {
			t.Errorf("with one in %d refused, the results are %v", every, got)
		}
	}
}

func TestLostAnswersConfirmNothingAndSpoilNoLaterBatch(t *testing.T) {
	b := NewBatcher(unix.NETLINK_GENERIC, time.Minute)
	defer b.Close()
	b.Send([]netlink.Message{harmless})
	if err := b.conn.SetReadBuffer(1); err != nil {
		t.Fatal(err)
	}
	requests := append(slices.Repeat([]netlink.Message{refused}, maxRequests), harmless)
	results := b.Send(requests)
	confirmed := func(err error) bool { return !errors.Is(err, ErrUnconfirmed) || !errors.Is(err, unix.ENOBUFS) }
	if len(results) != len(requests) || slices.ContainsFunc(results, confirmed) {
		t.Errorf("the results are %v", results)
	}
	got := b.Send([]netlink.Message{refused, harmless})
	if !slices.EqualFunc(got, []error{unix.ENOENT, nil}, errors.Is) {
		t.Errorf("the next batch's results are %v", got)
	}
}
