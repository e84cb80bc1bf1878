package main

import (
	"errors"
	"fmt"
	"math"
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
	var handle *moby.Handle
	if err = errors.Join(err, spare.Do(func() (err error) { handle, err = moby.New(""); return err })); err != nil {
		return err
	}
	defer handle.Close()
	write := func(vip netip.Addr, i int) error {
		service := &moby.Service{
			AddressFamily: unix.AF_INET, Netmask: math.MaxUint32, Address: vip.AsSlice(), Protocol: unix.IPPROTO_TCP, Port: lab.ServicePort, SchedName: "rr",
		}
		err := errors.Join(spare.Netlink.RouteReplace(&netlink.Route{
			Dst: netipx.AddrIPNet(vip), Type: unix.RTN_LOCAL, Table: unix.RT_TABLE_LOCAL, Scope: netlink.SCOPE_HOST,
			LinkIndex: link.Attrs().Index, Src: spare.V4.AsSlice(),
		}), handle.NewService(service))
		for n := 0; n < endpointsEach && err == nil; n++ {
			err = handle.NewDestination(service, &moby.Destination{Address: nth("10.128.0.1", i*endpointsEach+n).AsSlice(), Port: lab.PodPort, Weight: 1})
		}
		return err
	}
	defer r.floor.since(time.Now())
	for i := 0; i < b.size && err == nil; i++ {
		if err = write(clusterIP(i).Addr(), i); err == nil && i%balancerEvery == 0 {
			err = write(balancerIP(i).Addr(), i)
		}
	}
	return err
}

// countWork restarts the agent over the kernel that it left, and reads from its log how much it does.
func (b *bench) countWork() (err error) {
	progress("counting writes and passes")
	agent, err := b.start(fairlead, "--log-level=debug")
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, agent.Kill()) }()
	restart, err := awaitLine(agent, "Finished the first pass")
	if err != nil {
		return err
	}
	passesDuring := func(do func() error) (passes []line) {
		err = errors.Join(err, awaitQuiet(agent))
		before := len(lines(agent.Process, "Applied a pass"))
		err = errors.Join(err, do(), awaitQuiet(agent))
		return lines(agent.Process, "Applied a pass")[before:]
	}
	idle := passesDuring(b.makeNoise)

	service, _ := b.newProbe(corev1.ServiceTypeClusterIP, lab.TCP)
	slice := func(i int) *discoveryv1.EndpointSlice {
		slice := lab.NewSlice(service, lab.IPv4)
		slice.Name, slice.Endpoints = fmt.Sprint(slice.Name, "-", i), imaginary(i*100, 100)
		return slice
	}
	err = errors.Join(err, lab.Each(50, func(i int) error { return b.Cluster.WriteSlice(b.ctx, slice(i)) }), b.Cluster.CreateService(b.ctx, service))
	changed := slice(7)
	changed.Endpoints[0].Conditions.Ready, changed.Endpoints[0].Conditions.Terminating = new(false), new(true)
	writes := 0
	for _, pass := range passesDuring(func() error { return b.Cluster.WriteSlice(b.ctx, changed) }) {
		writes += pass.IPVSWrites + pass.RouteWrites
	}

	table("Work at "+fmt.Sprint(b.size)+" Services", "Count")
	row("IPVS and route writes of a restart", fmt.Sprint(restart.IPVSWrites+restart.RouteWrites))
	row("Writes when one of a Service's 5,000 endpoints terminates", fmt.Sprint(writes))
	row("Passes for 50 changes to a headless Service and 50 Node heartbeats", fmt.Sprint(len(idle)))
	if err = errors.Join(err, b.Cluster.DeleteService(b.ctx, service)); err != nil {
		return err
	}
	return b.timeRepairs(agent)
}

// timeRepairs runs from the end of each command until all is served again.
func (b *bench) timeRepairs(agent *lab.Agent) error {
	table("Repair at "+fmt.Sprint(b.size)+" Services", "Time")
	for _, damage := range []string{"nft flush ruleset", "ip link del kube-ipvs0", "ipvsadm --clear"} {
		if err := awaitQuiet(agent); err != nil {
			return err
		}
		before := len(lines(agent.Process, "Applied a pass"))
		if _, err := b.node.Run("sh", "-c", damage); err != nil {
			return err
		}
		begun := time.Now()
		// Packets alone would not do: a pod reaches a ClusterIP without the rules.
		if err := errors.Join(await(func() error {
			if len(lines(agent.Process, "Applied a pass")) == before {
				return fmt.Errorf("%q is not repaired", damage)
			}
			return nil
		}), b.awaitServed()); err != nil {
			return err
		}
		row("`"+damage+"`", seconds(time.Since(begun).Seconds()))
	}
	return nil
}

func (b *bench) makeNoise() error {
	service := b.NewService(corev1.ServiceTypeClusterIP, lab.TCP)
	service.Spec.ClusterIP = corev1.ClusterIPNone
	err := b.Cluster.CreateService(b.ctx, service)
	for i := 0; i < 50 && err == nil; i++ {
		slice := lab.NewSlice(service, lab.IPv4)
		slice.Labels[corev1.IsHeadlessService], slice.Endpoints = "", imaginary(i, 1)
		heartbeat := fmt.Appendf(nil, `{"status": {"conditions": [{"type": "Ready", "lastHeartbeatTime": %q}]}}`, time.Unix(int64(i), 0).UTC().Format(time.RFC3339))
		_, err = b.Cluster.Core.Nodes().Patch(b.ctx, b.node.Name, types.StrategicMergePatchType, heartbeat, metav1.PatchOptions{}, "status")
		err = errors.Join(err, b.Cluster.WriteSlice(b.ctx, slice))
	}
	return errors.Join(err, b.Cluster.DeleteService(b.ctx, service))
}
