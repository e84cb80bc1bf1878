package e2e

import (
	"fmt"
	"os"
	"strings"
	"testing"

	"github.com/fairlead-lb/fairlead/e2e/lab"
	"github.com/fairlead-lb/fairlead/e2e/lab/tools"
)

// The set crashes nft 1.0.6 whenever that reads the ruleset, as it does in order to add a rule or to delete a table.
func TestAgentNeedsNoNftAndIgnoresANewerOnesSets(tt *testing.T) {
	t := begin(tt)
	node := dc.Nodes[0]
	pod := t.Pod(node)
	lb := t.balance(newLoadBalancer(local), t.VIP(), pod.Ready())
	nft := tools.NewNFT.Program()
	tables := func() (string, error) { return node.Run(nft, "list", "tables") }
	withoutPrograms := func(subcommand string) func() (string, error) {
		return func() (string, error) { return node.Run("env", "PATH=/nowhere", lab.Binary(), subcommand) }
	}
	t.stopAgent(node)
	t.alter(node.Host,
		nft+" 'delete table inet fairlead; table ip host { set s { type ipv4_addr; }; }; "+
			"table ip kube-proxy { chain services { }; }'",
		nft+" 'delete table ip host; add table ip kube-proxy; delete table ip kube-proxy'")

	path := os.Getenv("PATH")
	t.Setenv("PATH", "/nowhere")
	t.startAgent(node, dc.Router.PeerFlags())
	t.Setenv("PATH", path)
	t.awaitAgents()
	t.announced(lb, node)
	t.reaches(dc.Client, lab.TCP, lb.front(lab.IPv4), pod)
	t.shows(tables, "inet fairlead", "!kube-proxy")
	t.shows(func() (string, error) {
		findings, _ := withoutPrograms("doctor")() // other checks may fail
		return findings, nil
	}, "nft ok the kernel takes Fairlead's nftables rules")

	t.shell(node.Host, nft+" delete table inet fairlead")
	t.shows(func() (string, error) { return node.Run(nft, "list", "set", "inet", "fairlead", "vips4") },
		lb.vip.V4.String())
	t.announced(lb, node)
	t.reaches(dc.Client, lab.TCP, lb.front(lab.IPv6), pod)

	t.stopAgent(node)
	t.shows(withoutPrograms("cleanup"), "Nothing of Fairlead is left")
	t.shows(tables, "ip host", "!fairlead")
}

// seizeTable puts an empty table in the place of the agent's, which the kernel lets no other process change.
// It goes when the function that is returned ends its owner.
func (t test) seizeTable(node *lab.Node) (release func()) {
	t.Helper()
	const commands = "delete table inet fairlead; add table inet fairlead { flags owner; }"
	// nft waits for more commands for as long as it runs, since it holds both ends of the pipe.
	owner, err := node.Start("sh", "-ec", fmt.Sprintf(
		"mkfifo /run/commands; exec <>/run/commands; rm /run/commands; echo '%s' >&0; exec nft -i", commands))
	t.Must(err)
	t.Defer(owner.Kill)
	t.Eventually(func() error {
		table, err := node.Run("nft", "list", "table", "inet", "fairlead")
		if err == nil && !strings.Contains(table, "flags owner") {
			err = fmt.Errorf("the table is still the agent's; nft says %q", owner.Log())
		}
		return err
	})
	return func() { t.Must(owner.Kill()) }
}
