package bgp

import (
	"net/netip"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"go.uber.org/zap"

	"github.com/fairlead-lb/fairlead/internal/expect"
	"github.com/fairlead-lb/fairlead/internal/linux/sockets"
	"github.com/fairlead-lb/fairlead/internal/model"
	"github.com/fairlead-lb/fairlead/internal/timetest"
)

const (
	hasSession = "has the session from 10.0.1.11"
	listens    = "listens on port 179"
	restarting = "may be restarting"
)

func socket(state sockets.State, local, remote string) sockets.TCP {
	return sockets.TCP{
		State:  state,
		Local:  netip.MustParseAddrPort(local),
		Remote: netip.MustParseAddrPort(remote),
		Inode:  7,
	}
}

var (
	othersListener = socket(sockets.Listening, "0.0.0.0:179", "0.0.0.0:0")
	othersSession  = socket(sockets.Established, "10.0.1.11:40000", "10.0.1.1:179")
)

// neighbourhood is a node at 10.0.1.11 that has these sockets, and its router at 10.0.1.1.
type neighbourhood struct {
	*otherSpeakerCheck
	peer  model.Peer
	found []sockets.TCP
}

func newNeighbourhood(recordFile string, found ...sockets.TCP) *neighbourhood {
	n := &neighbourhood{peer: dualStackPeer(netip.MustParseAddrPort("10.0.1.1:179")), found: found}
	n.peer.Source = netip.MustParseAddr("10.0.1.11")
	n.otherSpeakerCheck = &otherSpeakerCheck{
		yieldTo: model.YieldToListener,
		list:    func(...uint16) ([]sockets.TCP, error) { return n.found, nil },
		sockets: &ownSockets{},
		record:  &sessionRecord{path: recordFile, log: zap.NewNop(), sources: map[netip.Addr]netip.Addr{}},
	}
	return n
}

func (n *neighbourhood) expect(t *testing.T, want string) {
	t.Helper()
	got := n.objection(n.peer)
	if (got == "") != (want == "") || !strings.Contains(got, want) {
		t.Errorf("the objection is %q, want %q", got, want)
	}
}

func TestWhatCountsAsAnotherSpeaker(t *testing.T) {
	const finWait2, timeWait = 5, 6
	yieldTo := func(to model.YieldTo) func(*neighbourhood) { return func(n *neighbourhood) { n.yieldTo = to } }
	named := func(n *neighbourhood) { n.peer.SourceNamed = true }
	ours := func(n *neighbourhood) { n.sockets.inodes.Store(ownSocket(7), nil) }
	onThisNode := func(n *neighbourhood) { n.peer.Address = netip.MustParseAddrPort("127.0.0.1:179") }
	for name, c := range map[string]struct {
		socket sockets.TCP
		change func(*neighbourhood)
		want   string
	}{
		"its session":              {othersSession, nil, hasSession},
		"one that the router made": {socket(sockets.Established, "10.0.1.11:179", "10.0.1.1:40000"), nil, hasSession},
		"one that it dials":        {socket(sockets.SynSent, "10.0.1.11:40000", "10.0.1.1:179"), nil, hasSession},
		"its listener":             {othersListener, nil, listens},
		"one for both families":    {socket(sockets.Listening, "[::]:179", "[::]:0"), nil, listens},
		"one on our address":       {socket(sockets.Listening, "10.0.1.11:179", "0.0.0.0:0"), nil, listens},
		"one on another":           {socket(sockets.Listening, "10.0.1.21:179", "0.0.0.0:0"), nil, ""},
		"another router's":         {socket(sockets.Established, "10.0.1.11:40000", "10.0.1.2:179"), nil, ""},
		"another address's":        {socket(sockets.Established, "10.0.1.21:40000", "10.0.1.1:179"), nil, ""},
		"a dead agent's":           {socket(finWait2, "10.0.1.11:40000", "10.0.1.1:179"), nil, ""},
		"an older one":             {socket(timeWait, "10.0.1.11:40000", "10.0.1.1:179"), nil, ""},
		"ours on another link":     {othersSession, ours, ""},
		"named source, listener":   {othersListener, named, ""},
		"named source, session":    {othersSession, named, hasSession},
		"it is the router":         {othersListener, onThisNode, ""},
		"sessions only, listener":  {othersListener, yieldTo(model.YieldToSession), ""},
		"sessions only, session":   {othersSession, yieldTo(model.YieldToSession), hasSession},
		"yielding to none":         {othersSession, yieldTo(model.YieldToNone), ""},
	} {
		t.Run(name, func(t *testing.T) {
			n := newNeighbourhood("", c.socket)
			if c.change != nil {
				c.change(n)
			}
			n.expect(t, c.want)
		})
	}
}

