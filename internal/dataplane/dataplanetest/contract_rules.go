package dataplanetest

import (
	"net/netip"
	"slices"
	"testing"

	"github.com/fairlead-lb/fairlead/internal/linux/nft"
	"github.com/fairlead-lb/fairlead/internal/model"
)

var settings = nft.Settings{RuleSettings: model.RuleSettings{
	PodLink:   "pod*",
	NodePorts: model.PortRange{First: 30000, Last: 32767},
}}

func refused(t *testing.T, what string, err error) {
	t.Helper()
	if err == nil {
		t.Fatalf("%s succeeded", what)
	}
}

func testNoTable(t *testing.T, k nft.Kernel) {
	refused(t, "a change with no table", k.Change(nil, []nft.Element{nft.Guard(samples[model.IPv4].vip)}))
	hasMode(t, k, nft.Absent)
	listsElements(t, k, nil)
	for _, want := range []bool{false, true} {
		if present, err := k.Present(settings); err != nil || present != want {
			t.Fatalf("present is %t, %v; want %t", present, err, want)
		}
		expect(t, k.Replace(t.Context(), settings, nil), nil)
	}
	hasMode(t, k, nft.Active)

	staging := settings
	staging.Staging = true
	expect(t, k.Replace(t.Context(), staging, nil), nil)
	hasMode(t, k, nft.Staging)
	expect(t, k.Replace(t.Context(), settings, nil), nil)
	hasMode(t, k, nft.Active)
}

func hasMode(t *testing.T, k nft.Kernel, want nft.Mode) {
	t.Helper()
	if got, err := k.Mode(); err != nil || got != want {
		t.Fatalf("the mode is %s, %v; want %s", got, err, want)
	}
}

// listsElements checks that the table has these elements and no others.
func listsElements(t *testing.T, k nft.Kernel, want []nft.Element) {
	t.Helper()
	got, err := k.List()
	expect(t, err, nil)
	missing := map[nft.Element]bool{}
	for _, e := range want {
		missing[e] = true
	}
	for _, e := range got {
		if !missing[e] {
			t.Fatalf("the list has %v, which is not wanted or is there twice", e)
		}
		delete(missing, e)
	}
	for e := range missing {
		t.Fatalf("the list lacks %d elements, such as %v", len(missing), e)
	}
}

func holdsElements(t *testing.T, k nft.Kernel, elements []nft.Element, want bool) {
	t.Helper()
	for _, e := range elements {
		if has, err := k.Has(e); err != nil || has != want {
			t.Fatalf("looking for %v gave %t, %v", e, has, err)
		}
	}
}

func testElements(t *testing.T, k nft.Kernel, s sample) {
	ctx, key := t.Context(), s.key(model.SCTP)
	all := nft.ElementsOf(&model.Frontend{
		Key:        key,
		Kind:       model.LoadBalancerIP,
		Binding:    model.VIP,
		Policy:     model.PolicyLocal,
		Verdict:    model.Drop,
		HealthPort: 30000,
		Sources:    model.Sources{Restricted: true, Ranges: model.Prefixes{s.wide}},
		Detour:     &model.Frontend{Key: model.KeyOf(s.backend, 0)},
		Backends:   model.Backends{{Addr: model.Pack(s.backend), Local: true}},
	})
	extra := []nft.Element{{Set: nft.Refused, Key: key}}

	expect(t, k.Replace(ctx, settings, all), nil)
	holdsElements(t, k, all, true)
	listsElements(t, k, all)
	expect(t, k.Change(nil, all), nil) // adding again is no error
	refused(t, "removing a missing element", k.Change(append(extra, all...), nil))
	expect(t, k.Change(all, extra), nil) // so the failed change removed nothing
	holdsElements(t, k, all, false)
	holdsElements(t, k, extra, true)
	listsElements(t, k, extra)
	refused(t, "removing twice", k.Change(all[:1], nil))
	expect(t, k.Replace(ctx, settings, all), nil)
	refused(t, "removing what went with the old table", k.Change(extra, nil))
}

func testCollisions(t *testing.T, k nft.Kernel, s sample) {
	ctx, key := t.Context(), s.key(model.TCP)
	admit := func(prefix netip.Prefix) []nft.Element {
		return []nft.Element{{Set: nft.Admitted, Key: key, Range: prefix}}
	}
	detour := func(to netip.AddrPort) []nft.Element {
		return []nft.Element{{Set: nft.Detours, Key: key, Target: to}}
	}
	for _, pair := range [][2][]nft.Element{
		{admit(s.wide), admit(s.narrow)},
		{detour(s.backend), detour(key.AddrPort())},
	} {
		first, second := pair[0], pair[1]
		expect(t, k.Replace(ctx, settings, first), nil)
		err := k.Change(nil, second)
		if err == nil && second[0].Set == nft.Admitted {
			// Linux 6.1 takes a range that overlaps for one that it has. Then it must have added nothing.
			expect(t, k.Change(first, nil), nil)
			holdsElements(t, k, second, false)
			expect(t, k.Change(nil, first), nil)
		} else {
			refused(t, "adding what collides", err)
		}
		// One transaction can swap them, in either direction.
		expect(t, k.Change(first, second), nil)
		expect(t, k.Change(second, first), nil)
		expect(t, k.Change(first, nil), nil)
	}
}

// testManyElements passes the sizes of a netlink attribute and of a socket's usual buffer.
func testManyElements(t *testing.T, k nft.Kernel, s sample) {
	var many []nft.Element
	for vip := s.vip; len(many) < 15000; vip = vip.Next() {
		many = append(many, nft.Guard(vip))
	}
	ends := []nft.Element{many[0], many[len(many)-1]}
	expect(t, k.Replace(t.Context(), settings, nil), nil)
	expect(t, k.Change(nil, many), nil)
	holdsElements(t, k, ends, true)
	listsElements(t, k, many)
	expect(t, k.Change(many, nil), nil)
	refused(t, "removing many missing elements", k.Change(many, nil))
	holdsElements(t, k, ends, false)
	testManyRanges(t, k, s)
}

// testManyRanges removes so many ranges at once that the real kernel's set is rebuilt.
func testManyRanges(t *testing.T, k nft.Kernel, s sample) {
	var wide, narrow []nft.Element
	for port := range uint16(300) {
		key := model.KeyOf(netip.AddrPortFrom(s.vip, port+1), model.TCP)
		wide = append(wide, nft.Element{Set: nft.Admitted, Key: key, Range: s.wide})
		narrow = append(narrow, nft.Element{Set: nft.Admitted, Key: key, Range: s.narrow})
	}
	guard := []nft.Element{nft.Guard(s.vip)}
	expect(t, k.Replace(t.Context(), settings, wide), nil)

	refused(t, "removing a missing range among many", k.Change(slices.Concat(wide[1:], narrow[:1]), guard))
	refused(t, "removing a range twice", k.Change(slices.Concat(wide, wide[:1]), guard))
	refused(t, "removing a missing element beside many ranges", k.Change(slices.Concat(wide, guard), narrow))
	listsElements(t, k, wide)

	// What is added may be there already, or be removed by the same change.
	next := slices.Concat(narrow[:200], wide[200:], guard)
	expect(t, k.Change(wide[:250], next), nil)
	listsElements(t, k, next)
	expect(t, k.Replace(t.Context(), settings, wide), nil)
	listsElements(t, k, wide)
	expect(t, k.Change(wide, nil), nil)
	listsElements(t, k, nil)
}
