package ipvs

import (
	"errors"
	"net/netip"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/fairlead-lb/fairlead/internal/model"
)

// records are in key order. Their names must outlive an upgrade.
var records = []struct {
	name string
	key  model.FrontendKey
}{
	{"tcp_10.0.1.1_30080", model.KeyOf(netip.MustParseAddrPort("10.0.1.1:30080"), model.TCP)},
	{"udp_10.0.1.1_30080", model.KeyOf(netip.MustParseAddrPort("10.0.1.1:30080"), model.UDP)},
	{
		"sctp_fd00::a_65535",
		model.KeyOf(netip.MustParseAddrPort("[fd00::a]:65535"), model.SCTP),
	},
}

// foreign names include other spellings of a record, which Erase could never remove.
var foreign = []string{
	"README", "tcp_10.0.1.1", "tcp_10.0.1.1_80.bak", "icmp_10.0.1.1_80", "TCP_10.0.1.1_80", "tcp_10.0.1.1_080",
	"tcp_10.0.1.1_65536", "tcp_FD00::A_80", "tcp_::ffff:10.0.1.1_80", "tcp_fe80::1%eth0_80", "tcp_invalid IP_80",
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func lists(t *testing.T, d OwnedServers, want ...model.FrontendKey) {
	t.Helper()
	got, err := d.List()
	slices.SortFunc(got, model.FrontendKey.Compare)
	if err != nil || !slices.Equal(got, want) {
		t.Errorf("List gave %v, %v; want %v", got, err, want)
	}
}

func TestRecordsLastUntilErased(t *testing.T) {
	d := OwnedServers(filepath.Join(t.TempDir(), "not", "yet"))
	lists(t, d)
	must(t, d.Erase(records[0].key))
	for _, r := range slices.Repeat(records, 2) { // a retry writes again
		must(t, d.Record(r.key))
		_, err := os.Stat(filepath.Join(string(d), r.name))
		must(t, err)
	}
	lists(t, d, records[0].key, records[1].key, records[2].key)
	must(t, d.Erase(records[1].key))
	lists(t, d, records[0].key, records[2].key)
}

func TestForeignFilesAreNotRecords(t *testing.T) {
	dir := t.TempDir()
	for _, name := range append([]string{records[0].name}, foreign...) {
		must(t, os.WriteFile(filepath.Join(dir, name), nil, 0o600))
	}
	lists(t, OwnedServers(dir), records[0].key)
}

// A file stands in the directory's way, since permissions do not stop root.
func TestErrorsSayWhatMustBeWritable(t *testing.T) {
	path := filepath.Join(t.TempDir(), "file")
	must(t, os.WriteFile(path, nil, 0o600))
	d := OwnedServers(path)
	lists(t, d) // so that an agent starts all the same
	for call, err := range map[string]error{"Record": d.Record(records[0].key), "Erase": d.Erase(records[0].key)} {
		if !errors.Is(err, syscall.ENOTDIR) || !strings.Contains(err.Error(), "writable directory at "+path) {
			t.Errorf("%s gave %v, want the cause, the path and the remedy", call, err)
		}
	}
}

func FuzzParseName(f *testing.F) {
	for _, r := range records {
		f.Add(r.name)
	}
	for _, text := range foreign {
		f.Add(text)
	}
	f.Fuzz(func(t *testing.T, text string) {
		key, ok := parseRecordName(text)
		if ok && (recordName(key) != text || !key.Addr().IsValid() || key.Addr().Is4In6() || key.Addr().Zone() != "") {
			t.Errorf("%q was taken for the record of %s", text, key)
		}
	})
}
