package httpserve

import (
	"net"
	"net/http"
	"slices"
	"testing"
)

type fakeConn struct {
	net.Conn
	close func()
}

func (c *fakeConn) Close() error {
	c.close()
	return nil
}

func TestCrowdClosesTheQuietestConnection(t *testing.T) {
	crowd := NewConnLimiter()
	var conns []net.Conn
	var closed []int
	arrive := func(count int) {
		for range count {
			i := len(conns)
			conns = append(conns, &fakeConn{close: func() { closed = append(closed, i) }})
			crowd.track(conns[i], http.StateNew)
		}
	}
	wantClosed := func(want ...int) {
		t.Helper()
		if !slices.Equal(closed, want) {
			t.Errorf("closed %v, want %v", closed, want)
		}
	}
	arrive(mostConnections)
	crowd.track(conns[0], http.StateActive)
	crowd.track(conns[9], http.StateClosed)
	arrive(2) // the first takes the free place
	wantClosed(1)
	crowd.track(conns[1], http.StateClosed) // the server's late word on it frees no second place
	arrive(1)
	wantClosed(1, 2)
}
