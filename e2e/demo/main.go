// Demo shows Fairlead at work in the lab. All that it prints was read from the
// router, the nodes, the pods or HAProxy, and it fails if a step does not hold.
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"os"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/fairlead-lb/fairlead/e2e/lab"
)

const patience = time.Minute

// story is what the steps share.
type story struct {
	*lab.Lab
	agents  []*lab.Agent
	service *corev1.Service
	vip     lab.Addrs
	pods    []*lab.Pod
	haproxy *lab.HAProxy
}

var manifest = flag.String("manifest", "",
	"install from this file, such as dist/install.yaml, and not from the checkout")

func manifests() string {
	if *manifest != "" {
		return "--filename=" + *manifest
	}
	return "--kustomize=manifests/base"
}

func main() {
	flag.Parse()
	os.Exit(lab.Main(func(l *lab.Lab) int {
		if err := tell(context.Background(), &story{Lab: l}); err != nil {
			fmt.Fprintln(os.Stderr, "\nThe demo failed:", errors.Join(err, l.Dump(os.Stderr)))
			return 1
		}
		fmt.Println("\nEvery step held.")
		return 0
	}))
}

func tell(ctx context.Context, s *story) error {
	for i, step := range []struct {
		title string
		run   func(context.Context) error
	}{
		{"Fairlead starts on three nodes, and each dials the router", s.startAgents},
		{"The allocator gets one pool of addresses", s.startAllocator},
		{
			"A Service with externalTrafficPolicy Local has pods on two nodes, and those two advertise it",
			s.createService,
		},
		{"A client outside reaches both pods, which see its own address", s.spread},
		{"The health ports say which nodes can serve, and HAProxy agrees", s.probe},
		{"The pod on node1 starts terminating: its node withdraws, and new requests keep succeeding", s.terminate},
		{"Two replicas roll across the nodes, and the router moves open connections each time", s.rollWithHandBack},
		{"The same roll without hand-back", s.rollWithoutHandBack},
	} {
		fmt.Printf("\n%d. %s\n\n", i+1, step.title)
		if err := step.run(ctx); err != nil {
			return fmt.Errorf("step %d: %w", i+1, err)
		}
	}
	return nil
}
