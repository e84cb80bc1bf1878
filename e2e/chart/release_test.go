package chart

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/fairlead-lb/fairlead/e2e/lab"
	"github.com/fairlead-lb/fairlead/e2e/lab/tools"
)

var crds = []string{
	"addresspools.fairlead.io", "bgppeers.fairlead.io", "advertisements.fairlead.io", "nodereports.fairlead.io",
}

// usersObjects are those that no command of Helm's may delete or replace.
const usersObjects = `
{apiVersion: fairlead.io/v1alpha1, kind: AddressPool, metadata: {name: mine},
 spec: {addresses: [198.51.100.0/24], autoAssign: false}}
---
{apiVersion: fairlead.io/v1alpha1, kind: BGPPeer, metadata: {name: mine}, spec: {address: 10.0.2.1, asn: 65002}}
---
{apiVersion: v1, kind: Secret, metadata: {name: mine, namespace: fairlead-system}}
`

// usersAdvertisement is apart from those, since the released CRDs lack its kind.
const usersAdvertisement = `{apiVersion: fairlead.io/v1alpha1, kind: Advertisement, metadata: {name: mine},
 spec: {pools: [mine], bgp: {}}}`

// emptyCluster removes, at the test's end, all that a release can leave. No controller would delete a namespace.
func emptyCluster(t *testing.T) {
	t.Cleanup(func() {
		run(t, "kubectl", "delete", "--all-namespaces", "daemonsets,deployments,secrets", "--all", "--wait=false")
		run(t, "kubectl", "delete", "--ignore-not-found", "--wait=false", "--namespace", namespace,
			"clusterroles,clusterrolebindings,roles,rolebindings,serviceaccounts",
			"fairlead", "fairlead-allocator", "fairlead-viewer")
		run(t, "sh", "-ec", removeCRDs)
	})
}

// removeCRDs does the work of the API server's finalizer. After a conflict,
// that can leave a CRD until its next resync, which is up to five minutes later.
const removeCRDs = `for crd in $(kubectl get crds -o name); do
	name=${crd#*/}
	version=$(kubectl get "$crd" -o jsonpath='{.spec.versions[0].name}')
	kubectl delete --raw "/apis/${name#*.}/$version/${name%%.*}"
	kubectl delete --wait=false "$crd"
	kubectl patch "$crd" --type=merge -p '{"metadata": {"finalizers": null}}' ||
		test -z "$(kubectl get --ignore-not-found -o name "$crd")"
done`

// helm runs a subcommand on the usual release.
func helm(t *testing.T, subcommand string, args ...string) string {
	t.Helper()
	return run(t, slices.Concat([]string{"helm", subcommand, "fairlead", "--namespace", namespace}, args)...)
}

// follow types the commands under a heading of docs/install.md, without those that wait for a controller.
func follow(t *testing.T, heading string, replacements ...string) string {
	t.Helper()
	var script strings.Builder
	for line := range strings.Lines(docs.Commands(t, "docs/install.md", heading)[0]) {
		if !strings.Contains(line, "rollout status") {
			script.WriteString(strings.ReplaceAll(line, " --wait ", " "))
		}
	}
	return run(t, "sh", "-ec", strings.NewReplacer(replacements...).Replace(script.String()))
}

func get(t *testing.T, jsonPath string, names ...string) string {
	t.Helper()
	command := []string{"kubectl", "get", "--namespace", namespace, "-o=jsonpath=" + jsonPath}
	return run(t, append(command, names...)...)
}

// createUsersObjects returns a check that they, the CRDs and the others that are named are still the same objects.
func createUsersObjects(t *testing.T, others ...string) (check func()) {
	t.Helper()
	run(t, "kubectl", "apply", "-f", file(t, usersObjects))
	names := []string{"addresspool/mine", "bgppeer/mine", "secret/mine", "crd/" + crds[0], "crd/" + crds[1]}
	names = append(names, others...)
	const identities = "{range .items[*]}{.metadata.uid}{.metadata.deletionTimestamp} {end}"
	before := get(t, identities, names...)
	return func() {
		t.Helper()
		if after := get(t, identities, names...); after != before {
			t.Fatalf("of %s, one was replaced:\n%s\n%s", names, before, after)
		}
	}
}

// nextChart returns a copy of the chart whose BGPPeer has a new field, "note".
func nextChart(t *testing.T) string {
	t.Helper()
	dir := t.TempDir()
	must(t, os.CopyFS(dir, os.DirFS(filepath.Join(root, chartPath))))
	const field = "\n              weighted:\n"
	const newField = "\n              note: {type: string}"
	crd := strings.Replace(read(t, chartPath+"/crds/bgppeers.yaml"), field, newField+field, 1)
	must(t, os.WriteFile(filepath.Join(dir, "crds", "bgppeers.yaml"), []byte(crd), 0o600))
	return dir
}

