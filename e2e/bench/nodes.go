package main

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"sync/atomic"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"

	"github.com/fairlead-lb/fairlead/e2e/lab"
)

const (
	// statusReportPeriod is how often a kubelet writes a status that has not changed. Its Lease is no concern of ours.
	statusReportPeriod = 5 * time.Minute
	heartbeats         = 500
	benchNodes         = "bench=nodes"
)

var nodeCounts = []int{500, 5000}

func nodeSubjects() (subjects []string) {
	for _, count := range nodeCounts {
		subjects = append(subjects, fmt.Sprint(count, " Nodes"))
	}
	return subjects
}

// measureNodeWatch follows one agent among Nodes that have no kubelet, and whose heartbeats it sends itself.
func (b *bench) measureNodeWatch(found *record) error {
	made := 0
	for i, count := range nodeCounts {
		progress("watching %d Nodes", count)
		if err := lab.Each(count-made, func(n int) error { return b.register(busyNode(made + n)) }); err != nil {
			return err
		}
		made = count
		measured := results{}
		if err := b.timeNodeWatch(measured); err != nil {
			return err
		}
		eachSecond := float64(count) / statusReportPeriod.Seconds()
		measured.add(clusterBandwidth, float64(count)*eachSecond*measured[heartbeatBytes][0])
		found.add(nodeSubjects()[i], measured)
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

func (b *bench) timeNodeWatch(r results) (err error) {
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

	ctx, stop := context.WithCancel(b.ctx)
	defer stop()
	metadata, err := b.watchNodeMetadata(ctx)
	if err != nil {
		return err
	}
	before, err := agent.Usage()
	if err != nil {
		return err
	}
	if err := errors.Join(lab.Each(heartbeats, b.sendHeartbeat), awaitQuiet(agent)); err != nil {
		return err
	}
	after, err := agent.Usage()
	r.add(heartbeatCPU, (after.CPU-before.CPU).Seconds()/heartbeats)
	r.add(heartbeatBytes, float64(after.ReadBytes-before.ReadBytes)/heartbeats)
	r.add(metadataBytes, float64(metadata.Load())/heartbeats)
	return err
}

type byteCount struct{ atomic.Int64 }

func (c *byteCount) Write(data []byte) (int, error) {
	c.Add(int64(len(data)))
	return len(data), nil
}

// watchNodeMetadata counts what the least that the API server can send of every Node comes to, until ctx ends.
func (b *bench) watchNodeMetadata(ctx context.Context) (*byteCount, error) {
	now, err := b.Cluster.Core.Nodes().List(ctx, metav1.ListOptions{Limit: 1})
	if err != nil {
		return nil, err
	}
	events, err := b.Cluster.Core.RESTClient().Get().Resource("nodes").
		Param("watch", "true").Param("resourceVersion", now.ResourceVersion).
		SetHeader("Accept", runtime.ContentTypeProtobuf+";as=PartialObjectMetadata;g=meta.k8s.io;v=v1").Stream(ctx)
	if err != nil {
		return nil, err
	}
	count := &byteCount{}
	go func() {
		_, _ = io.Copy(count, events) // it ends with ctx
		_ = events.Close()
	}()
	return count, nil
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
