package e2e

import (
	"context"
	"encoding/json"
	"fmt"
	"net/netip"
	"reflect"
	"slices"
	"testing"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"

	"github.com/fairlead-lb/fairlead/e2e/lab"
	"github.com/fairlead-lb/fairlead/e2e/lab/labtest"
	"github.com/fairlead-lb/fairlead/internal/api"
)

// policyFlags differ from fabricFlags, so that no agent is left that started before the CRDs and seldom asks.
var policyFlags = []string{"--cluster-asn=64512"}

// beginPolicy is for a test whose agents get their peers from BGPPeers, and follow Advertisements.
func beginPolicy(tt *testing.T, flags ...string) test {
	tt.Helper()
	t := newTest(tt)
	t.installPeerCRD()
	t.installCRDs("addresspools", "advertisements")
	for _, node := range dc.Nodes {
		t.startAgent(node, slices.Concat(policyFlags, flags))
	}
	t.awaitAgents()
	t.Defer(func() error { return dc.Router.Configure(lab.RouterConfig{}) })
	return t
}

func advertisementText(name, spec string) string {
	return fmt.Sprintf("{apiVersion: fairlead.io/v1alpha1, kind: Advertisement, metadata: {name: %s}, spec: {%s}}",
		name, spec)
}

func (t test) advertisement(name, spec string) {
	t.Helper()
	t.apply(advertisementText(name, spec))
}

func (t test) deleteAdvertisement(name string) {
	t.Helper()
	t.Must(dc.Cluster.Delete(t.Context(), advertisementText(name, "")))
}

// fromPool creates a Service, and waits until the allocator has given it addresses.
func (t test) fromPool(pool string, service *corev1.Service, endpoints ...lab.Endpoint) balanced {
	t.Helper()
	service.Annotations = map[string]string{"fairlead.io/address-pool": pool}
	t.Service(service, endpoints...)
	vip, err := dc.Cluster.WaitIngress(t.Context(), labtest.Patience, service)
	t.Must(err)
	return balanced{service, vip}
}

func hostRoutes(vip lab.Addrs) []netip.Prefix {
	return []netip.Prefix{lab.Single(vip.V4), lab.Single(vip.V6)}
}

// pathTable is a router's BGP table.
type pathTable interface {
	Paths(netip.Prefix) (map[string]lab.Path, error)
}

// hears waits until a router has each prefix from exactly these nodes, and with these attributes.
func (t test) hears(router pathTable, prefixes []netip.Prefix, path lab.Path, nodes ...*lab.Node) {
	t.Helper()
	want := map[string]lab.Path{}
	for _, node := range nodes {
		want[node.Name] = path
	}
	for _, prefix := range prefixes {
		t.Eventually(func() error {
			got, err := router.Paths(prefix)
			if err == nil && !reflect.DeepEqual(got, want) {
				err = fmt.Errorf("%T has %s as %v, want %v", router, prefix, got, want)
			}
			return err
		})
	}
}

func (t test) hearsNothing(router pathTable, prefixes []netip.Prefix) {
	t.Helper()
	t.hears(router, prefixes, lab.Path{})
}

// withCommunities is a path with the default local preference.
func withCommunities(communities ...string) lab.Path {
	return lab.Path{Communities: slices.Sorted(slices.Values(communities)), LocalPreference: 100}
}

// conditionOf gives a condition of an Advertisement's present generation.
func conditionOf(name, kind string) func() (string, error) {
	return func() (string, error) {
		text, err := dc.Cluster.Core.RESTClient().Get().
			AbsPath("/apis/fairlead.io/v1alpha1/advertisements", name).
			SetHeader("Accept", "application/json").
			DoRaw(context.Background())
		if err != nil {
			return "", err
		}
		var stored api.Advertisement
		if err := json.Unmarshal(text, &stored); err != nil {
			return "", err
		}
		c := meta.FindStatusCondition(stored.Status.Conditions, kind)
		if c == nil || c.ObservedGeneration != stored.Generation {
			return "", fmt.Errorf("generation %d has no condition %s: %v", stored.Generation, kind, stored.Status)
		}
		return fmt.Sprint(c.Status, " ", c.Reason, " ", c.Message), nil
	}
}

// outputOf runs a shell command on a host.
func outputOf(host *lab.Host, command string) func() (string, error) {
	return func() (string, error) { return host.Run("sh", "-ec", command) }
}
