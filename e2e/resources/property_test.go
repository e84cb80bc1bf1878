package resources

import (
	"fmt"
	"math/rand/v2"
	"strconv"
	"strings"
	"testing"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
)

// typist writes values in the many ways that people do, and with their slips.
type typist struct{ *rand.Rand }

func (y typist) pick(choices ...string) string { return choices[y.IntN(len(choices))] }

// mangle returns a text in quotes, at times in capitals, with spaces around it, or with one character changed.
func (y typist) mangle(text string) string {
	if y.IntN(4) == 0 {
		text = strings.ToUpper(text)
	}
	if y.IntN(4) == 0 {
		text = y.pick("", " ", "\t", "\u00a0") + text + y.pick("", " ", "\n")
	}
	if letters := []rune(text); y.IntN(5) == 0 && len(letters) > 0 {
		at := y.IntN(len(letters))
		slip := y.pick("", "0", "f", " ", ".", ":", "-", "/", "%", "_", "é")
		text = string(letters[:at]) + slip + string(letters[at+y.IntN(2):])
	}
	return strconv.Quote(text)
}

// network returns the start of an address, and a function that gives an end for it.
func (y typist) network() (string, func() string) {
	if y.IntN(2) == 0 {
		start := y.pick("203.0.113.", "203.0.114.", "10.0.0.", "010.00.1.", "::ffff:10.0.0.", "0.0.0.", "127.0.0.",
			"169.254.0.", "224.0.0.", "240.0.0.", "255.255.255.", "64:ff9b::10.0.0.")
		return start, func() string { return y.pick("0", "1", "9", "10", "010", "100", "255") }
	}
	start := y.pick("2001:db8::", "2001:db8::1:", "2001:0db8:0:0:0:0:0:", "fd00:1::", "::", "::ffff:a00:", "fe80::",
		"ff02::", "ff0e::")
	return start, func() string { return y.pick("", "0", "1", "9", "a", "f", "10", "0a", "00001", "ffff") }
}

func (y typist) addressRange() string {
	start, end := y.network()
	first := start + end()
	switch y.IntN(6) {
	case 0:
		return first
	case 1, 2:
		return first + y.pick("/", "/", " / ") + y.pick("0", "1", "8", "24", "024", "32", "64", "120", "128")
	case 3:
		start, end = y.network()
	}
	return first + y.pick("-", "-", " - ", "\u2013") + start + end()
}

func (y typist) community() string {
	number := func() string { return y.pick("0", "7", "007", "65535", "65536", "4294967295", "4294967296") }
	return y.pick("", "", "large:") + number() + ":" + number() + y.pick("", ":"+number())
}

func (y typist) link() string {
	return y.mangle(y.pick("eth0", "bond0.100", "br-ex", "enp0s31f6", "grün", "eth0:1", "a"))
}

func (y typist) selector() string {
	key := y.mangle(y.pick("a", "rack", "A_b.c-9", "example.com/rack", "a-1.b/c", strings.Repeat("k", 63)))
	value := y.mangle(y.pick("", "a", "1", "A_b.c-9", strings.Repeat("v", 63)))
	if y.IntN(2) == 0 {
		return fmt.Sprintf("{matchLabels: {%s: %s}}", key, value)
	}
	return fmt.Sprintf("{matchExpressions: [{key: %s, operator: %s, %s}]}", key,
		y.pick("In", "NotIn", "Exists", "DoesNotExist"), y.pick("", "values: []", "values: ["+value+"]"))
}

// spec returns one in which a single value is random.
func (y typist) spec() (kind, spec string) {
	switch y.IntN(12) {
	case 0, 1:
		start, end := y.network()
		return peer, "asn: 1, address: " + y.mangle(start+end()+y.pick("", "", "%eth0"))
	case 2:
		return peer, y.pick("asn: 1, interface: ", router+"vrf: ") + y.link()
	case 3:
		return advertisement, "layer2: {interfaces: [" + y.link() + "]}"
	case 4:
		return advertisement, "bgp: {communities: [" + y.mangle(y.community()) + "]}"
	case 5:
		return peer, router + "nodeSelector: " + y.selector()
	case 6:
		return pool, addresses + "serviceSelector: {matchLabels: {a: b}, or: [" + y.selector() + "]}"
	}
	return pool, "addresses: [" + y.mangle(y.addressRange()) + "]"
}

func TestLaterRulesRefuseNothingThatTheParserAccepts(t *testing.T) {
	const count = 1200
	installPresentCRDs(t)
	y := typist{rand.New(rand.NewPCG(1, 2))}
	var refused []*unstructured.Unstructured
	valid, caught := 0, 0
	for range count {
		kind, spec := y.spec()
		object := newObject(t, kind, spec)
		err := tryCreating(t, object)
		if !apierrors.IsInvalid(err) {
			must(t, err)
		}
		switch {
		case len(issuesOf(object)) == 0:
			valid++
			if err != nil {
				refused = append(refused, object)
			}
		case err != nil:
			caught++
		}
	}
	t.Logf("Of %d specs the parser accepts %d, and the API server refuses %d of the others", count, valid, caught)
	if valid < count/4 || caught < count/4 {
		t.Error("too few of one sort to show anything")
	}

	// The markers in internal/api are stricter than the parser in places, as with an address's leading zeros.
	for kind := range wrongSelectors {
		installEarlierCRD(t, kind)
	}
	for _, object := range refused {
		if tryCreating(t, object) == nil {
			t.Errorf("a rule of manifests/resources refuses %q", object.Object["spec"])
		}
	}
}
