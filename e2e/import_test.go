package e2e

import (
	"context"
	"net/netip"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"golang.org/x/tools/txtar"
	corev1 "k8s.io/api/core/v1"

	"github.com/fairlead-lb/fairlead/e2e/lab"
)

// importScenario returns what the import prints for the files of one of its scenarios.
func (t test) importScenario(name string) string {
	t.Helper()
	archive, err := txtar.ParseFile("../internal/metallb/testdata/" + name + ".txtar")
	t.Must(err)
	files, err := txtar.FS(archive)
	t.Must(err)
	dir := t.TempDir()
	t.Must(os.CopyFS(dir, files))
	return t.shell(dc.Balancer, lab.Binary()+" import metallb "+dir+" 2>/dev/null")
}

func TestImportedResourcesAreAccepted(tt *testing.T) {
	t := newTest(tt)
	t.install()
	var all []string
	for _, name := range []string{"advertisements", "home", "list", "peers", "pools"} {
		all = append(all, t.importScenario(name))
	}
	file := filepath.Join(t.TempDir(), "fairlead.yaml")
	t.Must(os.WriteFile(file, []byte(strings.Join(all, "---\n")), 0o644))
	_, err := dc.Cluster.Kubectl(context.Background(), "create", "--dry-run=server", "--validate=strict",
		"--warnings-as-errors", "-f", file)
	t.Must(err)
}

// MetalLB tries a pool with a priority, then one with only a serviceAllocation, and then those with none.
func TestImportedPoolsAreTriedInMetalLBsOrder(tt *testing.T) {
	t := newTest(tt)
	t.install()
	t.apply(t.importScenario("pools"))
	t.allocator()
	for _, want := range []string{"198.19.2.1", "198.19.3.1", "198.19.4.0"} {
		service := dc.NewService(corev1.ServiceTypeLoadBalancer, lab.TCP)
		service.Spec.IPFamilyPolicy = nil
		t.holds(t.Service(service), netip.MustParseAddr(want))
	}
}
