package e2e

import (
	"context"
	"encoding/json"
	"errors"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/fairlead-lb/fairlead/e2e/lab"
	"github.com/fairlead-lb/fairlead/e2e/lab/labtest"
)

// slowStart allows for several programs that start at once under emulation.
const slowStart = 3 * labtest.Patience

// guideKubelet runs what MetalLB's and Fairlead's DaemonSets and Deployments ask for.
type guideKubelet struct {
	test
	metalLB *lab.MetalLB

	speakers, agents      map[*lab.Node]*lab.Process
	controller, allocator *lab.Process
	controllerArgs        []string
}

// replaceFairleadWithMetalLB leaves a cluster with kube-proxy and MetalLB, and with no more of Fairlead than its
// namespace and CRDs. The end of the test puts back what the other tests expect.
func (t test) replaceFairleadWithMetalLB() *guideKubelet {
	t.Helper()
	t.uninstallOverlay()
	for _, node := range dc.Nodes {
		t.stopAgent(node)
		t.shows(fairlead(node, "cleanup"), "Nothing of Fairlead is left")
		t.patchNode(node, `{}`, `{"metadata": {"labels": {"fairlead.io/speaker": null}}}`)
		t.Cleanup(func() { t.shell(node.Host, dropOthersState+"; "+lab.Binary()+" cleanup") })
		proxy, err := node.StartKubeProxy(lab.NFTables)
		t.Must(err)
		t.Defer(proxy.Kill)
	}
	metalLB, err := dc.InstallMetalLB(t.Context())
	t.Must(err)
	t.Defer(func() error { return metalLB.Remove(context.Background()) })
	k := &guideKubelet{
		test:     t,
		metalLB:  metalLB,
		speakers: map[*lab.Node]*lab.Process{},
		agents:   map[*lab.Node]*lab.Process{},
	}
	k.sync()
	return k
}

// uninstallOverlay makes room for Helm, which takes over no object.
func (t test) uninstallOverlay() {
	t.Helper()
	t.install()
	text, err := dc.Cluster.Kubectl(t.Context(), "kustomize", "../manifests/examples/one-router")
	t.Must(err)
	documents := slices.DeleteFunc(strings.Split(text, "\n---\n"), func(document string) bool {
		return strings.Contains(document, "\nkind: Namespace\n") ||
			strings.Contains(document, "\nkind: CustomResourceDefinition\n")
	})
	t.Must(dc.Cluster.Delete(t.Context(), strings.Join(documents, "\n---\n")))
	t.Defer(func() error {
		_, err := dc.Cluster.Kubectl(context.Background(), "apply", "--server-side", "--force-conflicts",
			"-k", "../manifests/examples/one-router")
		return err
	})
}

func (k *guideKubelet) sync() {
	k.Helper()
	for _, node := range dc.Nodes {
		speaker := k.scheduled(node, lab.MetalLBNamespace, "speaker")
		agent := k.scheduled(node, "fairlead-system", "fairlead")
		if speaker != nil && agent != nil {
			k.Fatalf("both the speaker and the agent belong on %s", node.Name)
		}
		k.speakers[node] = k.keep(k.speakers[node], speaker != nil, func() *lab.Process { return k.startSpeaker(node) })
		k.agents[node] = k.keep(k.agents[node], agent != nil, func() *lab.Process { return k.startAgent(node, *agent) })
	}
	args, wanted := k.deployed(lab.MetalLBNamespace, "controller")
	if !slices.Equal(args, k.controllerArgs) {
		k.stop(k.controller)
		k.controller = nil
		k.controllerArgs = args
	}
	k.controller = k.keep(k.controller, wanted, func() *lab.Process {
		return k.track(k.metalLB.StartController(k.Context(), args...))
	})
	_, wanted = k.deployed("fairlead-system", "fairlead-allocator")
	k.allocator = k.keep(k.allocator, wanted, func() *lab.Process { return k.test.allocator() })
}

// keep starts or stops a process as it is wanted, and returns the one that then runs.
func (k *guideKubelet) keep(process *lab.Process, wanted bool, start func() *lab.Process) *lab.Process {
	k.Helper()
	switch {
	case !wanted:
		k.stop(process)
		return nil
	case process == nil:
		return start()
	case process.Exited():
		k.Fatalf("%s has ended", process)
	}
	return process
}

// stop heeds no exit code, as the kubelet does not.
func (k *guideKubelet) stop(process *lab.Process) {
	k.Helper()
	if process == nil {
		return
	}
	k.Must(process.Signal(syscall.SIGTERM))
	if err := process.Wait(labtest.Patience); errors.Is(err, lab.ErrTimeout) {
		k.Fatal(err)
	}
}

// track ends a program with the test, and shows its complaints if that has failed.
func (k *guideKubelet) track(process *lab.Process, err error) *lab.Process {
	k.Helper()
	k.Must(err)
	k.Defer(func() error {
		for line := range strings.Lines(process.Log()) {
			if k.Failed() && !strings.Contains(line, `"level":"info"`) {
				k.Logf("%.60s: %.400s", process, line)
			}
		}
		return process.Kill()
	})
	return process
}

func (k *guideKubelet) startSpeaker(node *lab.Node) *lab.Process {
	k.Helper()
	return k.track(k.metalLB.StartSpeaker(node))
}

func (k *guideKubelet) startAgent(node *lab.Node, pod corev1.PodSpec) *lab.Process {
	k.Helper()
	container := pod.Containers[0]
	sandbox := k.sandboxIn(pod, container, node)
	// The sandbox's /etc is the machine's, and has no room for the Secret's mount.
	keyDir := k.TempDir()
	k.Must(os.WriteFile(filepath.Join(keyDir, "key"), []byte(agentKey), 0o600))
	sandbox.Mounts = append(sandbox.Mounts, lab.Mount{Source: keyDir, Target: "/run/key"})
	return k.track(node.StartIn(sandbox, lab.Binary(), append(container.Args, "--agent-key-file=/run/key/key")...))
}

// deployed returns the arguments of a Deployment's container, and whether it is to run.
func (k *guideKubelet) deployed(namespace, name string) (args []string, wanted bool) {
	k.Helper()
	text, err := dc.Cluster.Core.RESTClient().Get().AbsPath("/apis/apps/v1/namespaces", namespace, "deployments", name).
		SetHeader("Accept", "application/json").DoRaw(k.Context())
	if apierrors.IsNotFound(err) {
		return nil, false
	}
	k.Must(err)
	var deployment appsv1.Deployment
	k.Must(json.Unmarshal(text, &deployment))
	if *deployment.Spec.Replicas == 0 {
		return nil, false
	}
	return deployment.Spec.Template.Spec.Containers[0].Args, true
}
