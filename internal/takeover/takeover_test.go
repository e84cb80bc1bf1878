package takeover

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"golang.org/x/tools/txtar"
)

func TestScriptRemovesOnlyTheProxysRules(t *testing.T) {
	archive, err := txtar.ParseFile("testdata/chains.txtar")
	if err != nil || len(archive.Files) == 0 {
		t.Fatalf("no cases: %v", err)
	}
	for i := 0; i < len(archive.Files); i += 2 {
		saved, want := archive.Files[i], archive.Files[i+1]
		if diff := cmp.Diff(string(want.Data), removalScript(string(saved.Data))); diff != "" {
			t.Errorf("%s (-want +got):\n%s", saved.Name, diff)
		}
	}
}

func FuzzScriptLeavesOthersChains(f *testing.F) {
	f.Add("*nat\n:KUBE-SERVICES - [0:0]\n:cali-INPUT - [0:0]\n" +
		"-A cali-INPUT -m comment --comment \"a \\\" b\" -j KUBE-SERVICES\n")
	f.Fuzz(func(t *testing.T, saved string) {
		for line := range strings.Lines(removalScript(saved)) {
			flushesOthers := strings.HasPrefix(line, ":") && !strings.HasPrefix(line, ":KUBE-")
			deletesOthers := strings.HasPrefix(line, "-X") && !strings.HasPrefix(line, "-X KUBE-")
			if flushesOthers || deletesOthers {
				t.Errorf("the script has %q", line)
			}
		}
	})
}

// procWith returns a /proc whose process 7 has that command line, in our network namespace or in another.
func procWith(t *testing.T, cmdline string, elsewhere bool) string {
	proc := t.TempDir()
	args := strings.Fields(cmdline)
	for name, text := range map[string]string{
		"self/net/dev": "",
		"other/dev":    "",
		"7/comm":       args[0] + "\n",
		"7/cmdline":    strings.Join(args, "\x00"),
	} {
		path := filepath.Join(proc, name)
		if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
			t.Fatal(err)
		}
		if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
			t.Fatal(err)
		}
	}
	network := "../self/net"
	if elsewhere {
		network = "../other"
	}
	if err := os.Symlink(network, filepath.Join(proc, "7/net")); err != nil {
		t.Fatal(err)
	}
	return proc
}

func TestOnlyAProxyInOurNetworkCounts(t *testing.T) {
	for _, c := range []struct {
		cmdline, want string
		elsewhere     bool
	}{
		{cmdline: "kube-proxy --config=x", want: "kube-proxy is still running on this node (process 7)"},
		{cmdline: "kube-proxy", elsewhere: true},
		{cmdline: "kube-router --run-router=true", want: "--run-service-proxy=false"},
		{cmdline: "kube-router --run-service-proxy=true", want: "--run-service-proxy=false"},
		{cmdline: "kube-router --run-service-proxy=False"},
		{cmdline: "less kube-proxy"},
	} {
		_, got := scanProcesses(procWith(t, c.cmdline, c.elsewhere))
		if (got == nil) != (c.want == "") || got != nil && !strings.Contains(got.Error(), c.want) {
			t.Errorf("%s: got %v, want %q", c.cmdline, got, c.want)
		}
	}
}
