package lab

import (
	"fmt"
	"net/http"
	"strconv"
	"time"

	"github.com/fairlead-lb/fairlead/e2e/lab/controlplane"
)

// HealthzPort is where an agent serves /healthz and /livez.
const HealthzPort = 10256

const (
	startTimeout = 90 * time.Second
	adminTimeout = 30 * time.Second
)

// Agent is a running fairlead.
type Agent struct {
	*Process
	Node *Node
}

// Fairlead runs a subcommand on the node to its end, as Run does.
func (n *Node) Fairlead(args ...string) (string, error) { return n.Run(Binary(), args...) }

// Init runs "fairlead init", unless it has succeeded on this node before.
func (n *Node) Init() error {
	n.mu.Lock()
	defer n.mu.Unlock()
	if n.initialized {
		return nil
	}
	_, err := n.Fairlead("init")
	n.initialized = err == nil
	return err
}

// StartAgent calls Init, and starts "fairlead run" with the cluster's flags and
// then args. It does not wait: start all agents, then call WaitReady on each.
func (n *Node) StartAgent(args ...string) (*Agent, error) { return n.StartAgentFrom(Binary(), args...) }

// StartAgentFrom is StartAgent with another program, such as ReleasedBinary.
func (n *Node) StartAgentFrom(program string, args ...string) (*Agent, error) {
	if err := n.Init(); err != nil {
		return nil, err
	}
	return n.StartUnprepared(program, args...)
}

// StartUnprepared is StartAgentFrom without Init.
func (n *Node) StartUnprepared(program string, args ...string) (*Agent, error) {
	common := []string{
		"run",
		"--kubeconfig", workPath(controlplane.Kubeconfig),
		"--hostname-override", n.Name,
		"--cluster-cidr", ClusterCIDR,
	}
	return n.track(n.Start(program, append(common, args...)...))
}

// StartAgentIn calls Init, and starts fairlead in a sandbox with args alone, the subcommand among them.
func (n *Node) StartAgentIn(sandbox Sandbox, args ...string) (*Agent, error) {
	if err := n.Init(); err != nil {
		return nil, err
	}
	return n.track(n.StartIn(sandbox, Binary(), args...))
}

// StartSpeakerIn is StartAgentIn without Init, which a speaker-only agent does not need.
func (n *Node) StartSpeakerIn(sandbox Sandbox, args ...string) (*Agent, error) {
	return n.track(n.StartIn(sandbox, Binary(), args...))
}

// track remembers the node's last agents for Dump.
func (n *Node) track(p *Process, err error) (*Agent, error) {
	const earlier = 1 // After a restart, the old agent's log matters too.
	if err != nil {
		return nil, err
	}
	agent := &Agent{Process: p, Node: n}
	n.mu.Lock()
	defer n.mu.Unlock()
	n.agents = append(n.agents, agent)
	n.agents = n.agents[max(0, len(n.agents)-1-earlier):]
	return agent, nil
}

// WaitReady waits until /healthz says 200. It fails at once if the agent exits.
func (a *Agent) WaitReady() error {
	return a.waitUntil(func() error {
		response, err := a.Node.Get(a.Node.AddrPort(IPv4, HealthzPort), "/healthz")
		if err == nil && response.Status != http.StatusOK {
			return fmt.Errorf("/healthz says %d: %s", response.Status, response.Body)
		}
		return err
	})
}

// PeerFlags returns the flags with which an agent peers with the router as it is configured now.
func (r *Router) PeerFlags() []string {
	config := r.Config()
	return []string{
		"--cluster-asn", strconv.Itoa(NodeASN),
		"--peer-router-ips", r.Addr(config.SessionFamily).String(),
		"--peer-router-asns", strconv.FormatUint(uint64(config.ASN), 10),
	}
}
