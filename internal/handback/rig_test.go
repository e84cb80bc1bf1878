package handback

import (
	"encoding/binary"
	"fmt"
	"maps"
	"math/rand/v2"
	"net/netip"
	"slices"
	"testing"
	"time"

	"golang.org/x/sys/unix"
	"golang.org/x/time/rate"

	"github.com/fairlead-lb/fairlead/internal/linux/nfqueue"
	"github.com/fairlead-lb/fairlead/internal/members"
	"github.com/fairlead-lb/fairlead/internal/model"
)

var vip = netip.MustParseAddrPort("203.0.113.7:80")

// client returns the connection of a numbered client to the VIP.
func client(n int) model.Connection {
	addr := netip.AddrFrom4([4]byte{198, byte(n >> 16), byte(n >> 8), byte(n)})
	return model.Connection{Client: netip.AddrPortFrom(addr, 40000), Frontend: vip}
}

// fakeKernel is a node's conntrack table and pins.
type fakeKernel struct {
	states    map[model.Connection]model.ConnectionState
	pins      map[pinKey]model.Pin
	delivered map[model.Connection]uint64
	addErr    error
	// filtering drops a handed-back segment after its pin has matched, as rp_filter does.
	filtering bool
}

type pinKey struct {
	direction model.PinDirection
	arriving  model.Connection
}

func keyOf(pin model.Pin) pinKey {
	if pin.Direction == model.Home {
		return pinKey{model.Home, pin.To(pin.Owner)}
	}
	return pinKey{model.Away, pin.Connection}
}

func newFakeKernel() *fakeKernel {
	return &fakeKernel{
		states:    map[model.Connection]model.ConnectionState{},
		pins:      map[pinKey]model.Pin{},
		delivered: map[model.Connection]uint64{},
	}
}

func (k *fakeKernel) State(c model.Connection) (model.ConnectionState, error) {
	return k.states[c], nil
}

func (k *fakeKernel) Add(pins ...model.Pin) error {
	if k.addErr != nil && len(pins) > 0 {
		return k.addErr
	}
	for _, pin := range pins {
		if _, held := k.pins[keyOf(pin)]; !held {
			k.pins[keyOf(pin)] = pin
		}
	}
	return nil
}

func (k *fakeKernel) Delete(pins ...model.Pin) error {
	for _, pin := range pins {
		delete(k.pins, keyOf(pin))
	}
	return nil
}

func (k *fakeKernel) Match(direction model.PinDirection, arriving model.Connection) (model.Pin, bool, error) {
	pin, held := k.pins[pinKey{direction, arriving}]
	return pin, held, nil
}

func (k *fakeKernel) Delivered(c model.Connection) (uint64, error) {
	return k.delivered[c], nil
}

func (k *fakeKernel) List(direction model.PinDirection) ([]model.Pin, error) {
	other := func(pin model.Pin) bool { return pin.Direction != direction }
	return slices.DeleteFunc(slices.Collect(maps.Values(k.pins)), other), nil
}

// count has a segment match a pin, if there is one.
func (k *fakeKernel) count(key pinKey) (model.Pin, bool) {
	pin, held := k.pins[key]
	if held {
		pin.Segments++
		k.pins[key] = pin
	}
	return pin, held
}

// otherNode is one that answers.
type otherNode struct {
	*fakeKernel
	name   string
	addr   netip.Addr
	silent bool
	// onlyIPv6 has a firewall that admits no ask in IPv4.
	onlyIPv6 bool
	asked    int
}

// rig is one finder among other nodes, on a simulated clock. An answer takes one step.
type rig struct {
	*testing.T
	*finder
	kernel *fakeKernel
	nodes  []*otherNode
	named  map[string]*otherNode
	now    time.Time

	random     *rand.Rand
	loss       float64 // of asks, and of answers
	swallowing bool    // the network drops what is handed back
	replies    []members.Reply

	lastID    uint32
	undecided map[uint32]model.Connection
	wasReset  map[model.Connection]bool
	delivered map[model.Connection]string // to which node
	passedOn  []nfqueue.Packet
}

func newRig(t *testing.T, others int) *rig {
	r := &rig{
		T:         t,
		kernel:    newFakeKernel(),
		named:     map[string]*otherNode{},
		now:       time.Unix(1e9, 0),
		random:    rand.New(rand.NewPCG(1, 2)),
		undecided: map[uint32]model.Connection{},
		wasReset:  map[model.Connection]bool{},
		delivered: map[model.Connection]string{},
	}
	changes := model.ClusterChanges{Nodes: map[string]*model.Node{}}
	for i := range others {
		node := &otherNode{fakeKernel: newFakeKernel(), name: fmt.Sprint("node", i)}
		node.addr = netip.AddrFrom4([4]byte{10, 0, byte(i >> 8), byte(i)})
		ipv6 := netip.AddrFrom16([16]byte{0: 0xfd, 14: byte(i >> 8), 15: byte(i)})
		r.nodes = append(r.nodes, node)
		r.named[node.name] = node
		changes.Nodes[node.name] = &model.Node{Name: node.name, Addrs: []netip.Addr{node.addr, ipv6}}
	}
	directory := NewDirectory("self")
	directory.Apply(changes)
	r.restart(directory)
	r.setEndpoints()
	return r
}

