package main

import (
	"errors"
	"fmt"
	"net/netip"
	"os"
	"os/exec"
	"path/filepath"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/fairlead-lb/fairlead/e2e/lab"
	"github.com/fairlead-lb/fairlead/e2e/lab/machine"
	"github.com/fairlead-lb/fairlead/e2e/lab/tools"
)

const (
	layer2Advertisement = `{apiVersion: fairlead.io/v1alpha1, kind: Advertisement, metadata: {name: bench},
  spec: {layer2: {}, serviceSelector: {}}}`
	metalLBLayer2 = `{apiVersion: metallb.io/v1beta1, kind: IPAddressPool,
  metadata: {name: bench, namespace: metallb-system}, spec: {addresses: [172.20.16.0/20, "fd00:20::1000/116"]}}
---
{apiVersion: metallb.io/v1beta1, kind: L2Advertisement, metadata: {name: bench, namespace: metallb-system},
  spec: {interfaces: [eth1]}}`
	// quietTime outlasts either product's repeats of an announcement.
	quietTime = 3 * time.Second
)

// withMetalLBIfItBuilds lets the benchmark go on alone if it does not.
func withMetalLBIfItBuilds(c *machine.Config) {
	rest := c.Fetch
	c.Fetch = func(cache tools.Cache) error {
		if err := cache.MetalLB(); err != nil {
			progress("MetalLB does not build: %v", err)
		}
		return rest(cache)
	}
}

// layer2Bench times a dead node's failover. kube-proxy's nftables mode forwards in every run, so only who answers
// differs, and nothing needs IPVS or an emulated guest.
type layer2Bench struct {
	*bench
	segment *lab.Segment
	capture *lab.Capture
	pods    []lab.Endpoint
	vips    []netip.Addr
	keyFile string

	metalLB  *lab.MetalLB // nil while Fairlead answers
	speakers map[*lab.Node]*lab.Process
}

// failovers has one value for each run.
type failovers struct{ took, moved, announcements sample }

func (b *bench) measureLayer2() error {
	l, err := b.newLayer2Bench()
	if err != nil {
		return err
	}
	_, noMetalLB := exec.LookPath(tools.MetalLBSpeaker)
	table("VIPs", "Answered by", "Moved", "A dead node's VIPs are served again", "Announcements", "Times Fairlead's")
	for _, size := range []int{2, *layer2VIPs} {
		if err := l.grow(size); err != nil {
			return err
		}
		own, err := l.measureFairlead()
		if err != nil {
			return err
		}
		own.print(size, "Fairlead", own)
		if noMetalLB != nil {
			row(fmt.Sprint(size), "MetalLB", "", "not measured: it does not build from its Go module", "", "")
			continue
		}
		theirs, err := l.measureMetalLB()
		if err != nil {
			return err
		}
		theirs.print(size, "MetalLB", own)
	}
	return nil
}

func (f failovers) print(size int, product string, own failovers) {
	whole := func(value float64) string { return fmt.Sprintf("%.0f", value) }
	row(fmt.Sprint(size), product, whole(f.moved.median()), f.took.overRuns(seconds), whole(f.announcements.median()),
		times(f.took.median()/own.took.median()))
}

func (b *bench) newLayer2Bench() (l *layer2Bench, err error) {
	l = &layer2Bench{bench: b, speakers: map[*lab.Node]*lab.Process{}}
	l.segment, err = b.NewSegment()
	if err != nil {
		return nil, err
	}
	l.capture, err = l.segment.Neighbour.Capture("eth0")
	if err != nil {
		return nil, err
	}
	for _, name := range []string{"addresspools.yaml", "advertisements.yaml"} {
		text, err := os.ReadFile(filepath.Join("manifests", "base", name))
		if err != nil {
			return nil, err
		}
		if _, err := b.Cluster.Apply(b.ctx, string(text)); err != nil {
			return nil, err
		}
	}
	l.keyFile = filepath.Join(os.TempDir(), "agent.key")
	if err := os.WriteFile(l.keyFile, []byte("the key of the benchmark's agents"), 0o600); err != nil {
		return nil, err
	}
	for _, pod := range b.clients {
		l.pods = append(l.pods, pod.Ready())
		proxy, err := pod.Node.StartKubeProxy(lab.NFTables)
		if err != nil {
			return nil, err
		}
		if err := proxy.WaitReady(); err != nil {
			return nil, err
		}
	}
	return l, nil
}

// grow adds dual-stack Local Services, with a pod on every node, until there are that many addresses.
func (l *layer2Bench) grow(size int) error {
	progress("growing the segment to %d VIPs", size)
	first := len(l.vips) / 2
	for n := first; n < size/2; n++ {
		l.vips = append(l.vips, lab.SegmentVIP(n+1).V4, lab.SegmentVIP(n+1).V6)
	}
	return lab.Each(size/2-first, func(i int) error {
		service := l.NewService(corev1.ServiceTypeLoadBalancer, lab.TCP)
		service.Spec.ExternalTrafficPolicy = corev1.ServiceExternalTrafficPolicyLocal
		service.Spec.AllocateLoadBalancerNodePorts = new(false)
		vip := lab.SegmentVIP(first + i + 1)
		return errors.Join(
			l.Cluster.CreateService(l.ctx, service),
			l.Cluster.SetEndpoints(l.ctx, service, l.pods...),
			l.Cluster.SetIngress(l.ctx, service, vip.V4, vip.V6))
	})
}