func TestSpeakerThatHasGoneIsWaitedFor(t *testing.T) {
	timetest.Test(t, func(t *testing.T) {
		n := newNeighbourhood("", othersSession)
		n.expect(t, hasSession)
		n.found = nil
		time.Sleep(otherSpeakerRestartTime - time.Second)
		n.expect(t, restarting)
		time.Sleep(time.Second)
		n.expect(t, "")
	})
}

func TestSecondAddressEndsTheWait(t *testing.T) {
	n := newNeighbourhood("", othersSession, othersListener)
	n.expect(t, hasSession)
	n.peer.Source = netip.MustParseAddr("10.0.1.21")
	n.peer.SourceNamed = true
	n.expect(t, "")
	expect.Equal(t, "", n.warning(n.peer))
}

func TestListenerDoesNotCostASessionThatWasOurs(t *testing.T) {
	file := filepath.Join(t.TempDir(), "record")
	start := func(followsAgent bool, found ...sockets.TCP) *neighbourhood {
		n := newNeighbourhood(file, found...)
		n.record.open(followsAgent)
		return n
	}
	start(false, othersListener).expect(t, listens)
	start(true, othersListener).expect(t, listens)

	first := start(true)
	first.onUp(first.peer)
	first.found = []sockets.TCP{othersListener}
	expect.Says(t, first.warning(first.peer), "after a reboot", "--bgp-yield-to=session")
	first.expect(t, "")
	start(true, othersListener).expect(t, "")

	start(true, othersListener, othersSession).expect(t, hasSession)
	start(true, othersListener).expect(t, listens)

	// The release leaves no record.
	if err := os.Remove(file); err != nil {
		t.Fatal(err)
	}
	start(true, othersListener).expect(t, "")
	start(true, othersListener).expect(t, "")
	start(false, othersListener).expect(t, listens)
}

func TestRoutersOwnDialCostsOnlyOneAttemptUnlessItLasts(t *testing.T) {
	n := newNeighbourhood("")
	n.onUp(n.peer)
	for _, router := range []string{"10.0.1.1:40000", "10.0.1.1:40002"} {
		n.found = []sockets.TCP{othersListener, socket(sockets.Established, "10.0.1.11:179", router)}
		n.expect(t, hasSession)
	}
	n.found = []sockets.TCP{othersListener}
	n.expect(t, "")

	n.found = append(n.found, socket(sockets.Established, "10.0.1.11:179", "10.0.1.1:40004"))
	n.expect(t, hasSession)
	n.expect(t, hasSession)
	n.found = []sockets.TCP{othersListener}
	n.expect(t, listens)
}

func TestSessionFromASecondAddressGivesNoRightToTheMainOne(t *testing.T) {
	n := newNeighbourhood("", othersListener)
	second := n.peer
	second.Source = netip.MustParseAddr("10.0.1.21")
	n.onUp(second)
	n.expect(t, listens)
}

func TestRecordThatCannotBeWrittenInheritsNothing(t *testing.T) {
	n := newNeighbourhood(filepath.Join(t.TempDir(), "missing", "record"), othersListener)
	n.record.open(true)
	n.expect(t, listens)
}

func TestRemovedPeerLeavesTheRecord(t *testing.T) {
	r := newRig(t, "127.0.0.1")
	conn := r.establishFully()
	pair := addressPair{r.peer.Address.Addr(), r.peer.Address.Addr()}
	r.eventually("it is recorded", func() bool { return r.speaker.record.has(pair) })
	r.speaker.SetPeers(nil)
	r.isToldOf(conn, "6/3")
	r.eventually("it is forgotten", func() bool { return !r.speaker.record.has(pair) })
}

func TestWithheldSessionHasNeitherBGPNorBFD(t *testing.T) {
	r := newRig(t, "127.0.0.1")
	r.peer.Withheld = "not dialled"
	r.peer.BFD = model.DefaultBFD
	r.start()
	r.eventually("it says why", func() bool { return r.status().LastError == "not dialled" })
	r.must(r.listener.SetDeadline(time.Now().Add(100 * time.Millisecond)))
	if _, err := r.listener.Accept(); err == nil {
		t.Error("it dials")
	}
	expect.Equal(t, model.BFDAdminDown, r.status().BFDState)
	expectProblem(t, r.speaker, model.SessionFailed, "not dialled")
}
