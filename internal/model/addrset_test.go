package model_test

import (
	"maps"
	"math/rand/v2"
	"net/netip"
	"slices"
	"strings"
	"testing"

	"github.com/fairlead-lb/fairlead/internal/expect"
	"github.com/fairlead-lb/fairlead/internal/model"
)

func TestAddrSetIsReadableWhileItIsSmall(t *testing.T) {
	set := model.AddrSet{}
	for _, text := range strings.Fields("203.0.113.255 203.0.113.0 203.0.113.1 203.0.113.2 2001:db8::1ff 10.0.0.7") {
		set.Add(netip.MustParseAddr(text))
	}
	expect.Equal(t, []string{"10.0.0.7", "203.0.113.0-203.0.113.2,203.0.113.255", "2001:db8::1ff"}, set.Texts())

	alternate := model.AddrSet{}
	for i := range 128 {
		alternate.Add(netip.AddrFrom4([4]byte{203, 0, 113, byte(2 * i)}))
	}
	expect.Equal(t, []string{"203.0.113.0/24 " + strings.Repeat("q", 42) + "o"}, alternate.Texts())
}

func TestAddrSetSurvivesItsText(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 1))
	for range 200 {
		set := model.AddrSet{}
		want := map[netip.Addr]bool{}
		share := random.Float64() * random.Float64() * 2
		for _, first := range []string{"203.0.112.200", "2001:db8::fff0"} {
			addr := netip.MustParseAddr(first)
			for range 400 {
				if random.Float64() < share {
					set.Add(addr)
					want[addr] = true
				}
				expect.Equal(t, want[addr], set.Has(addr))
				addr = addr.Next()
			}
		}
		parsed, err := model.ParseAddrSet(set.Texts())
		expect.Equal(t, nil, err)
		expect.Equal(t, len(want), parsed.Len())
		if !slices.Equal(slices.SortedFunc(maps.Keys(want), netip.Addr.Compare), slices.Collect(parsed.All())) {
			t.Fatalf("%q has other addresses than were added", set.Texts())
		}
	}
}

func TestAddrSetRefusesWhatItWouldNotWrite(t *testing.T) {
	bitmap := " " + strings.Repeat("q", 42) + "o"
	for _, text := range []string{
		"", "web", "10.0.0.9-10.0.0.1", "10.0.0.1-10.0.1.1", "::-ffff::", "10.0.0.1-::1", "10.0.0.1,",
		"10.0.0.0/24", "10.0.0.0/24 qq", "10.0.0.0/8" + bitmap, "10.0.0.1/24" + bitmap, "::/24" + bitmap,
	} {
		if set, err := model.ParseAddrSet([]string{text}); err == nil {
			t.Errorf("%q is taken for %q", text, set.Texts())
		}
	}
}

func FuzzAddrSet(f *testing.F) {
	f.Add("203.0.113.0-203.0.113.2,203.0.113.255")
	f.Add("2001:db8::/120 " + strings.Repeat("q", 42) + "o")
	f.Add("::ffff:10.0.0.1,fe80::1%eth0")
	f.Fuzz(func(t *testing.T, text string) {
		set, err := model.ParseAddrSet([]string{text})
		if err != nil {
			return
		}
		again, err := model.ParseAddrSet(set.Texts())
		if err != nil || !maps.Equal(set, again) {
			t.Errorf("%q became %q: %v", text, set.Texts(), err)
		}
	})
}
