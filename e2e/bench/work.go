package main

import (
	"errors"
	"fmt"
	"net/netip"
	"time"

	moby "github.com/moby/ipvs"
	"github.com/vishvananda/netlink"
	"go4.org/netipx"
	"golang.org/x/sys/unix"
	corev1 "k8s.io/api/core/v1"
	discoveryv1 "k8s.io/api/discovery/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/fairlead-lb/fairlead/e2e/lab"
)

// timeFloor makes the routes and the IPVS entries of a cold start in a bare loop, each time in a new network namespace.
func (b *bench) timeFloor(r *result) error {
	for range b.clients {
		spare, err := b.Nodes[0].NewPod(b.Name("floor"))
		if err != nil {
			return err
		}
		defer func() { _ = spare.Remove() }() // only at the end, as the kernel would clear it up during the next
		if err := b.writeFloor(spare.Host, r); err != nil {
			return err
		}
	}
	return nil
}

func (b *bench) writeFloor(spare *lab.Host, r *result) error {
	if _, err := spare.Run("ip", "link", "add", "floor", "up", "type", "dummy"); err != nil {
		return err
	}
	link, err := spare.Netlink.LinkByName("floor")
	if err != nil {
		return err
	}
	handle, err := openIPVS(spare)
	if err != nil {
		return err
	}
	defer handle.Close()
	write := func(at netip.AddrPort, i int) error {
		service := virtualServer(at)
		err := spare.Netlink.RouteReplace(&netlink.Route{
			Dst:       netipx.AddrIPNet(at.Addr()),
			Type:      unix.RTN_LOCAL,
			Table:     unix.RT_TABLE_LOCAL,
			Scope:     netlink.SCOPE_HOST,
			LinkIndex: link.Attrs().Index,
			Src:       spare.V4.AsSlice(),
		})
		if err != nil {
			return err
		}
		if err := handle.NewService(service); err != nil {
			return err
		}
		for n := range endpointsEach {
			addr := imaginaryAddr(i*endpointsEach + n)
			server := &moby.Destination{Address: addr.AsSlice(), Port: lab.PodPort, Weight: 1}
			if err := handle.NewDestination(service, server); err != nil {
				return err
			}
		}
		return nil
	}
	defer r.floor.since(time.Now())
	for i := range b.size {
		if err := write(clusterIP(i), i); err != nil {
			return err
		}
		if i%balancerEvery != 0 {
			continue
		}
		if err := write(balancerIP(i), i); err != nil {
			return err
		}
	}
	return nil
}

// passesDuring returns the passes that the agent logs from one quiet moment, over a change, to the next.
func passesDuring(agent *lab.Agent, change func() error) ([]line, error) {
	if err := awaitQuiet(agent); err != nil {
		return nil, err
	}
	before := len(lines(agent.Process, passMessage))
	if err := change(); err != nil {
		return nil, err
	}
	if err := awaitQuiet(agent); err != nil {
		return nil, err
	}
	return lines(agent.Process, passMessage)[before:], nil
}

// countWritesOfOneEndpoint counts the writes when one of a Service's 5,000 endpoints terminates.
func (b *bench) countWritesOfOneEndpoint(agent *lab.Agent) (int, error) {
	service, _ := b.newProbe(corev1.ServiceTypeClusterIP, lab.TCP)
	slice := func(i int) *discoveryv1.EndpointSlice {
		slice := lab.NewSlice(service, lab.IPv4)
		slice.Name, slice.Endpoints = fmt.Sprint(slice.Name, "-", i), imaginary(i*100, 100)
		return slice
	}
	if err := lab.Each(50, func(i int) error { return b.Cluster.WriteSlice(b.ctx, slice(i)) }); err != nil {
		return 0, err
	}
	if err := b.Cluster.CreateService(b.ctx, service); err != nil {
		return 0, err
	}
	changed := slice(7)
	changed.Endpoints[0].Conditions.Ready, changed.Endpoints[0].Conditions.Terminating = new(false), new(true)
	passes, err := passesDuring(agent, func() error { return b.Cluster.WriteSlice(b.ctx, changed) })
	if err != nil {
		return 0, err
	}
	writes := 0
	for _, pass := range passes {
		writes += pass.IPVSWrites + pass.RouteWrites
	}
	return writes, b.Cluster.DeleteService(b.ctx, service)
}

// countWork restarts the agent over the kernel that it left, and reads from its log how much it does.
func (b *bench) countWork() (err error) {
	progress("counting writes and passes")
	agent, err := b.start(fairlead, "--log-level=debug")
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, agent.Kill()) }()
	restart, err := awaitLine(agent, firstPassMessage)
	if err != nil {
		return err
	}
	idle, err := passesDuring(agent, b.makeNoise)
	if err != nil {
		return err
	}
	writes, err := b.countWritesOfOneEndpoint(agent)
	if err != nil {
		return err
	}

	table("Work at "+fmt.Sprint(b.size)+" Services", "Count")
	row("IPVS and route writes of a restart", fmt.Sprint(restart.IPVSWrites+restart.RouteWrites))
	row("Writes when one of a Service's 5,000 endpoints terminates", fmt.Sprint(writes))
	row("Passes for 50 changes to a headless Service and 50 Node heartbeats", fmt.Sprint(len(idle)))
	return b.timeRepairs(agent)
}

// timeRepairs runs from the end of each command until all is served again.
func (b *bench) timeRepairs(agent *lab.Agent) error {
	table("Repair at "+fmt.Sprint(b.size)+" Services", "Time")
	for _, damage := range []string{"nft flush ruleset", "ip link del kube-ipvs0", "ipvsadm --clear"} {
		if err := awaitQuiet(agent); err != nil {
			return err
		}
		before := len(lines(agent.Process, passMessage))
		if _, err := b.node.Run("sh", "-c", damage); err != nil {
			return err
		}
		begun := time.Now()
		// Packets alone would not do: a pod reaches a ClusterIP without the rules.
		err := await(func() error {
			if len(lines(agent.Process, passMessage)) == before {
				return fmt.Errorf("%q is not repaired", damage)
			}
			return nil
		})
		if err != nil {
			return err
		}
		if err := b.awaitServed(); err != nil {
			return err
		}
		row("`"+damage+"`", seconds(time.Since(begun).Seconds()))
	}
	return nil
}

func (b *bench) makeNoise() error {
	service := b.NewService(corev1.ServiceTypeClusterIP, lab.TCP)
	service.Spec.ClusterIP = corev1.ClusterIPNone
	if err := b.Cluster.CreateService(b.ctx, service); err != nil {
		return err
	}
	for i := range 50 {
		heartbeat := fmt.Appendf(nil, `{"status": {"conditions": [{"type": "Ready", "lastHeartbeatTime": %q}]}}`,
			time.Unix(int64(i), 0).UTC().Format(time.RFC3339))
		_, err := b.Cluster.Core.Nodes().Patch(b.ctx, b.node.Name, types.StrategicMergePatchType, heartbeat,
			metav1.PatchOptions{}, "status")
		if err != nil {
			return err
		}
		slice := lab.NewSlice(service, lab.IPv4)
		slice.Labels[corev1.IsHeadlessService], slice.Endpoints = "", imaginary(i, 1)
		if err := b.Cluster.WriteSlice(b.ctx, slice); err != nil {
			return err
		}
	}
	return b.Cluster.DeleteService(b.ctx, service)
}
