package e2e

import (
	"errors"
	"maps"
	"net/netip"
	"slices"
	"sync/atomic"

	"github.com/fairlead-lb/fairlead/e2e/lab"
	"github.com/fairlead-lb/fairlead/e2e/lab/labtest"
)

// reaches asserts that new connections go to each of the pods and to no other.
func (t test) reaches(
	client *lab.Host, protocol lab.Protocol, to netip.AddrPort, pods ...*lab.Pod,
) (replies []lab.Reply) {
	t.Helper()
	want, got := map[string]bool{}, map[string]bool{}
	for _, pod := range pods {
		want[pod.Name] = true
	}
	// Hashing at the router makes the spread a matter of chance, so go on while a pod is missing.
	for i := 0; i < 3*len(pods) || len(got) < len(want) && i < 200; i++ {
		reply, err := client.Ask(protocol, to)
		if err != nil {
			t.Fatalf("%s to %s %s: %v", client.Name, protocol, to, err)
		}
		got[reply.Pod], replies = true, append(replies, reply)
	}
	if !maps.Equal(got, want) {
		t.Fatalf("%s to %s %s reached %v, want %v",
			client.Name, protocol, to, slices.Sorted(maps.Keys(got)), slices.Sorted(maps.Keys(want)))
	}
	return replies
}

// fails asserts how a new connection fails.
func (t test) fails(client *lab.Host, protocol lab.Protocol, to netip.AddrPort, want error) {
	t.Helper()
	var options []lab.DialOption
	if errors.Is(want, lab.ErrTimeout) {
		options = append(options, lab.Within(silence))
	}
	if reply, err := client.Ask(protocol, to, options...); !errors.Is(err, want) {
		t.Errorf("%s to %s %s got %+v, %v; want %q", client.Name, protocol, to, reply, err, want)
	}
}

// open returns a connection that has had its first answer, and who gave it.
func (t test) open(
	client *lab.Host, protocol lab.Protocol, to netip.AddrPort, options ...lab.DialOption,
) (*lab.Conn, string) {
	t.Helper()
	// A port of its own: IPVS would confuse it with a later connection from that port to another frontend.
	conn, err := client.Open(protocol, to, append([]lab.DialOption{lab.FromPort(0)}, options...)...)
	t.Must(err)
	t.Defer(conn.Close)
	reply, err := conn.Ask()
	t.Must(err)
	return conn, reply.Pod
}

func (t test) stillReaches(conn *lab.Conn, pod *lab.Pod) {
	t.Helper()
	if reply, err := conn.Ask(); err != nil || reply.Pod != pod.Name {
		t.Errorf("the connection from %s got %+v, %v; want %s", conn.LocalAddr(), reply, err, pod.Name)
	}
}

// seenAs asserts the source address that the backend sees.
func (t test) seenAs(client *lab.Host, protocol lab.Protocol, to netip.AddrPort, source netip.Addr) {
	t.Helper()
	if reply, err := client.Ask(protocol, to); err != nil || reply.Source.Addr() != source {
		t.Errorf("%s to %s %s got %+v, %v; want the source %s", client.Name, protocol, to, reply, err, source)
	}
}

// unserved asserts that no pod answers, however the connection fails.
func (t test) unserved(client *lab.Host, protocol lab.Protocol, to netip.AddrPort) {
	t.Helper()
	if reply, err := client.Ask(protocol, to, lab.Within(silence)); err == nil {
		t.Errorf("%s to %s %s reached %s", client.Name, protocol, to, reply.Pod)
	}
}

// streamTo makes new connections from outside, through the router, until the test ends.
func (t test) streamTo(to netip.AddrPort) *lab.Stream {
	return lab.StartStream(t.Context(), dc.Router.Rehashing(to.Addr(), dc.Client.Connects(to)))
}

// lossless ends a stream, and asserts that it lost nothing.
func (t test) lossless(stream *lab.Stream) {
	t.Helper()
	t.Must(stream.Await(labtest.Patience, 5))
	tally := stream.Stop()
	t.Log(tally)
	if len(tally.Lost) > 0 {
		t.Error("the stream lost connections")
	}
}

// daemon listens on all of a node's addresses, as sshd does, and counts the connections.
func (t test) daemon(node *lab.Node, port uint16) *atomic.Int32 {
	listener, err := node.Listen(lab.TCP, netip.AddrPortFrom(netip.IPv6Unspecified(), port))
	t.Must(err)
	t.Defer(listener.Close)
	var accepted atomic.Int32
	go func() {
		for conn, err := listener.Accept(); err == nil; conn, err = listener.Accept() {
			accepted.Add(1)
			_ = conn.Close()
		}
	}()
	return &accepted
}
