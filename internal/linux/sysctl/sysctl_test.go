package sysctl

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/fairlead-lb/fairlead/internal/model"
)

// files maps paths under net to their text. The kernel ends a value with a
// newline and Ensure does not, which shows whether a file was written.
type files map[string]string

func (f files) tree(t *testing.T) Tree {
	t.Helper()
	root := t.TempDir()
	for name, text := range f {
		path := filepath.Join(root, name)
		if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
			t.Fatal(err)
		}
		if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
			t.Fatal(err)
		}
	}
	return Tree(root)
}

func (f files) mustBeIn(t *testing.T, tree Tree) {
	t.Helper()
	for name, want := range f {
		if got, err := os.ReadFile(filepath.Join(string(tree), name)); err != nil || string(got) != want {
			t.Errorf("%s holds %q (%v), want %q", name, got, err, want)
		}
	}
}

func TestRequiredSettingsAreWrittenOnlyWhereNeeded(t *testing.T) {
	// 1, 2 and 8 keep quiet about a VIP too; 4 to 7 are reserved.
	for arpIgnore, want := range map[string]string{
		"0\n": "3", "1\n": "1\n", "2\n": "2\n", "3\n": "3\n", "4\n": "3", "8\n": "8\n",
	} {
		after := files{
			"ipv4/ip_forward":                   "1",
			"ipv4/vs/conntrack":                 "1",
			"ipv4/vs/conn_reuse_mode":           "1",
			"ipv4/vs/expire_nodest_conn":        "1",
			"ipv4/vs/expire_quiescent_template": "1",
			"ipv4/conf/all/arp_announce":        "2",
			"ipv4/conf/all/arp_ignore":          want,
		}
		before := files{}
		for name := range after {
			before[name] = "0\n"
		}
		before["ipv4/conf/all/arp_ignore"] = arpIgnore
		tree := before.tree(t)
		if err := tree.Ensure(Required()); err != nil {
			t.Fatal(err)
		}
		after.mustBeIn(t, tree)
	}
}

func TestALinksStricterARPIgnoreIsNotOverruled(t *testing.T) {
	const all, later, vlan = "ipv4/conf/all/arp_ignore", "ipv4/conf/default/arp_ignore", "ipv4/conf/eth0.7/arp_ignore"
	for _, c := range []struct{ before, after files }{
		{files{all: "0\n", later: "0\n", vlan: "0\n"}, files{all: "3", later: "0\n", vlan: "0\n"}},
		{files{all: "0\n", later: "0\n", vlan: "8\n"}, files{all: "3", later: "0\n", vlan: "8\n"}},
		{files{all: "0\n", later: "0\n", vlan: "2\n"}, files{all: "1", later: "3", vlan: "2\n"}},
		{files{all: "0\n", later: "1\n", vlan: "0\n"}, files{all: "1", later: "1\n", vlan: "0\n"}},
	} {
		tree := c.before.tree(t)
		if err := tree.Ensure([]Setting{arpIgnore()}); err != nil {
			t.Fatal(err)
		}
		c.after.mustBeIn(t, tree)
	}
}

func TestEnsureNamesEveryFailureAndGoesOn(t *testing.T) {
	tree := files{"garbled": "on\n", "good": "0\n"}.tree(t)
	err := tree.Ensure([]Setting{
		{Name: "net.missing", Value: 1},
		{Name: "net.garbled", Value: 2},
		{Name: "net.good", Value: 3},
	})
	if err == nil || !strings.Contains(err.Error(), "net.missing=1") ||
		!strings.Contains(err.Error(), "net.garbled=2") {
		t.Errorf("got %v, want both failures with the wanted values", err)
	}
	files{"garbled": "on\n", "good": "3"}.mustBeIn(t, tree)
}

func TestConntrackSettings(t *testing.T) {
	for _, c := range []struct {
		name string
		in   model.ConntrackSettings
		want map[string]int
	}{
		{"zero leaves everything, whatever the minimum", model.ConntrackSettings{Min: 1000}, map[string]int{}},
		{
			"the table grows with the cores",
			model.ConntrackSettings{MaxPerCore: 1000, Min: 400},
			map[string]int{"max": 8000, "buckets": 2000},
		},
		{
			"the minimum holds",
			model.ConntrackSettings{MaxPerCore: 10, Min: 400},
			map[string]int{"max": 400, "buckets": 100},
		},
		{
			"timeouts are in seconds",
			model.ConntrackSettings{
				TCPEstablished: time.Hour, TCPCloseWait: time.Minute, UDP: time.Second, UDPStream: 2 * time.Second,
			},
			map[string]int{
				"tcp_timeout_established": 3600, "tcp_timeout_close_wait": 60,
				"udp_timeout": 1, "udp_timeout_stream": 2,
			},
		},
		{"liberal is a switch", model.ConntrackSettings{TCPBeLiberal: true}, map[string]int{"tcp_be_liberal": 1}},
	} {
		got := map[string]int{}
		for _, s := range Conntrack(c.in, 8) {
			got[strings.TrimPrefix(s.Name, "net.netfilter.nf_conntrack_")] = s.Value
		}
		if diff := cmp.Diff(c.want, got); diff != "" {
			t.Errorf("%s (-want +got):\n%s", c.name, diff)
		}
	}
}

func TestConntrackTableGrowsAndNeverShrinks(t *testing.T) {
	const size, buckets = "netfilter/nf_conntrack_max", "netfilter/nf_conntrack_buckets"
	for _, c := range []struct{ before, after files }{
		{files{size: "3999\n", buckets: "999\n"}, files{size: "4000", buckets: "1000"}},
		{files{size: "4001\n", buckets: "1001\n"}, files{size: "4001\n", buckets: "1001\n"}},
	} {
		tree := c.before.tree(t)
		if err := tree.Ensure(Conntrack(model.ConntrackSettings{MaxPerCore: 1000}, 4)); err != nil {
			t.Fatal(err)
		}
		c.after.mustBeIn(t, tree)
	}
}