func (l *layer2Bench) measureFairlead() (failovers, error) {
	return l.failOverInRuns("Fairlead", layer2Advertisement)
}

func (l *layer2Bench) measureMetalLB() (_ failovers, err error) {
	l.metalLB, err = l.InstallMetalLB(l.ctx)
	if err != nil {
		return failovers{}, err
	}
	defer func() {
		err = errors.Join(err, l.metalLB.Remove(l.ctx))
		l.metalLB = nil
	}()
	return l.failOverInRuns("MetalLB", metalLBLayer2)
}

func (l *layer2Bench) startSpeakers(nodes ...*lab.Node) (err error) {
	for _, node := range nodes {
		if l.metalLB != nil {
			l.speakers[node], err = l.metalLB.StartSpeaker(node)
		} else {
			l.speakers[node], err = node.Start(lab.Binary(), "run", "--proxy=false", "--agent-key-file", l.keyFile,
				"--kubeconfig", l.Cluster.Kubeconfig, "--hostname-override", node.Name)
		}
		if err != nil {
			return err
		}
	}
	if l.metalLB == nil {
		return nil
	}
	for _, node := range nodes {
		err = errors.Join(err, l.metalLB.WaitJoined(l.speakers[node], l.Nodes...))
	}
	return err
}

// failOverInRuns starts the speakers, gives them their resources, and ends them again.
func (l *layer2Bench) failOverInRuns(product, resources string) (measured failovers, err error) {
	defer func() {
		for _, speaker := range l.speakers {
			err = errors.Join(err, speaker.Kill())
		}
		err = errors.Join(err, l.Cluster.Delete(l.ctx, resources))
	}()
	since := time.Now()
	if err := l.startSpeakers(l.Nodes...); err != nil {
		return measured, err
	}
	if _, err := l.Cluster.Apply(l.ctx, resources); err != nil {
		return measured, err
	}
	for run := range *repeats {
		progress("%s with %d VIPs: failover %d", product, len(l.vips), run+1)
		owners, err := l.awaitQuiet(since, l.vips)
		if err != nil {
			return measured, err
		}
		if err := l.failOver(owners, &measured); err != nil {
			return measured, err
		}
	}
	return measured, nil
}

// awaitQuiet waits until the VIPs have been announced and the announcements have ended. It returns their last MACs.
func (l *layer2Bench) awaitQuiet(since time.Time, vips []netip.Addr) (map[netip.Addr]string, error) {
	owners := map[netip.Addr]string{}
	err := lab.Eventually(timeout, func() error {
		time.Sleep(time.Second)
		var last time.Time
		for _, frame := range l.capture.Frames(lab.Announcement, since) {
			owners[frame.Addr] = frame.MAC
			last = frame.At
		}
		for _, vip := range vips {
			if owners[vip] == "" {
				return fmt.Errorf("nobody has announced %s", vip)
			}
		}
		if time.Since(last) < quietTime {
			return errors.New("the announcements go on")
		}
		return nil
	})
	return owners, err
}

// failOver kills the first VIP's owner, and then brings it back.
func (l *layer2Bench) failOver(owners map[netip.Addr]string, into *failovers) error {
	deadMAC := owners[l.vips[0]]
	victim, err := l.nodeWithMAC(deadMAC)
	if err != nil {
		return err
	}
	var moved []netip.Addr
	for _, vip := range l.vips {
		if owners[vip] == deadMAC {
			moved = append(moved, vip)
		}
	}
	connect := l.segment.Neighbour.Connects(netip.AddrPortFrom(l.vips[0], lab.ServicePort))
	if err := connect(); err != nil {
		return fmt.Errorf("before the failover: %w", err)
	}

	died := time.Now()
	if err := l.setAlive(victim, false); err != nil {
		return err
	}
	if _, err := l.awaitQuiet(died, moved); err != nil {
		return err
	}
	frames := l.capture.Frames(lab.Announcement, died)
	into.took.add(allAnnouncedAt(frames, moved).Sub(died).Seconds())
	into.moved.add(float64(len(moved)))
	into.announcements.add(float64(len(frames)))
	if err := connect(); err != nil {
		return fmt.Errorf("after the failover: %w", err)
	}

	revived := time.Now()
	if err := l.setAlive(victim, true); err != nil {
		return err
	}
	_, err = l.awaitQuiet(revived, moved)
	return err
}

// allAnnouncedAt returns when the last of the VIPs had its first announcement.
func allAnnouncedAt(frames []lab.Frame, vips []netip.Addr) time.Time {
	waiting := map[netip.Addr]bool{}
	for _, vip := range vips {
		waiting[vip] = true
	}
	var last time.Time
	for _, frame := range frames {
		if waiting[frame.Addr] {
			delete(waiting, frame.Addr)
			last = frame.At
		}
	}
	return last
}

func (l *layer2Bench) nodeWithMAC(mac string) (*lab.Node, error) {
	name, err := l.segment.NodeWithMAC(mac)
	for _, node := range l.Nodes {
		if node.Name == name {
			return node, nil
		}
	}
	return nil, err
}

// setAlive takes both of a node's links out of their switches and kills its speaker, or undoes that.
func (l *layer2Bench) setAlive(node *lab.Node, alive bool) error {
	if err := errors.Join(l.segment.SetPlugged(node, alive), l.Router.SetPlugged(node, alive)); err != nil {
		return err
	}
	if alive {
		return l.startSpeakers(node)
	}
	return l.speakers[node].Kill()
}
