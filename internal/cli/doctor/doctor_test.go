package doctor

import (
	"errors"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/fairlead-lb/fairlead/internal/linux/host"
	"github.com/fairlead-lb/fairlead/internal/linux/sysctl"
)

// dirWith makes a directory from pairs of a path and its text.
func dirWith(t *testing.T, pairs ...string) string {
	dir := t.TempDir()
	for i := 0; i < len(pairs); i += 2 {
		path := filepath.Join(dir, pairs[i])
		if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
			t.Fatal(err)
		}
		if err := os.WriteFile(path, []byte(pairs[i+1]), 0o600); err != nil {
			t.Fatal(err)
		}
	}
	return dir
}

func TestEachFindingHasItsLevelAndARemedy(t *testing.T) {
	table := func(count, size string) Finding {
		dir := dirWith(t, "netfilter/nf_conntrack_count", count, "netfilter/nf_conntrack_max", size)
		return checkConntrack(sysctl.Tree(dir))
	}
	loaded := sysctl.Tree(dirWith(t, "ipv4/vs/conntrack", "0"))
	bare := sysctl.Tree(dirWith(t))
	all := dirWith(t,
		"modules.dep", "k/"+strings.Join(neededModules[1:], ".ko.xz:\nk/")+".ko:\n",
		"modules.builtin", "k/ip_vs.ko")
	for _, c := range []struct {
		got    Finding
		level  Level
		detail string
	}{
		{table("10", "262144"), OK, "10 of 262144"},
		{table("200000", "262144"), Warn, "200000 of 262144"},
		{table("262000", "262144"), Fail, "get dropped"},
		{table("10", "65536"), Warn, "small"},
		{checkConntrack(bare), Warn, "not loaded"},
		{trialFinding(nil), OK, "takes"},
		{trialFinding(os.ErrPermission), Fail, "could not be tried"},
		{trialFinding(os.ErrNotExist), Fail, "does not take"},
		{checkSysctls(loaded, false)[0], Warn, "net.ipv4.vs.conntrack is 0"},
		{checkSysctls(loaded, true)[0], Fail, "net.ipv4.vs.conntrack is 0"},
		{checkModules(all, loaded), OK, "all are there"},
		{checkModules(all, bare), Warn, "not loaded"},
		{checkModules(dirWith(t, "modules.dep", "k/ip_vs_rr.ko:"), bare), Fail, "lacks ip_vs, dummy"},
		{checkModules(dirWith(t), loaded), OK, "not here to show"},
		{checkModules(dirWith(t), bare), Fail, "has no modules"},
	} {
		hasRemedy := c.got.Remedy != ""
		if c.got.Level != c.level || !strings.Contains(c.got.Detail, c.detail) || hasRemedy != (c.level != OK) {
			t.Errorf("got %+v, want %s with %q", c.got, c.level, c.detail)
		}
	}
}

func TestRemedyComesFromTheErrorsTypeAndNotItsText(t *testing.T) {
	got := outcome("kernel", "", host.CheckRelease("4.19; custom"))
	if want := failure("kernel", "this kernel is Linux 4.19; custom", "upgrade the node to 5.9 or later"); got != want {
		t.Errorf("got %+v, want %+v", got, want)
	}
	got = outcome("kernel", "", errors.New("one; two"))
	if want := failure("kernel", "one; two", ""); got != want {
		t.Errorf("got %+v, want %+v", got, want)
	}
}
