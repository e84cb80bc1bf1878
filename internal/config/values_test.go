package config

import (
	"fmt"
	"net/netip"
	"strings"
	"testing"
	"time"

	"github.com/fairlead-lb/fairlead/internal/model"
)

// holds checks that a parser refuses text with a remedy, or else returns a fit
// value that it reads back from its printed form. A zero value may mean unset.
func holds[T comparable](t *testing.T, text string, parse func(string) (T, error), fit func(T) bool) {
	t.Helper()
	var zero T
	got, err := parse(text)
	switch {
	case err != nil && !strings.HasPrefix(err.Error(), "give "):
		t.Errorf("%q as %T: %q gives no remedy", text, got, err)
	case err != nil:
	case !fit(got):
		t.Errorf("%q gave the unfit %T %v", text, got, got)
	case got != zero:
		if again, err := parse(fmt.Sprint(got)); err != nil || again != got {
			t.Errorf("%q gave %v, which reads back as %v, %v", text, got, again, err)
		}
	}
}

func FuzzValues(f *testing.F) {
	for _, seed := range []string{
		"", "0", "AS65000", "10.0.0.1/8", "::ffff:10.0.0.1", "fe80::1%eth0", ":80", "1-2", "2-1", "1.5h", "1.5s",
		"api.test:6443", `a"b`,
	} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		holds(t, text, parseCIDR, func(p netip.Prefix) bool { return p.IsValid() && p == p.Masked() })
		holds(t, text, model.ParseRouter, func(a netip.Addr) bool {
			return a.IsValid() && !a.Is4In6() && !a.IsMulticast()
		})
		holds(t, text, parseRouterID, func(a netip.Addr) bool { return !a.Is6() && !a.IsUnspecified() })
		holds(t, text, parseASN, func(asn uint32) bool { return asn != 0 || text == "" })
		holds(t, text, parsePort, func(port uint16) bool { return port != 0 })
		holds(t, text, parsePortRange, func(r model.PortRange) bool { return 0 < r.First && r.First <= r.Last })
		holds(t, text, bindAddress(10256), func(a netip.AddrPort) bool { return a.Port() != 0 || text == "" })
		holds(t, text, parseMaster, func(url string) bool { return strings.Contains(url, "://") || text == "" })
		holds(t, text, parseSeconds, func(d time.Duration) bool {
			return d >= 0 && d%time.Second == 0 && d.Milliseconds() < 1<<31
		})
		holds(t, text, parseCount, func(count int) bool { return count >= 0 })
		// The name goes between quotes in a rule.
		holds(t, text, parseLinkName, func(name string) bool {
			return len(name) < 16 && !strings.ContainsAny(name, "\"\\<*; \n")
		})
	})
}
