package main

import (
	"crypto/sha256"
	"errors"
	"fmt"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/fairlead-lb/fairlead/e2e/lab"
	"github.com/fairlead-lb/fairlead/internal/config"
	"github.com/fairlead-lb/fairlead/internal/nodesummary"
)

const (
	// statusReportPeriod is how often a kubelet writes a status that has not changed. Its Lease is no concern of ours.
	statusReportPeriod = 5 * time.Minute
	heartbeats         = 500
	// The cordons are far enough apart that no two share a write of the summary.
	cordons     = 20
	cordonPause = 400 * time.Millisecond
	benchNodes  = "bench=nodes"
)

var nodeCounts = []int{500, 5000}

func watchedNodes(count int) string    { return fmt.Sprint(count, " Nodes, watched") }
func summarizedNodes(count int) string { return fmt.Sprint(count, " Nodes, summary") }

func nodeSubjects() (subjects []string) {
	for _, count := range nodeCounts {
		subjects = append(subjects, watchedNodes(count), summarizedNodes(count))
	}
	return subjects
}

// measureNodeWatch follows one agent among Nodes that have no kubelet, and whose heartbeats it sends itself.
func (b *bench) measureNodeWatch(found *record) error {
	made := 0
	for _, count := range nodeCounts {
		progress("following %d Nodes", count)
		if err := lab.Each(count-made, func(n int) error { return b.register(busyNode(made + n)) }); err != nil {
			return err
		}
		made = count
		watched, summarized := results{}, results{}
		if err := b.followNodes(count, watched); err != nil {
			return err
		}
		if err := b.followSummary(count, summarized); err != nil {
			return err
		}
		found.add(watchedNodes(count), watched)
		found.add(summarizedNodes(count), summarized)
	}
	return b.Cluster.Core.Nodes().DeleteCollection(b.ctx, metav1.DeleteOptions{},
		metav1.ListOptions{LabelSelector: benchNodes})
}

// register writes the status apart, as a kubelet does. That makes the record of who manages each field.
func (b *bench) register(node *corev1.Node) error {
	nodes := b.Cluster.Core.Nodes()
	stored, err := nodes.Create(b.ctx, &corev1.Node{ObjectMeta: node.ObjectMeta}, metav1.CreateOptions{})
	if err != nil {
		return err
	}
	stored.Status = node.Status
	_, err = nodes.UpdateStatus(b.ctx, stored, metav1.UpdateOptions{FieldManager: "kubelet"})
	return err
}

// followSummary is followNodes beside an allocator.
func (b *bench) followSummary(count int, r results) (err error) {
	allocator, err := b.StartAllocator()
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, b.removeSummary(allocator)) }()
	if err := awaitLogged(allocator, "Publishing the summary", 1); err != nil {
		return err
	}
	if err := b.followNodes(count, r); err != nil {
		return err
	}
	usage, err := allocator.Usage()
	r.addBytes(summarizerMemory, usage.AnonymousBytes)
	return err
}

func (b *bench) removeSummary(allocator *lab.Process) error {
	if err := stopAllocator(allocator); err != nil {
		return err
	}
	return b.Cluster.Core.ConfigMaps(config.Namespace()).DeleteCollection(b.ctx, metav1.DeleteOptions{},
		metav1.ListOptions{LabelSelector: nodesummary.LabelKey})
}

