package plan_test

import (
	"flag"
	"fmt"
	"net/netip"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/spf13/pflag"
	"golang.org/x/tools/txtar"
	corev1 "k8s.io/api/core/v1"
	discoveryv1 "k8s.io/api/discovery/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/yaml"

	"github.com/fairlead-lb/fairlead/internal/config"
	"github.com/fairlead-lb/fairlead/internal/kube/parse"
	"github.com/fairlead-lb/fairlead/internal/kube/watch"
	"github.com/fairlead-lb/fairlead/internal/model"
)

var update = flag.Bool("update", false, "rewrite the want sections of the scenarios")

// nodes are in every scenario. The plan is node1's.
const nodes = `
{kind: Node, metadata: {name: node1, labels: {topology.kubernetes.io/zone: a}},
 status: {addresses: [{type: InternalIP, address: 10.0.1.11}]}}
---
{kind: Node, metadata: {name: node2, labels: {topology.kubernetes.io/zone: b}},
 status: {addresses: [{type: InternalIP, address: 10.0.1.12}]}}
`

// TestScenarios runs testdata/*.txtar. The sections are read in order:
//
//	flags    the agent's flags; it must come first
//	links    the addresses on node1's links
//	apply    objects to create or replace
//	delete   objects to delete
//	fail     the frontends that the kernel refuses
//	want     the whole plan at this point
//
// The rest of a section's name is a remark.
func TestScenarios(t *testing.T) {
	paths, err := filepath.Glob("testdata/*.txtar")
	if err != nil || len(paths) == 0 {
		t.Fatalf("no scenarios: %v", err)
	}
	for _, path := range paths {
		t.Run(strings.TrimSuffix(filepath.Base(path), ".txtar"), func(t *testing.T) { runScenario(t, path) })
	}
}

func runScenario(t *testing.T, path string) {
	archive, err := txtar.ParseFile(path)
	if err != nil {
		t.Fatal(err)
	}
	var flags string
	if first := archive.Files[0]; first.Name == "flags" {
		flags = string(first.Data)
	}
	// One planner follows every step, and must agree with one that sees only the end.
	steps := newScenario(t, flags)
	for i, file := range archive.Files {
		if !strings.HasPrefix(file.Name, "want") {
			steps.do(file)
			continue
		}
		fresh := newScenario(t, flags)
		for _, earlier := range archive.Files[:i] {
			fresh.do(earlier)
		}
		got := steps.render()
		if diff := cmp.Diff(fresh.render(), got); diff != "" {
			t.Errorf("%s: the plan depends on its history (-fresh +stepwise):\n%s", file.Name, diff)
		}
		if *update {
			archive.Files[i].Data = []byte(got)
		} else if diff := cmp.Diff(string(file.Data), got); diff != "" {
			t.Errorf("%s (-want +got):\n%s", file.Name, diff)
		}
	}
	if *update {
		if err := os.WriteFile(path, txtar.Format(archive), 0o644); err != nil {
			t.Fatal(err)
		}
	}
}

type scenario struct {
	*testing.T
	printer
	parser parse.Parser
	view   *watch.View
}

func newScenario(t *testing.T, flags string) *scenario {
	set := pflag.NewFlagSet("", pflag.ContinueOnError)
	parsed := config.NewFlags(set)
	if err := set.Parse(strings.Fields("--hostname-override=node1 " + flags)); err != nil {
		t.Fatal(err)
	}
	cfg, err := parsed.Config()
	if err != nil {
		t.Fatal(err)
	}
	s := &scenario{t, newPrinter(cfg.Plan), parse.Parser(cfg.Parser), watch.NewView()}
	s.planner.SetRouters([]netip.Addr{netip.MustParseAddr("10.0.1.1")})
	s.do(txtar.File{Name: "links", Data: []byte("10.0.1.11 fd00:1::11")})
	s.do(txtar.File{Name: "apply", Data: []byte(nodes)})
	return s
}

func (s *scenario) do(file txtar.File) {
	switch verb, text := strings.Fields(file.Name)[0], string(file.Data); verb {
	case "flags", "want":
	case "links":
		var addrs []netip.Addr
		for field := range strings.FieldsSeq(text) {
			addrs = append(addrs, netip.MustParseAddr(field))
		}
		s.planner.SetLinkAddrs(addrs)
		s.linkAddrs = addrs
	case "fail":
		s.failing = strings.Fields(text)
	case "apply", "delete":
		for document := range strings.SplitSeq(text, "\n---\n") {
			if err := s.write([]byte(document), verb == "apply"); err != nil {
				s.Fatalf("%s: %v in\n%s", file.Name, err, document)
			}
		}
	default:
		s.Fatalf("unknown section %q", file.Name)
	}
}

func (s *scenario) write(document []byte, present bool) error {
	var header metav1.TypeMeta
	if err := yaml.Unmarshal(document, &header); err != nil {
		return err
	}
	switch header.Kind {
	case "Service":
		return store(document, present, &corev1.Service{}, s.parser.Service, s.view.Services())
	case "EndpointSlice":
		return store(document, present, &discoveryv1.EndpointSlice{}, s.parser.Slice, s.view.Slices())
	case "Node":
		return store(document, present, &corev1.Node{}, s.parser.Node, s.view.Nodes())
	}
	return fmt.Errorf("unknown kind %q", header.Kind)
}

func store[O metav1.Object, T any](
	document []byte, present bool, object O, parse func(O) *T, into watch.Collection[T],
) error {
	if err := yaml.UnmarshalStrict(document, object); err != nil {
		return err
	}
	if _, isNode := metav1.Object(object).(*corev1.Node); !isNode && object.GetNamespace() == "" {
		object.SetNamespace(metav1.NamespaceDefault)
	}
	var value *T
	if present {
		value = parse(object)
	}
	into.Set(model.NamespacedName{Namespace: object.GetNamespace(), Name: object.GetName()}, value)
	return nil
}

func (s *scenario) render() string {
	changes := s.view.Take()
	for name, node := range changes.Nodes {
		s.planner.SetNode(name, node)
		s.decider.SetNode(name, node)
	}
	for name, state := range changes.Services {
		s.planner.SetService(name, state)
	}
	return s.print()
}
