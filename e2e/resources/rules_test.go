package resources

import (
	"fmt"
	"strings"
	"testing"

	"github.com/fairlead-lb/fairlead/e2e/lab/manual"
	"github.com/fairlead-lb/fairlead/internal/expect"
)

const (
	router    = "address: 10.0.1.1, asn: 1, "
	addresses = "addresses: [203.0.113.0/24], "
)

// mistakes were all stored without complaint before the rules of manifests/resources.
var mistakes = []struct{ kind, spec, says string }{
	{peer, "asn: 1, address: 224.0.0.5", "not a multicast or unspecified one"},
	{peer, `asn: 1, address: "FF0E::1"`, "not a multicast or unspecified one"},
	{peer, "asn: 1, address: 0.0.0.0", "not a multicast or unspecified one"},
	{peer, `asn: 1, address: " :: "`, "not a multicast or unspecified one"},
	{peer, `asn: 1, address: "fe80::1"`, "as in fe80::1%eth0"},
	{peer, `asn: 1, address: "fe80::1%"`, "as in fe80::1%eth0"},
	{peer, `asn: 1, address: "fd00::1%eth0"`, "as in fe80::1%eth0"},
	{peer, `asn: 1, interface: "eth0, eth1"`, "give one link's name"},
	{peer, router + `communities: [no-export, "70000:1"]`, `for "70000:1", give two numbers up to 65535`},
	{peer, router + `communities: ["1:2:4294967296"]`, "three up to 4294967295"},
	{peer, router + "nodeSelector: {matchExpressions: [{key: rack, operator: In}]}", `for "rack", give values with In`},
	{peer, router + "nodeSelector: {matchExpressions: [{key: a, operator: Exists, values: [b]}]}", "none with Exists"},
	{peer, router + `nodeSelector: {matchLabels: {"rack=a": ""}}`, "give each label's key"},
	{pool, "addresses: [203.0.113.1, 203.0.113.0/33]", `for "203.0.113.0/33", give one range of routable`},
	{pool, "addresses: [203.0.113.1-9]", "both in full"},
	{pool, `addresses: ["203.0.113.1,203.0.113.2"]`, "give one range"},
	{pool, "addresses: [203.0.113.1-203.0.113.2-203.0.113.3]", "give one range"},
	{pool, `addresses: [""]`, "give one range"},
	{pool, "addresses: [0.0.0.0/0]", "routable unicast"},
	{pool, `addresses: ["fe80::/64"]`, "routable unicast"},
	{pool, `addresses: ["203.0.113.1-2001:db8::1"]`, "one range for IPv4 and another for IPv6"},
	{pool, "addresses: [203.0.113.10 - 203.0.113.9]", "put the lower address"},
	{pool, `addresses: ["2001:db8::10-2001:DB8::F"]`, "put the lower address"},
	{pool, addresses + "namespaceSelector: {matchExpressions: [{key: a, operator: NotIn, values: []}]}", "give values"},
	{advertisement, `bgp: {communities: ["large:1:65536"]}`, "two numbers up to 65535"},
	{advertisement, `layer2: {interfaces: [eth0, "eth0:1"]}`, `for "eth0:1", give one link's name`},
	{advertisement, `layer2: {interfaces: [" "]}`, "give one link's name"},
}

func TestMistakesAreRefusedWithTheirRemedy(t *testing.T) {
	installPresentCRDs(t)
	for _, mistake := range mistakes {
		object := newObject(t, mistake.kind, mistake.spec)
		expect.Says(t, fmt.Sprint(tryCreating(t, object)), mistake.says)
		if len(issuesOf(object)) == 0 {
			t.Errorf("the parser accepts %s", mistake.spec)
		}
	}
	expect.Says(t, fmt.Sprint(tryCreating(t, newObject(t, peer, router+"vrf: a/b"))), "give one link's name")
	for _, spec := range []string{"bgp: {peers: []}", "layer2: {interfaces: []}"} {
		expect.Says(t, fmt.Sprint(tryCreating(t, newObject(t, advertisement, spec))), "at least 1 items")
	}
}

// A rule that runs out of its budget refuses the object.
func TestLargestObjectsAreWithinTheCostLimits(t *testing.T) {
	installPresentCRDs(t)
	repeat := func(count int, format string) string {
		var items []string
		for i := range count {
			items = append(items, fmt.Sprintf(format, i))
		}
		return strings.Join(items, ", ")
	}
	fullPool := func(item string) string {
		return "addresses: [" + strings.Repeat(fmt.Sprintf(`"%-128s", `, item), 1024) + "]"
	}
	labels := repeat(1000, strings.Repeat("a", 253)+"/"+strings.Repeat("b", 59)+"%d: c")
	for _, c := range []struct{ kind, spec string }{
		{pool, fullPool("203.100.113.100-203.100.113.200")},
		{pool, fullPool("2001:1db8:1111:2222:3333:4444:5555:6666-2001:1db8:1111:2222:3333:4444:5555:7777")},
		{pool, fullPool("2001:1db8:1111:2222:3333:4444:5555:6666/128")},
		{peer, router + "communities: [" + repeat(64, `"4294967295:4294967295:%d"`) + "]"},
		{peer, router + "nodeSelector: {matchLabels: {" + labels + "}}"},
		{peer, router + "nodeSelector: {matchExpressions: [" + repeat(1000, "{key: a%d, operator: Exists}") + "]}"},
	} {
		object := newObject(t, c.kind, c.spec)
		expect.Alike(t, nil, issuesOf(object))
		if err := tryCreating(t, object); err != nil {
			t.Errorf("%.80s: %.500s", c.spec, err)
		}
	}
}

func TestExamplesOfTheReferenceAreAccepted(t *testing.T) {
	installPresentCRDs(t)
	for _, heading := range []string{peer, pool, advertisement, "Label selectors"} {
		examples := manual.Root(root).Blocks(t, "docs/reference/resources.md", "## "+heading, "yaml")
		for text := range strings.SplitSeq(strings.Join(examples, "---\n"), "---\n") {
			object := decode(t, text)
			must(t, tryCreating(t, object))
			expect.Alike(t, nil, issuesOf(object))
		}
	}
}