func wantNextCRD(t *testing.T, want bool) {
	t.Helper()
	field := get(t, "{.spec.versions[0].schema.openAPIV3Schema.properties.spec.properties.note}", "crd/"+crds[1])
	if (field != "") != want {
		t.Fatalf("the CRD's new field is %q; want it there: %t", field, want)
	}
}

func TestInstallUpgradeRollBackAndUninstall(t *testing.T) {
	emptyCluster(t)
	notes := follow(t, "# Installing")
	wantText(t, notes, "kubectl expose deployment", "kubectl get bgppeers", "kubectl fairlead status")
	wantText(t, get(t, "{.items[*].spec}", "bgppeer/tor", "addresspool/public"), `"asn":65000`, "203.0.113.")
	run(t, "kubectl", "apply", "-f", file(t, usersAdvertisement))
	checkKept := createUsersObjects(t, "advertisement/mine", "crd/"+crds[2])

	// The control: left to itself, Helm upgrades no CRD.
	next := nextChart(t)
	helm(t, "upgrade", next, "--reuse-values", "--set=crds.upgrade=false")
	wantNextCRD(t, false)

	helm(t, "upgrade", next, "--reset-then-reuse-values", values(t, `
crds: {upgrade: true}
bgp: {peers: {tor: null, spine: {address: 10.0.3.1, asn: 4200000002}}}`))
	wantNextCRD(t, true)
	peers := get(t, "{range .items[*]}{.metadata.name}={.spec.asn} {end}", "bgppeers")
	if peers != "mine=65002 spine=4200000002 " {
		t.Errorf("the peers are %s, want spine in place of tor", peers)
	}

	// The first revision has no CRDs among its objects.
	helm(t, "rollback", "1")
	checkKept()
	follow(t, "## Upgrading")
	wantNextCRD(t, false)

	wantText(t, follow(t, "## Removing"), "fairlead-cleanup created")
	checkKept()
	left := get(t, "{.items[*].metadata.name}", "daemonsets,deployments,serviceaccounts,bgppeers,addresspools")
	if left != "mine mine" {
		t.Errorf("%q is left, want only the user's peer and pool", left)
	}

	wantText(t, helm(t, "install", next, apiServer), "kind: AddressPool", "bgp.peers.tor", "podCIDRs is not set")
	notes = helm(t, "upgrade", next, "--reuse-values")
	if strings.Contains(notes, "kind: AddressPool") || strings.Contains(notes, "bgp.peers.tor") {
		t.Errorf("an upgrade's notes offer a pool or a peer to one who has both:\n%s", notes)
	}
	wantNextCRD(t, true)
	checkKept()
}

func TestAgentsKeyOutlastsEveryWayOfApplyingTheManifestsAgain(t *testing.T) {
	const secret = "secret/fairlead-agent-key"
	emptyCluster(t)
	helm(t, "install", chartPath, apiServer)
	run(t, "kubectl", "patch", "--namespace", namespace, secret, "--patch", `{"stringData": {"key": "an agent's"}}`)
	key := get(t, "{.data.key}", secret)
	rendered := file(t, helm(t, "template", chartPath, apiServer))
	for _, command := range [][]string{
		{"helm", "upgrade", "fairlead", chartPath, "--reuse-values", "--set=log.level=debug"},
		{"helm", "rollback", "fairlead", "1"},
		{"kubectl", "apply", "--filename", rendered},
		{"kubectl", "apply", "--server-side", "--force-conflicts", "--filename", rendered},
		{"kubectl", "apply", "--server-side", "--force-conflicts", "-k", "manifests/base"},
	} {
		run(t, append(command, "--namespace", namespace)...)
		if now := get(t, "{.data.key}", secret); now != key || key == "" {
			t.Errorf("after %s the key is %q, and was %q", command, now, key)
		}
	}
}

func TestReleaseOfAnotherNameUpgradesTheCRDsOnceItOwnsThem(t *testing.T) {
	emptyCluster(t)
	release := func(subcommand string, args ...string) []string {
		return slices.Concat([]string{"helm", subcommand, "lb", "--namespace=kube-system", apiServer}, args)
	}
	wantText(t, run(t, release("install", chartPath)...), "--take-ownership")
	next := nextChart(t)
	wantRefusal(t, release("upgrade", next), "invalid ownership metadata")
	run(t, release("upgrade", next, "--take-ownership")...)
	wantNextCRD(t, true)
	run(t, release("upgrade", chartPath)...)
	wantNextCRD(t, false)
	run(t, "helm", "uninstall", "lb", "--namespace=kube-system")
}

