package doctor

import (
	"errors"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/fairlead-lb/fairlead/internal/linux/sysctl"
)

// dirWith makes a directory from pairs of a path and its text.
func dirWith(t *testing.T, pairs ...string) string {
	dir := t.TempDir()
	for i := 0; i < len(pairs); i += 2 {
		path := filepath.Join(dir, pairs[i])
		if err := errors.Join(os.MkdirAll(filepath.Dir(path), 0o700), os.WriteFile(path, []byte(pairs[i+1]), 0o600)); err != nil {
			t.Fatal(err)
		}
	}
	return dir
}

func TestEachFindingHasItsLevelAndARemedy(t *testing.T) {
	table := func(count, size string) Finding {
		return conntrack(sysctl.Tree(dirWith(t, "netfilter/nf_conntrack_count", count, "netfilter/nf_conntrack_max", size)))
	}
	loaded, bare := sysctl.Tree(dirWith(t, "ipv4/vs/conntrack", "0")), sysctl.Tree(dirWith(t))
	all := dirWith(t, "modules.dep", "k/"+strings.Join(needed[1:], ".ko.xz:\nk/")+".ko:\n", "modules.builtin", "k/ip_vs.ko")
	for _, c := range []struct {
		got    Finding
		level  Level
		detail string
	}{
		{table("10", "262144"), OK, "10 of 262144"},
		{table("200000", "262144"), Warn, "200000 of 262144"},
		{table("262000", "262144"), Fail, "get dropped"},
		{table("10", "65536"), Warn, "small"},
		{conntrack(bare), Warn, "not loaded"},
		{nftVersion("nftables v1.0.10 (x)\n", nil), OK, "v1.0.10"},
		{nftVersion("nftables v0.9.8 (x)\n", nil), Fail, "too old"},
		{nftVersion("", os.ErrNotExist), Fail, "does not run"},
		{sysctls(loaded, false)[0], Warn, "net.ipv4.vs.conntrack is 0"},
		{sysctls(loaded, true)[0], Fail, "net.ipv4.vs.conntrack is 0"},
		{modules(all, loaded)[0], OK, "all are there"},
		{modules(all, bare)[0], Warn, "not loaded"},
		{modules(dirWith(t, "modules.dep", "k/ip_vs_rr.ko:"), bare)[0], Fail, "lacks ip_vs, dummy"},
		{modules(dirWith(t), loaded)[0], OK, "not here to show"},
		{modules(dirWith(t), bare)[0], Fail, "has no modules"},
	} {
		if c.got.Level != c.level || !strings.Contains(c.got.Detail, c.detail) || (c.got.Remedy == "") != (c.level == OK) {
			t.Errorf("got %+v, want %s with %q", c.got, c.level, c.detail)
		}
	}
}