func (b *bench) followNodes(count int, r results) (err error) {
	begun := time.Now()
	agent, err := b.start(withoutIPVS)
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, agent.Kill(), b.wipe()) }()
	pass, err := awaitFirstPass(agent)
	if err != nil {
		return err
	}
	r.add(nodesRead, pass.Time.Sub(begun).Seconds())
	if err := readMemory(agent, r); err != nil {
		return err
	}

	atRest, restErr := bytesRead(agent, func() error {
		time.Sleep(nodesummary.RenewInterval)
		return nil
	})
	forHeartbeats, heartbeatErr := bytesRead(agent, func() error { return lab.Each(heartbeats, b.sendHeartbeat) })
	forCordons, cordonErr := bytesRead(agent, b.cordonInTurn)
	eachSecond := atRest / nodesummary.RenewInterval.Seconds()
	eachHeartbeat := forHeartbeats / heartbeats
	eachCordon := forCordons / cordons
	r.add(restingBytes, eachSecond)
	r.add(heartbeatBytes, eachHeartbeat)
	r.add(cordonBytes, eachCordon)

	steady := eachSecond + eachHeartbeat*float64(count)/statusReportPeriod.Seconds()
	r.add(steadyBandwidth, float64(count)*steady)
	r.add(busyBandwidth, float64(count)*(steady+eachCordon))
	return errors.Join(restErr, heartbeatErr, cordonErr)
}

// bytesRead counts what an agent reads during some work, and for a moment after.
func bytesRead(agent *lab.Agent, work func() error) (float64, error) {
	before, beforeErr := agent.Usage()
	workErr := work()
	time.Sleep(cordonPause)
	after, err := agent.Usage()
	return float64(after.ReadBytes - before.ReadBytes), errors.Join(beforeErr, workErr, err)
}

// cordonInTurn cordons Nodes one at a time and lets each back, as an upgrade of the cluster does.
func (b *bench) cordonInTurn() error {
	for i := range cordons {
		patch := fmt.Appendf(nil, `{"spec": {"unschedulable": %t}}`, i%2 == 0)
		_, err := b.Cluster.Core.Nodes().Patch(b.ctx, busyNodeName(i/2), types.MergePatchType, patch,
			metav1.PatchOptions{})
		if err != nil {
			return err
		}
		time.Sleep(cordonPause)
	}
	return nil
}

func busyNodeName(i int) string { return fmt.Sprintf("worker-%04d", i) }

func (b *bench) sendHeartbeat(i int) error {
	patch := fmt.Appendf(nil, `{"status": {"conditions": [{"type": "Ready", "lastHeartbeatTime": %q}]}}`,
		time.Now().UTC().Format(time.RFC3339))
	_, err := b.Cluster.Core.Nodes().Patch(b.ctx, busyNodeName(i), types.StrategicMergePatchType, patch,
		metav1.PatchOptions{FieldManager: "kubelet"}, "status")
	return err
}

// busyNode has the usual labels and conditions, and as many images as a kubelet lists at most.
func busyNode(i int) *corev1.Node {
	const images = 50
	name := busyNodeName(i)
	node := &corev1.Node{ObjectMeta: metav1.ObjectMeta{Name: name, Labels: map[string]string{
		"bench":                  "nodes",
		corev1.LabelHostname:     name,
		corev1.LabelOSStable:     "linux",
		corev1.LabelArchStable:   "amd64",
		corev1.LabelTopologyZone: "a",
	}}}
	node.Status.Addresses = []corev1.NodeAddress{
		{Type: corev1.NodeInternalIP, Address: nth("10.64.0.1", i).String()},
		{Type: corev1.NodeHostName, Address: name},
	}
	for _, kind := range []corev1.NodeConditionType{
		corev1.NodeMemoryPressure, corev1.NodeDiskPressure, corev1.NodePIDPressure, corev1.NodeReady,
	} {
		condition := corev1.NodeCondition{Type: kind, Status: corev1.ConditionFalse, Message: "kubelet finds all well"}
		if kind == corev1.NodeReady {
			condition.Status = corev1.ConditionTrue
		}
		node.Status.Conditions = append(node.Status.Conditions, condition)
	}
	for n := range images {
		repository := fmt.Sprint("registry.example/team/application-", n)
		byDigest := fmt.Sprintf("%s@sha256:%x", repository, sha256.Sum256([]byte(repository)))
		image := corev1.ContainerImage{Names: []string{byDigest, repository + ":v1.2.3"}, SizeBytes: 1 << 27}
		node.Status.Images = append(node.Status.Images, image)
	}
	return node
}
