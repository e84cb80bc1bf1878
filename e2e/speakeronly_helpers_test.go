package e2e

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	"sigs.k8s.io/yaml"

	"github.com/fairlead-lb/fairlead/e2e/lab"
	"github.com/fairlead-lb/fairlead/e2e/lab/labtest"
)

const (
	speakerHealthzPort = 7948
	speakerMetricsPort = 7949
	// proxyTimeout is short enough to wait out, and well over what a successor needs to ask for the lock.
	proxyTimeout = 5 * time.Second

	waitsForItsTurn = "Waiting to take over"
)

// speakerPod is a Pod of manifests/examples/speaker-only on a node.
type speakerPod struct {
	*lab.Agent
	sandbox lab.Sandbox
	args    []string
}

var speakerManifests = sync.OnceValues(func() (string, error) {
	return dc.Cluster.Kubectl(context.Background(), "kustomize", "../manifests/examples/speaker-only")
})

// newSpeakerPod does not start it. Each has a name of its own, as the Pods of a DaemonSet do.
func (t test) newSpeakerPod(node *lab.Node, flags ...string) *speakerPod {
	t.Helper()
	t.install()
	text, err := speakerManifests()
	t.Must(err)
	documents := strings.Split(text, "\n---\n")
	index := slices.IndexFunc(documents, func(d string) bool { return strings.Contains(d, "\nkind: DaemonSet") })
	var daemonSet appsv1.DaemonSet
	t.Must(yaml.UnmarshalStrict([]byte(documents[index]), &daemonSet))

	container := daemonSet.Spec.Template.Spec.Containers[0]
	pod := &speakerPod{
		sandbox: t.sandboxOf(&daemonSet, container, node),
		args:    slices.Concat(container.Args, []string{"--other-proxy-timeout=" + proxyTimeout.String()}, flags),
	}
	pod.sandbox.Env = append(pod.sandbox.Env, "POD_NAME="+dc.Name("speaker"))
	return pod
}

func (t test) startPod(node *lab.Node, pod *speakerPod) *speakerPod {
	t.Helper()
	agent, err := node.StartSpeakerIn(pod.sandbox, pod.args...)
	t.Must(err)
	t.Defer(agent.Kill)
	return &speakerPod{Agent: agent, sandbox: pod.sandbox, args: pod.args}
}

// another returns the Pod that a rollout would put beside this one, not started.
func (p *speakerPod) another() *speakerPod {
	next := &speakerPod{sandbox: p.sandbox, args: p.args}
	next.sandbox.Env = append(slices.Clone(p.sandbox.Env), "POD_NAME="+dc.Name("speaker"))
	return next
}

// beginAlone leaves node1 with no agent, no proxy and no Service. It needs no IPVS.
func beginAlone(t test) canary {
	t.Helper()
	c := canary{test: t, node: dc.Nodes[0], near: t.Pod(dc.Nodes[0])}
	t.stopAgent(c.node)
	t.shows(fairlead(c.node, "cleanup"), "Nothing of Fairlead is left")
	t.Cleanup(func() { t.shell(c.node.Host, dropOthersState) })
	return c
}

// announcedByNode1 returns a Service whose only way in is that node's route.
func (c canary) announcedByNode1() balanced {
	c.Helper()
	lb := balanced{c.Service(newLoadBalancer(local), c.near.Ready()), c.VIP()}
	c.Must(dc.Cluster.SetIngress(c.Context(), lb.Service, lb.vip.V4, lb.vip.V6))
	return lb
}

// watchRoute returns a check that the router has changed neither the VIP's routes nor any session.
func (t test) watchRoute(vip lab.Addrs, node *lab.Node) (unchanged func()) {
	t.Helper()
	var changes atomic.Int32
	t.Must(dc.Router.WatchRoutes(t.Context(), func(change lab.RouteChange) {
		if change.VIP == vip.V4 || change.VIP == vip.V6 {
			changes.Add(1)
		}
	}))
	ups := t.ups()[node.Name]
	return func() {
		t.Helper()
		t.routed(vip, node)
		if now := t.ups()[node.Name]; changes.Load() != 0 || now != ups {
			t.Errorf("the router changed %d routes, and counted %d new sessions", changes.Load(), now-ups)
		}
	}
}

// holdBeforeSessions has the next agent that starts its speaker stop there, with the lock, until it is released.
func (t test) holdBeforeSessions(node *lab.Node) (awaitHeld func(*lab.Agent), release func()) {
	t.Helper()
	// Only such an agent writes this file, and a pipe with no reader makes it wait.
	const record = "/run/fairlead/bgp-sessions"
	t.alter(node.Host, fmt.Sprintf("mv %s %[1]s.aside; mkfifo %[1]s", record),
		fmt.Sprintf("rm -f %s.*; if [ -p %[1]s ]; then rm %[1]s; fi", record))
	awaitHeld = func(agent *lab.Agent) {
		t.Helper()
		t.Must(lab.Eventually(3*labtest.Patience, func() error { return opensPipe(agent.PID()) }))
	}
	release = func() {
		t.Helper()
		t.shell(node.Host, fmt.Sprintf("mv %s %[1]s.pipe; mv %[1]s.aside %[1]s; cat %[1]s.pipe", record))
	}
	return awaitHeld, release
}
