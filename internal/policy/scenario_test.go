package policy_test

import (
	"cmp"
	"flag"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"golang.org/x/tools/txtar"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/util/json"
	"sigs.k8s.io/yaml"

	"github.com/fairlead-lb/fairlead/internal/expect"
	"github.com/fairlead-lb/fairlead/internal/kube/parse"
	"github.com/fairlead-lb/fairlead/internal/model"
	"github.com/fairlead-lb/fairlead/internal/policy"
)

var update = flag.Bool("update", false, "rewrite the want sections of the scenarios")

// common is in every scenario. The announcements are those of the node in rack a.
const common = `
{kind: Node, metadata: {name: node1, labels: {rack: a}}}
{kind: Node, metadata: {name: node2, labels: {rack: b}}}
{kind: Namespace, metadata: {name: default}}
{kind: BGPPeer, metadata: {name: border}, spec: {address: 10.0.1.1, asn: 1}}
{kind: BGPPeer, metadata: {name: core}, spec: {address: 10.0.1.2, asn: 1}}
{kind: AddressPool, metadata: {name: public, labels: {zone: dmz}}, spec: {addresses: [203.0.113.0/24, "2001:db8::/64"]}}
{kind: AddressPool, metadata: {name: private}, spec: {addresses: [10.9.0.0/24]}}
`

