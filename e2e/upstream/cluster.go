package main

import (
	"context"
	_ "embed"
	"errors"
	"path/filepath"

	"github.com/fairlead-lb/fairlead/e2e/lab/cluster"
	"github.com/fairlead-lb/fairlead/e2e/lab/tools"
)

// singleNodeAffinity annotates the specs' Services as their owner would have to, behind a router that hashes ports.
//
//go:embed affinity.yaml
var singleNodeAffinity string

// dropUnroutedUDP makes UDP to a VIP with no route time out. The specs run on the router itself, where connect would
// fail at once, and "change the type and ports of a UDP service" does not count that as closed. TCP still fails at
// once, so that the rolling updates notice a gap in a route. The link is a bridge, since Stop removes those.
const dropUnroutedUDP = `ip link add discard up arp off type bridge
ip route add 203.0.113.0/24 dev discard src 198.51.100.2 table 100
ip rule flush table 100
ip rule add priority 40000 ipproto udp table 100
`

const install = `helm install fairlead manifests/chart --namespace fairlead-system --create-namespace \
	--wait --timeout 10m --values manifests/chart/values-kubeadm.yaml --values e2e/upstream/values.yaml`

// Under the control the allocator alone runs, and the router sends every VIP to all nodes.
const installAllocator = install + ` --set-string agent.nodeSelector.none=none
ip route add 203.0.113.0/24 src 198.51.100.2 nexthop via 10.0.1.11 nexthop via 10.0.1.12 nexthop via 10.0.1.13
kubectl --namespace kube-system rollout status daemonset/kube-proxy --timeout 10m`

func startCluster(ctx context.Context, p proxy, dualStack bool) (*cluster.Cluster, error) {
	checkout, err := tools.Checkout()
	if err != nil {
		return nil, err
	}
	config := cluster.Config{Name: "upstream-" + string(p), Nodes: 3, DualStack: dualStack, Images: testImages()}
	script := install
	if dualStack {
		config.Name += "-dual-stack"
		script += ` --set 'podCIDRs={10.244.0.0/16,fd00:244::/56}'`
	}
	if p == control {
		config.KubeProxy = cluster.NFTables
		script = installAllocator
	}
	c, err := cluster.Start(ctx, config)
	if err != nil {
		return nil, err
	}
	err = c.Apply(ctx, singleNodeAffinity)
	if err == nil {
		_, err = c.Shell(ctx, checkout, dropUnroutedUDP+script)
	}
	if err != nil {
		return nil, errors.Join(err, c.Stop())
	}
	return c, nil
}

func testImages() []cluster.Image {
	const registry = "registry.k8s.io/e2e-test-images/"
	program := func(name string) map[string]string {
		return map[string]string{"/" + name: filepath.Join(cluster.Cache().Bin(), name)}
	}
	return []cluster.Image{
		{
			Name:       registry + "agnhost:2.56",
			Debian:     true,
			Programs:   program(tools.Agnhost),
			Entrypoint: []string{"/" + tools.Agnhost},
			Cmd:        []string{"pause"},
		},
		{
			Name:       registry + "regression-issue-74839:1.2",
			Programs:   program(tools.InvalidSegments),
			Entrypoint: []string{"/" + tools.InvalidSegments},
		},
		{Name: registry + "busybox:1.37.0-1", Debian: true, Cmd: []string{"sh"}},
		cluster.Web(registry + "nginx:1.14-4"),
	}
}
