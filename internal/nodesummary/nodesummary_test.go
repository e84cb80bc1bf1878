package nodesummary

import (
	"fmt"
	"math/rand/v2"
	"net/netip"
	"os"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/fairlead-lb/fairlead/internal/expect"
	"github.com/fairlead-lb/fairlead/internal/model"
)

var renewed = time.Date(2026, time.March, 1, 12, 0, 0, 0, time.UTC)

// randomNodes have only the fields that a summary keeps.
func randomNodes(random *rand.Rand, count int) []*model.Node {
	sometimes := func() bool { return random.IntN(4) == 0 }
	var nodes []*model.Node
	for i := range count {
		node := &model.Node{
			Name:               fmt.Sprint("worker-", i),
			ShuttingDown:       sometimes(),
			Deleting:           sometimes(),
			NetworkUnavailable: sometimes(),
			ExcludedFromLB:     sometimes(),
			Cordoned:           sometimes(),
			Drained:            sometimes(),
		}
		for n := range random.IntN(3) {
			node.Addrs = append(node.Addrs, netip.AddrFrom4([4]byte{10, byte(n), 0, byte(i)}),
				netip.AddrFrom16([16]byte{0xfd, byte(n), 15: byte(i)}))
			node.PodCIDRs = append(node.PodCIDRs, netip.PrefixFrom(netip.AddrFrom4([4]byte{172, byte(n), byte(i)}), 24))
		}
		node.InternalIPs = random.IntN(len(node.Addrs) + 1)
		nodes = append(nodes, node)
	}
	return nodes
}

func encode(t testing.TB, nodes []*model.Node) []Document {
	t.Helper()
	encoded, err := Encode(nodes)
	if err != nil {
		t.Fatal(err)
	}
	index, err := encoded.Index(renewed)
	if err != nil {
		t.Fatal(err)
	}
	return append(encoded.Parts[:], index)
}

func decodeAll(documents []Document) map[string]*Decoded {
	decoded := map[string]*Decoded{}
	for _, document := range documents {
		decoded[document.Name] = Decode(document)
	}
	return decoded
}

func TestNodesComeBackAsTheyWere(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	for _, count := range []int{0, 1, 200} {
		nodes := randomNodes(random, count)
		summary, err := Assemble(decodeAll(encode(t, nodes)))
		if err != nil {
			t.Fatal(err)
		}
		want := map[string]*model.Node{}
		for _, node := range nodes {
			want[node.Name] = node
			expect.Alike(t, node, Reduce(node))
		}
		expect.Alike(t, want, summary.Nodes())
		expect.Alike(t, renewed, summary.Renewed)
	}
}

func TestAChangeRewritesOnePartAndTheIndex(t *testing.T) {
	nodes := randomNodes(rand.New(rand.NewPCG(3, 4)), 200)
	before := encode(t, nodes)
	slices.Reverse(nodes)
	for _, node := range nodes {
		node.Ready = true // no agent needs that of another
	}
	expect.Alike(t, before, encode(t, nodes))

	nodes[7].Drained = !nodes[7].Drained
	changed := slices.DeleteFunc(encode(t, nodes), func(d Document) bool { return slices.Contains(before, d) })
	if len(changed) != 2 || !strings.Contains(changed[0].Text, nodes[7].Name) || changed[1].Name != IndexName {
		t.Errorf("these have changed: %v", changed)
	}
}

func TestAnIncompleteSummaryIsRefused(t *testing.T) {
	for name, c := range map[string]struct {
		document string
		text     string // empty to delete it
		want     string
	}{
		"no index":       {IndexName, "", "ConfigMap fairlead-nodes is missing"},
		"no part":        {"fairlead-nodes-31", "", "ConfigMap fairlead-nodes-31 is missing"},
		"an edited part": {"fairlead-nodes-05", `{"other": {}}`, "do not match the checksum"},
		"an empty index": {IndexName, "{}", "do not match the checksum"},
		"not JSON":       {IndexName, "renewed: now", "summary.json in ConfigMap fairlead-nodes cannot be read"},
		"a bad address":  {"fairlead-nodes-00", `{"a": {"internalIPs": ["10.0.0"]}}`, "fairlead-nodes-00 cannot be"},
	} {
		documents := decodeAll(encode(t, randomNodes(rand.New(rand.NewPCG(5, 6)), 100)))
		delete(documents, c.document)
		if c.text != "" {
			documents[c.document] = Decode(Document{Name: c.document, Text: c.text})
		}
		if _, err := Assemble(documents); err == nil || !strings.Contains(err.Error(), c.want) {
			t.Errorf("%s: got %v, want %q", name, err, c.want)
		}
	}
}

// During an upgrade, agents read what an allocator of another release has written.
func TestTheFormatStays(t *testing.T) {
	node := &model.Node{
		Name:         "a",
		Addrs:        []netip.Addr{netip.MustParseAddr("10.0.1.1"), netip.MustParseAddr("2001:db8::1")},
		InternalIPs:  1,
		PodCIDRs:     model.Prefixes{netip.MustParsePrefix("10.244.1.0/24")},
		ShuttingDown: true, Deleting: true, NetworkUnavailable: true,
		ExcludedFromLB: true, Cordoned: true, Drained: true,
	}
	documents := slices.DeleteFunc(encode(t, []*model.Node{node}), func(d Document) bool { return d.Text == "{}" })
	expect.Alike(t, []Document{
		{"fairlead-nodes-03", `{"a":{"internalIPs":["10.0.1.1"],"externalIPs":["2001:db8::1"],` +
			`"podCIDRs":["10.244.1.0/24"],"shuttingDown":true,"deleting":true,"networkUnavailable":true,` +
			`"excludedFromLB":true,"cordoned":true,"drained":true}}`},
		{"fairlead-nodes", `{"renewed":"2026-03-01T12:00:00Z",` +
			`"checksum":"cc4c6570a3d2d74ac198d5082ffb7ce48324e1da98ade6724a9f4577aaf042a5"}`},
	}, documents)
}

func TestTheAllocatorsRoleNamesEveryDocument(t *testing.T) {
	role, err := os.ReadFile("../../manifests/base/allocator.yaml")
	if err != nil {
		t.Fatal(err)
	}
	for _, document := range encode(t, nil) {
		if !strings.Contains(string(role), "- "+document.Name+"\n") {
			t.Errorf("the allocator may not write %s", document.Name)
		}
	}
}
