package ipvs

import (
	"net/netip"
	"slices"
	"strings"
	"testing"

	"github.com/fairlead-lb/fairlead/internal/model"
)

func TestGatherFindsWhatADumpHides(t *testing.T) {
	// A word is a dump, and a letter a virtual server. Each case must take all its dumps.
	for _, script := range []string{
		"abc abc abc",
		"ac ac abc abc abc",
		"abc ac ac ac",
		"abbc abc abc abc",
		"ab ac ab ac ab ac ab ac ab ac",
	} {
		dumps := strings.Fields(script)
		servers, err := listStable(func() (dump []VirtualServer, _ error) {
			if len(dumps) == 0 {
				t.Fatalf("%s: it asks for more", script)
			}
			for _, letter := range []byte(dumps[0]) {
				at := netip.AddrPortFrom(netip.IPv6Loopback(), uint16(letter))
				dump = append(dump, VirtualServer{Key: model.KeyOf(at, 0)})
			}
			dumps = dumps[1:]
			return dump, nil
		})
		var got []rune
		for _, s := range servers {
			got = append(got, rune(s.Key.Port()))
		}
		slices.Sort(got)
		if err != nil || string(got) != "abc" || len(dumps) > 0 {
			t.Errorf("%s: got %q, %v, with %d dumps left", script, string(got), err, len(dumps))
		}
	}
}
