// Package kernel holds the real kernel to what the dataplane assumes of it. It needs no cluster.
package kernel

import (
	"net/netip"
	"os"
	"os/exec"
	"testing"
	"time"

	"github.com/fairlead-lb/fairlead/e2e/lab/machine"
	"github.com/fairlead-lb/fairlead/internal/dataplane"
	"github.com/fairlead-lb/fairlead/internal/dataplane/dataplanetest"
	"github.com/fairlead-lb/fairlead/internal/linux/ipvs"
	"github.com/fairlead-lb/fairlead/internal/linux/localroute"
	"github.com/fairlead-lb/fairlead/internal/linux/nft"
)

func TestMain(m *testing.M) { os.Exit(machine.Main(machine.Config{}, m.Run)) }

func TestRealKernelKeepsTheContract(t *testing.T) {
	for _, addr := range dataplanetest.SourceAddrs {
		if output, err := exec.Command("ip", "address", "add", netip.PrefixFrom(addr, addr.BitLen()).String(), "dev", "lo").CombinedOutput(); err != nil {
			t.Fatalf("%v: %s", err, output)
		}
	}
	rules, err := nft.Open(time.Minute)
	if err != nil {
		t.Fatal(err)
	}
	defer rules.Close()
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
	dataplanetest.RunContract(t, dataplane.Kernel{Rules: rules, Routes: routes, Servers: servers, Ledger: ipvs.OwnedServers(t.TempDir())})
}
