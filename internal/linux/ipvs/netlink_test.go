package ipvs

import (
	"errors"
	"testing"
	"time"

	moby "github.com/moby/ipvs"
	"golang.org/x/sys/unix"
)

func TestOpenFailsWhereTheKernelLacksTheFamily(t *testing.T) {
	if _, err := open("no-such-family", 0); !errors.Is(err, unix.ENOENT) {
		t.Errorf("got %v, want ENOENT", err)
	}
}

// Any generic netlink socket will do, since no request is sent.
func TestCallThatIsNotAnsweredEndsAndTheNextHasANewSocket(t *testing.T) {
	n, err := open("nlctrl", time.Millisecond)
	if err != nil {
		t.Fatal(err)
	}
	defer n.Close()
	first := n.handle
	err = n.call(func(*moby.Handle) error {
		time.Sleep(200 * time.Millisecond)
		return nil
	})
	if !errors.Is(err, ErrTimeout) {
		t.Errorf("got %v", err)
	}
	n.deadline = time.Minute
	if err := n.call(func(*moby.Handle) error { return nil }); err != nil || n.handle == first {
		t.Errorf("got %v, or the old socket", err)
	}
}