// TestScenarios runs testdata/*.txtar. A section "apply" has one object to a line, the oldest first,
// and "want" says what follows from those and the common ones. The rest of a section's name is a remark.
func TestScenarios(t *testing.T) {
	paths, err := filepath.Glob("testdata/*.txtar")
	if err != nil || len(paths) == 0 {
		t.Fatalf("no scenarios: %v", err)
	}
	for _, path := range paths {
		t.Run(filepath.Base(path), func(t *testing.T) {
			archive, err := txtar.ParseFile(path)
			must(t, err)
			for i := 0; i < len(archive.Files); i += 2 {
				got := render(readCluster(t, common+string(archive.Files[i].Data)))
				if *update {
					archive.Files[i+1].Data = []byte(got)
				}
				expect.Equal(t, string(archive.Files[i+1].Data), got)
			}
			if *update {
				must(t, os.WriteFile(path, txtar.Format(archive), 0o644))
			}
		})
	}
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func readCluster(t *testing.T, lines string) model.ReviewedCluster {
	cluster := model.ReviewedCluster{Namespaces: map[string]*model.Labels{}}
	for i, line := range slices.DeleteFunc(strings.Split(lines, "\n"), func(line string) bool { return line == "" }) {
		text, err := yaml.YAMLToJSON([]byte(line))
		must(t, err)
		object := &unstructured.Unstructured{}
		must(t, json.Unmarshal(text, &object.Object))
		object.SetCreationTimestamp(metav1.NewTime(time.Unix(int64(i+1), 0)))
		packed := model.PackLabels(object.GetLabels())
		switch object.GetKind() {
		case "Node":
			cluster.Nodes = append(cluster.Nodes, &packed)
		case "Namespace":
			cluster.Namespaces[object.GetName()] = &packed
		case "BGPPeer":
			cluster.Peers = append(cluster.Peers, parse.Parser{}.UnstructuredPeer(object))
		case "AddressPool":
			cluster.Pools = append(cluster.Pools, parse.PoolAddresses(object))
		case "Advertisement":
			cluster.Advertisements = append(cluster.Advertisements, parse.UnstructuredAdvertisement(object))
		case "Service":
			cluster.Services = append(cluster.Services, readService(t, text))
		case "PoolsUnknown":
			cluster.Pools = nil
			cluster.PoolsUnknown = true
		default:
			t.Fatalf("unknown kind in %s", line)
		}
	}
	return cluster
}

// readService makes a dual-stack LoadBalancer that has the address which it asks for.
func readService(t *testing.T, text []byte) *model.Service {
	var service corev1.Service
	must(t, json.Unmarshal(text, &service))
	service.Namespace = cmp.Or(service.Namespace, "default")
	service.Spec.Type = corev1.ServiceTypeLoadBalancer
	service.Spec.ClusterIP = "10.96.0.1"
	service.Spec.ClusterIPs = []string{"10.96.0.1", "fd00:96::1"}
	service.Status.LoadBalancer.Ingress = []corev1.LoadBalancerIngress{{IP: service.Spec.LoadBalancerIP}}
	return parse.Parser{}.Service(&service)
}

func render(cluster model.ReviewedCluster) string {
	var node policy.NodePolicy
	node.Set(cluster.Policy)
	node.SetNodeLabels(labels.Set{"rack": "a"})
	for name, set := range cluster.Namespaces {
		node.SetNamespace(name, set)
	}
	var text strings.Builder
	for _, vip := range vips(cluster.Services) {
		fmt.Fprintf(&text, "%s:%s\n", vip.Addr, describe(node.Announcement(vip), vip, cluster.Peers))
	}

	findings := policy.Review(cluster)
	for _, a := range slices.SortedFunc(maps.Keys(findings.Conditions), (*model.Advertisement).CompareAge) {
		for _, c := range findings.Conditions[a] {
			holds := c.Status == model.ConditionTrue
			if holds == (c.Type == model.Conflicted) {
				fmt.Fprintf(&text, "! %s: %s %t, %s: %s\n", a.Name.Name, c.Type, holds, c.Reason, c.Message)
			}
		}
	}
	for _, p := range findings.Uncarried {
		fmt.Fprintf(&text, "! %s: %s\n", p.Object, p.Message)
	}
	return text.String()
}

func vips(services []*model.Service) []policy.VIP {
	var all []policy.VIP
	for _, service := range services {
		for _, kind := range []model.FrontendKind{model.LoadBalancerIP, model.ExternalIP} {
			for _, addr := range service.AddrsOf(kind) {
				i := slices.IndexFunc(all, func(vip policy.VIP) bool { return vip.Addr == addr })
				if i < 0 {
					i = len(all)
					all = append(all, policy.VIP{Addr: addr, Kind: kind})
				}
				all[i].Services = append(all[i].Services, service)
			}
		}
	}
	return all
}

// describe gives the host route as if no aggregate stood for it.
func describe(a *policy.Announcement, vip policy.VIP, peers []*model.PeerSpec) string {
	switch {
	case a == nil:
		return " by default"
	case a.Withheld.Set:
		return fmt.Sprintf(" %s, by %s", a.Withheld.Value.Code(), a.Advertisements[0].Name.Name)
	}
	var text string
	if !a.Layer2.IsZero() {
		text += fmt.Sprintf("\n    layer 2 %+v", a.Layer2)
	}
	offer := model.Offer{Attributes: vip.Services[0].RouteAttributes(), Advertisements: a.BGP}
	for _, peer := range peers {
		if len(a.BGP) == 0 || !offer.Reaches(peer.Audience(), model.HostPrefix(vip.Addr)) {
			continue
		}
		attributes, _ := offer.AttributesFor(peer.Audience(), model.HostPrefix(vip.Addr))
		text += "\n    to " + peer.Origin.Name.Name
		for _, c := range attributes.Communities {
			text += fmt.Sprintf(" %d:%d", c.Parts[0], c.Parts[1])
		}
		if attributes.LocalPreference.Set {
			text += fmt.Sprint(", local preference ", attributes.LocalPreference.Value)
		}
	}
	for _, share := range a.Shares(vip.Addr) {
		text += fmt.Sprintf("\n    in %s, by %s", share.Aggregate, share.Advertisement.Name.Name)
	}
	return text
}

func TestClusterIPIsNeverSelected(t *testing.T) {
	cluster := readCluster(t, `{kind: Advertisement, metadata: {name: all}, spec: {layer2: {}}}
{kind: Service, metadata: {name: web}, spec: {loadBalancerIP: 203.0.113.1}}`)
	var node policy.NodePolicy
	node.Set(cluster.Policy)
	vip := policy.VIP{Addr: cluster.Services[0].ClusterIPs[0], Kind: model.ClusterIP, Services: cluster.Services}
	if got := node.Announcement(vip); got != nil {
		t.Errorf("got %+v", got)
	}
}

func TestCommunitiesThatDoNotFitLeaveTheirAdvertisementOut(t *testing.T) {
	lines := common + "{kind: Service, metadata: {name: web}, spec: {loadBalancerIP: 203.0.113.1}}\n"
	for high, name := range []string{"first", "second", "third"} {
		var communities []string
		for low := range model.MaxCommunities {
			communities = append(communities, fmt.Sprintf(`"%d:%d"`, high+1, low))
		}
		lines += fmt.Sprintf("{kind: Advertisement, metadata: {name: %s}, spec: {bgp: {communities: [%s]}}}\n",
			name, strings.Join(communities, ","))
	}
	got := render(readCluster(t, lines))
	expect.Says(t, got, " 1:0 ", " 2:63\n", "! third: Conflicted true, TooManyCommunities")
	if strings.Contains(got, " 3:0") || strings.Contains(got, "! second") {
		t.Errorf("got %s", got)
	}
}