// restart gives the node a new finder, over the same kernel.
func (r *rig) restart(directory *Directory) {
	r.finder = &finder{
		queue:       r,
		connections: r.kernel,
		pins:        r.kernel,
		requester:   r,
		directory:   directory,
		counts:      &counters{},
		hasKey:      func() bool { return true },
		asks:        rate.NewLimiter(maxAskRate, askBurst),
	}
	nodes, _ := directory.others()
	r.setPeers(nodes)
}

// setEndpoints makes the VIP that of a Local Service.
func (r *rig) setEndpoints(states ...model.EndpointState) {
	var endpoints []model.Endpoint
	for _, state := range states {
		endpoints = append(endpoints, model.NewEndpoint(netip.Addr{}, state))
	}
	service := &model.Service{LoadBalancerIPs: []netip.Addr{vip.Addr()}, ExternalPolicy: model.PolicyLocal}
	r.directory.Apply(model.ClusterChanges{Services: map[model.NamespacedName]model.ServiceState{
		{Name: "web"}: {Service: service, Slices: []*model.Slice{{Endpoints: endpoints}}},
	}})
}

func (r *rig) Request(to members.Member, id members.ID, payload []byte) {
	if len(payload) > members.MaxPayloadSize {
		r.Fatalf("an ask has %d bytes", len(payload))
	}
	node := r.named[to.Name]
	node.asked++
	if node.silent || node.onlyIPv6 && to.Addr.Is4() || r.random.Float64() < r.loss {
		return
	}
	a, err := parseAsk(payload)
	if err != nil {
		r.Fatal(err)
	}
	answers, err := (&owner{connections: node, pins: node, counts: &counters{}}).answer(a)
	if err == nil && r.random.Float64() >= r.loss {
		r.replies = append(r.replies, members.Reply{ID: id, Payload: marshalAnswers(answers)})
	}
}

func (r *rig) decide(id uint32) model.Connection {
	c, waits := r.undecided[id]
	if !waits {
		r.Fatalf("packet %d has a second verdict", id)
	}
	delete(r.undecided, id)
	return c
}

func (r *rig) Accept(id uint32) { r.wasReset[r.decide(id)] = true }
func (r *rig) Drop(id uint32)   { r.decide(id) }
func (r *rig) Replace(p nfqueue.Packet) {
	r.decide(p.ID)
	r.passedOn = append(r.passedOn, p)
}

// send has a segment arrive from the router.
func (r *rig) send(c model.Connection) {
	pin, held := r.kernel.count(pinKey{model.Away, c})
	if !held {
		r.enqueue(c, segment(c.Client, c.Frontend))
		return
	}
	for _, node := range r.nodes {
		if node.addr != pin.Owner || r.swallowing {
			continue
		}
		if _, held := node.count(pinKey{model.Home, c.To(pin.Owner)}); held && !node.filtering {
			node.delivered[c]++
			r.delivered[c] = node.name
		}
	}
}

func (r *rig) enqueue(c model.Connection, data []byte) {
	r.lastID++
	r.undecided[r.lastID] = c
	r.notice(nfqueue.Packet{ID: r.lastID, Data: data}, r.now)
}

// pass lets time go by, and calls each of the functions at every step.
func (r *rig) pass(d time.Duration, atEachStep ...func()) {
	for end := r.now.Add(d); r.now.Before(end); r.now = r.now.Add(stepInterval) {
		replies := r.replies
		r.replies = nil
		for _, reply := range replies {
			r.receive(reply, r.now)
		}
		if r.now.Nanosecond() == 0 {
			r.tick(r.now)
		}
		for _, do := range atEachStep {
			do()
		}
		r.step(r.now)
	}
}

// retransmit sends a segment as TCP would, until it arrives or is reset, and returns how often it was sent again.
func (r *rig) retransmit(c model.Connection, atEachStep ...func()) (retransmissions int) {
	delete(r.delivered, c)
	for ; retransmissions < 8; retransmissions++ {
		r.send(c)
		for end := r.now.Add(200 * time.Millisecond << retransmissions); r.now.Before(end); {
			if r.delivered[c] != "" || r.wasReset[c] {
				return retransmissions
			}
			r.pass(stepInterval, atEachStep...)
		}
	}
	r.Fatalf("%s was neither delivered nor reset", c)
	return 0
}

func ipPacket(source, dest netip.Addr, protocol byte, payload []byte) []byte {
	if source.Is6() {
		header := []byte{6 << 4, 0, 0, 0, byte(len(payload) >> 8), byte(len(payload)), protocol, 64}
		return slices.Concat(header, source.AsSlice(), dest.AsSlice(), payload)
	}
	length := ipv4HeaderSize + len(payload)
	header := []byte{4<<4 | 5, 0, byte(length >> 8), byte(length), 0, 0, 0, 0, 64, protocol, 0, 0}
	return slices.Concat(header, source.AsSlice(), dest.AsSlice(), payload)
}

func segment(from, to netip.AddrPort) []byte {
	ports := binary.BigEndian.AppendUint16(binary.BigEndian.AppendUint16(nil, from.Port()), to.Port())
	return ipPacket(from.Addr(), to.Addr(), unix.IPPROTO_TCP, append(ports, make([]byte, 16)...))
}

// tooBig is an error about a segment to the client. Its checksums are blank.
func tooBig(c model.Connection, dest netip.Addr) []byte {
	protocol := model.PerFamily[byte]{unix.IPPROTO_ICMP, unix.IPPROTO_ICMPV6}[c.Family()]
	icmp := append(make([]byte, icmpHeaderSize), segment(c.Frontend, c.Client)...)
	return ipPacket(c.Client.Addr().Next(), dest, protocol, icmp)
}
