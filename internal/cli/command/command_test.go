package command

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/spf13/cobra"

	"github.com/fairlead-lb/fairlead/internal/expect"
	"github.com/fairlead-lb/fairlead/internal/status"
)

// agent serves the Service shop/db alone.
type agent struct {
	expected bool
	err      error
}

func (a agent) Expected(context.Context) bool { return a.expected }

func (a agent) Status(context.Context) (status.Status, error) {
	return status.Status{Node: "here", InSync: true}, a.err
}

func (a agent) Routes(context.Context) (status.Routes, error) {
	return status.Routes{Routes: []status.Route{{Service: "shop/db"}}}, a.err
}

func (a agent) Explain(_ context.Context, target string) (status.Explanation, error) {
	if target != "shop/db" {
		return status.Explanation{}, errors.New("no Service " + target)
	}
	return status.Explanation{Node: "here", Services: []status.Service{{Name: target}}}, a.err
}

func runBeside(t *testing.T, a agent, line string) string {
	root := &cobra.Command{Use: "fairlead", SilenceUsage: true}
	root.AddCommand(Program{Agent: a}.Commands()...)
	root.SetArgs(strings.Fields(line))
	return execute(t, root)
}

func TestANodeAsksItsAgentUnlessAFlagAsksForTheCluster(t *testing.T) {
	startServer(t)
	node, dead, laptop := agent{expected: true}, agent{expected: true, err: errors.New("no agent answers")}, agent{}
	for _, c := range []struct {
		agent
		line, start string
	}{
		{node, "status", "Node here is in sync"},
		{node, "peers", "Node here has 0 BGP sessions"},
		{node, "routes", "The routes of this node"},
		{node, "explain shop/db", "Service shop/db on node here"},
		{node, "explain svc/db -n shop", "Service shop/db on node here"},
		{node, "explain svc/db", "error: no Service default/db"},
		{node, "__complete explain s", "shop/db\n"},
		{dead, "status", "error: no agent answers"},
		{dead, "status --context shop", "Cluster shop:"},
		{node, "peers --kubeconfig " + os.Getenv("KUBECONFIG"), "Cluster lab:"},
		{node, "routes -A", "Cluster lab:"},
		{node, "explain web --node node1", "Cluster lab, node node1:"},
		{laptop, "status", "Cluster lab:"},
	} {
		if got := runBeside(t, c.agent, c.line); !strings.HasPrefix(got, c.start) {
			t.Errorf("%s beside %+v gave:\n%s", c.line, c.agent, got)
		}
	}
}

func TestAMissingClusterIsNamed(t *testing.T) {
	s := startServer(t)
	s.Close()
	expect.Says(t, s.run("status"), "the API server at SERVER cannot be reached", "connection refused", "--context")

	t.Setenv("KUBECONFIG", filepath.Join(t.TempDir(), "none"))
	expect.Says(t, s.run("routes"), "found no kubeconfig; set $KUBECONFIG")
	expect.Says(t, runBeside(t, agent{}, "routes"), "no agent runs on this machine", "found no kubeconfig")
}

func TestThePluginGoesByKubectlsNames(t *testing.T) {
	startServer(t)
	run := func(argv ...string) string { return execute(t, NewPlugin(Build{Version: "v1"}, argv)) }
	expect.Says(t, run("kubectl-fairlead", "--help"), "kubectl fairlead [command]", "completion", "drain")
	expect.Says(t, run("kubectl-fairlead", "peers", "--help"), "kubectl fairlead peers [flags]")
	expect.Says(t, run("kubectl-fairlead", "version"), "kubectl-fairlead v1 go")
	expect.Equal(t, "web\n:4\n", run("/usr/local/bin/kubectl_complete-fairlead", "explain", ""))
}

// Every second node is silent, and the others are drained, out of sync, and have a session of their own that is down.
func TestALargeBrokenClusterTakesAScreenAndOneListOfEachKind(t *testing.T) {
	s := startServer(t)
	var objects strings.Builder
	for i := range 500 {
		fmt.Fprintf(&objects, "Node n%d: {}\n", i)
		fmt.Fprintf(&objects, "AddressPool p%d: {}\n", i)
		fmt.Fprintf(&objects, "Service default/s%d: {spec: {type: LoadBalancer, clusterIP: 10.96.1.1}}\n", i)
		if i%2 == 0 {
			fmt.Fprintf(&objects, `NodeReport n%[1]d: {
  metadata: {managedFields: [{manager: fairlead-agent, time: "2020-01-01T11:59:58Z"}]},
  report: {validSeconds: 30, version: v%[1]d, drained: true, outOfSync: it is slow,
    sessions: [{peer: tor, generation: 1, router: "fd00::%[1]d"}]}}
`, i)
		}
	}
	s.patch(objects.String())
	for _, line := range []string{"status", "peers", "explain shop/db", "check shop/db --probe=never"} {
		s.requests = nil
		page := s.run(line)
		rows := strings.Split(page, "\n")
		if len(rows) > 24 || slices.ContainsFunc(rows, func(row string) bool { return len(row) > 180 }) {
			t.Errorf("%s takes more than a screen:\n%s", line, page)
		}
		slices.Sort(s.requests)
		expect.Equal(t, slices.Compact(slices.Clone(s.requests)), s.requests)
	}
	expect.Says(t, s.run("status"), "1001 faults", "NoAgent", "NotInSync", "SomeSessionsDown", "NoAddress", "991 more")
	expect.Says(t, s.run("status -o wide"), "Node n499", "Service default/s499")
}

func TestEveryCommandTakesTheFlagsOfAKubectlAlias(t *testing.T) {
	for _, cmd := range (Program{}).Commands() {
		if err := cmd.ParseFlags([]string{"--context", "shop", "-n", "shop"}); err != nil {
			t.Errorf("%s: %v", cmd.Name(), err)
		}
	}
	expect.Says(t, startServer(t).run("--context shop version"), "kubectl-fairlead v1.0.0")
}

func TestStatusListsNoSlicesForClusterIPs(t *testing.T) {
	s := startServer(t)
	listsSlices := func() bool {
		s.requests = nil
		s.run("status")
		return slices.Contains(s.requests, "GET endpointslices")
	}
	expect.Equal(t, true, listsSlices())
	s.patch("Service default/web: null")
	expect.Equal(t, false, listsSlices())
}