func TestAPIServerAcceptsEveryValuesFile(t *testing.T) {
	emptyCluster(t)
	files, err := filepath.Glob(filepath.Join(root, chartPath, "values-*.yaml"))
	must(t, err)
	if len(files) < 4 {
		t.Fatalf("found only %q", files)
	}
	for _, path := range files {
		name := filepath.Base(path)
		flags := []string{"--values=" + chartPath + "/" + name}
		if name == "values-kubeadm.yaml" {
			flags = append(flags, apiServer)
		}
		_, agent := parseAgent(t, render(t, flags...))
		if agent.Master == "" || len(agent.Plan.PodRanges) == 0 {
			t.Errorf("%s gives the API server %q and the pod ranges %v", name, agent.Master, agent.Plan.PodRanges)
		}
		helm(t, "upgrade", append(flags, chartPath, "--install", "--create-namespace")...)
		wantText(t, get(t, "{..args}", "daemonset/fairlead"), "--master="+agent.Master)
	}
	helm(t, "upgrade", chartPath, documentedValues(t),
		"--set=takeover=true,monitoring.dashboard.enabled=true,kubeProxyConfig.text=a")
	helm(t, "uninstall")
}

// The allocator outlives its pool here, as it may for a moment in a real uninstall.
func TestServiceKeepsItsAddressThroughAnUninstall(t *testing.T) {
	emptyCluster(t)
	follow(t, "# Installing")
	allocator := exec.CommandContext(t.Context(), os.Getenv(binaryVariable), "allocator",
		"--kubeconfig", os.Getenv("KUBECONFIG"))
	must(t, allocator.Start())
	t.Cleanup(func() { _ = allocator.Wait() }) // the test's context has killed it

	run(t, "kubectl", "create", "service", "loadbalancer", "web", "--tcp=80", "--namespace", namespace)
	const path = "{.status.loadBalancer.ingress[0].ip}"
	run(t, "kubectl", "wait", "service/web", "--for=jsonpath="+path, "--namespace", namespace)
	address := get(t, path, "service/web")
	wantText(t, address, "203.0.113.")

	helm(t, "uninstall")
	must(t, lab.Eventually(patience, func() error {
		warnings := get(t, "{.items[*].message}", "events", "--field-selector=involvedObject.name=web,type=Warning")
		if !strings.Contains(warnings, address) {
			return errors.New("the allocator has not noticed that the pool is gone: " + warnings)
		}
		return nil
	}))
	if got := get(t, path, "service/web"); got != address {
		t.Errorf("the Service has %q, want %s still", got, address)
	}
}

func TestHelmTakesOverTheReleasedKustomizeInstall(t *testing.T) {
	cache, err := tools.OpenCache()
	must(t, err)
	var forHelm3 []string
	if strings.HasPrefix(run(t, "helm", "version", "--short"), "v3.") {
		forHelm3 = []string{"--force-replace --server-side=false", "--force"}
	}
	for _, serverSide := range []bool{false, true} {
		t.Run(fmt.Sprint("server-side=", serverSide), func(t *testing.T) {
			emptyCluster(t)
			old := overlay(t, cache.ReleasedSource(),
				"resources: [manifests/examples/one-router]\ncomponents: [manifests/components/takeover]")
			run(t, "kubectl", "apply", "-k", old, fmt.Sprint("--server-side=", serverSide))
			run(t, "kubectl", "wait", "--for=condition=Established", "crds", "--all")
			checkKept := createUsersObjects(t, "daemonset/fairlead", "deployment/fairlead-allocator",
				"serviceaccount/fairlead", "serviceaccount/fairlead-allocator")

			follow(t, "## From kustomize to Helm", forHelm3...)
			checkKept()
			wantPodsAsRendered(t)

			// These change fields that kubectl had set to what the chart sets.
			helm(t, "upgrade", nextChart(t), "--reuse-values",
				"--set=allocator.replicas=3,agent.minReadySeconds=1,agent.resources.requests.cpu=1,takeover=true")
			wantNextCRD(t, true)
			helm(t, "upgrade", chartPath, "--reuse-values", "--set=takeover=false")
			checkKept()
			wantPodsAsRendered(t)
		})
	}
}

// wantPodsAsRendered compares the live Pod templates with what a fresh install of the release would store.
func wantPodsAsRendered(t *testing.T) {
	t.Helper()
	manifests := parse(t, run(t, "helm", "get", "manifest", "fairlead", "--namespace", namespace))
	for _, key := range []string{"DaemonSet/fairlead", "Deployment/fairlead-allocator"} {
		manifests[key].SetName("fresh")
		text, err := manifests[key].MarshalJSON()
		must(t, err)
		want := run(t, "kubectl", "create", "--dry-run=server", "-f", file(t, string(text)), "-o=jsonpath={.spec}")
		if diff := cmp.Diff(want, get(t, "{.spec}", key)); diff != "" {
			t.Errorf("%s, -fresh +live:\n%s", key, diff)
		}
	}
}
