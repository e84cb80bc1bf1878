package main

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/fairlead-lb/fairlead/e2e/lab/machine"
	"github.com/fairlead-lb/fairlead/e2e/lab/tools"
)

const dualStackGroup = "[Feature:IPv6DualStack]"

// groups are the selected groups of sig-network. Each takes those whose names start with it.
var groups = []string{
	"Services", "LoadBalancers", "Conntrack", "Networking", "EndpointSlice", "Traffic Distribution", dualStackGroup,
}

// notRun has the specs that cannot apply here.
var notRun = []struct {
	names  *regexp.Regexp
	reason string
}{
	{regexp.MustCompile(`Internet connection`), "The lab has no route out."},
	{regexp.MustCompile(`cleanup finalizer`), "It waits for a cloud controller's finalizer. " +
		"The allocator frees an address when its Service goes, and needs none."},
	{regexp.MustCompile(`Networking IPerf2`), "It measures the CNI's bandwidth."},
	{regexp.MustCompile(`restarting apiserver`), "It needs an API server that is a pod."},
	{regexp.MustCompile(`restarting kube-proxy`), "There is no kube-proxy."},
	{regexp.MustCompile(`recreate its iptables rules`), "It needs a cloud provider's SSH, and kube-proxy's chains."},
	{regexp.MustCompile(`Traffic Distribution .*(on multiple nodes|fall back to same zone)`), "It needs six nodes."},
}

// spec is one of Kubernetes' tests.
type spec struct {
	// name is what Ginkgo matches a focus against.
	name  string
	group string
}

func (s spec) has(label string) bool { return strings.Contains(s.name, "["+label+"]") }

func (s spec) dualStack() bool { return s.group == dualStackGroup }

// reasonNotToRun returns "" for a spec that runs.
func (s spec) reasonNotToRun() string {
	for _, entry := range notRun {
		if entry.names.MatchString(s.name) {
			return entry.reason
		}
	}
	return ""
}

// specReport is the part of Ginkgo's JSON report that says how a spec went.
type specReport struct {
	ContainerHierarchyTexts []string
	LeafNodeType            string
	LeafNodeText            string
	State                   string
	Failure                 struct{ Message string }
}

func (r specReport) name() string {
	texts := append(slices.Clone(r.ContainerHierarchyTexts), r.LeafNodeText)
	return strings.Join(slices.DeleteFunc(texts, func(text string) bool { return text == "" }), " ")
}

// readReport returns the specs of a report, without the suite's own set-up.
func readReport(path string) ([]specReport, error) {
	text, err := os.ReadFile(path)
	if err != nil {
		return nil, err
	}
	var suites []struct{ SpecReports []specReport }
	if err := json.Unmarshal(text, &suites); err != nil {
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	var reports []specReport
	for _, suite := range suites {
		reports = append(reports, suite.SpecReports...)
	}
	return slices.DeleteFunc(reports, func(r specReport) bool { return r.LeafNodeType != "It" }), nil
}

// listSpecs returns the selected specs, by group and name.
func listSpecs(ctx context.Context) ([]spec, error) {
	path := filepath.Join(machine.Dir(), "specs.json")
	out, err := exec.CommandContext(ctx, tools.UpstreamSuite,
		"--ginkgo.dry-run", "--ginkgo.json-report="+path).CombinedOutput()
	if err != nil {
		return nil, fmt.Errorf("listing the specs: %w\n%s", err, out)
	}
	reports, err := readReport(path)
	if err != nil {
		return nil, err
	}
	var specs []spec
	for _, report := range reports {
		for _, group := range groups {
			if strings.HasPrefix(report.name(), "[sig-network] "+group) {
				specs = append(specs, spec{name: report.name(), group: group})
			}
		}
	}
	slices.SortFunc(specs, func(a, b spec) int {
		return cmp.Or(slices.Index(groups, a.group)-slices.Index(groups, b.group), strings.Compare(a.name, b.name))
	})
	return specs, nil
}

// shard is one of count equal parts of the specs, from 1.
type shard struct{ index, count int }

func (s *shard) String() string { return fmt.Sprintf("%d/%d", s.index, s.count) }

func (s *shard) Set(text string) error {
	_, err := fmt.Sscanf(text, "%d/%d", &s.index, &s.count)
	if err != nil || s.index < 1 || s.index > s.count {
		return errors.New("give a part and the number of parts, as in 2/4")
	}
	return nil
}

func (s *shard) of(specs []spec) []spec {
	var part []spec
	for i := s.index - 1; i < len(specs); i += s.count {
		part = append(part, specs[i])
	}
	return part
}
