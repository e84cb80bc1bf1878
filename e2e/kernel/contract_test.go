// Package kernel holds the real kernel to what the dataplane assumes of it. It needs no cluster.
package kernel

import (
	"flag"
	"net/netip"
	"os"
	"os/exec"
	"testing"
	"time"

	"github.com/fairlead-lb/fairlead/e2e/lab/machine"
	"github.com/fairlead-lb/fairlead/e2e/lab/tools"
	"github.com/fairlead-lb/fairlead/internal/dataplane"
	"github.com/fairlead-lb/fairlead/internal/dataplane/dataplanetest"
	"github.com/fairlead-lb/fairlead/internal/linux/ipvs"
	"github.com/fairlead-lb/fairlead/internal/linux/localroute"
)

var native = flag.Bool("native", false, "run on this machine's kernel even without IPVS, which the contract needs")

func TestMain(m *testing.M) {
	flag.Parse()
	os.Exit(machine.Main(machine.Config{AnyKernel: *native, Fetch: tools.Cache.FetchNFTs}, m.Run))
}

func runIP(t *testing.T, args ...string) string {
	t.Helper()
	output, err := exec.Command("ip", args...).CombinedOutput()
	if err != nil {
		t.Fatalf("%v: %s", err, output)
	}
	return string(output)
}

func TestRealKernelKeepsTheContract(t *testing.T) {
	for _, addr := range dataplanetest.SourceAddrs {
		runIP(t, "address", "add", netip.PrefixFrom(addr, addr.BitLen()).String(), "dev", "lo")
	}
	runIP(t, "route", "add", "broadcast", dataplanetest.Broadcast.String(), "dev", "lo", "table", "local")
	rules := openRules(t)
	routes, err := localroute.Open(time.Minute)
	if err != nil {
		t.Fatal(err)
	}
	defer routes.Close()
	servers, err := ipvs.Open(time.Minute)
	if err != nil {
		t.Fatal(err)
	}
	defer servers.Close()
	dataplanetest.RunContract(t, dataplane.Kernel{
		Rules:   rules,
		Routes:  routes,
		Servers: servers,
		Owned:   ipvs.OwnedServers(t.TempDir()),
	})
}
