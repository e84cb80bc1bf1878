package main

import (
	"errors"
	"fmt"
	"net/netip"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/fairlead-lb/fairlead/e2e/lab"
)

type proxy struct {
	name    string
	mode    lab.ProxyMode // empty for Fairlead
	changes int           // how many to time: each of kube-proxy's takes seconds
}

var (
	fairlead = proxy{"Fairlead", "", 250}
	nftables = proxy{"kube-proxy nftables", lab.NFTables, 5}
	ipvs     = proxy{"kube-proxy IPVS", lab.IPVS, 5}
)

// result is one proxy's figures at one size. Times are in seconds, and memory in MiB.
type result struct {
	proxy
	size int

	coldStart, memory, memoryInUse sample
	remote, local, created         timing
	cpuPerChange, idle             sample
	connectionRate, latency        sample
	relativeRate, relativeLatency  sample // as multiples of a control's
	earlyFlow, movedFlow           sample
	kernelWrites, floor            sample
	routeGone, healthFailing       timing
}

func (b *bench) start(p proxy, args ...string) (*lab.Agent, error) {
	if p.mode == "" {
		return b.node.StartAgent(append(b.Router.PeerFlags(), args...)...)
	}
	return b.node.StartKubeProxy(p.mode)
}

// wipe removes every proxy's state from the node.
func (b *bench) wipe() error {
	_, err := b.node.Run("sh", "-c", "ipvsadm -C; nft flush ruleset; ip link del kube-ipvs0; ipset destroy; "+
		"rm -rf /run/fairlead; ip -6 route flush table local proto 214; true")
	return err
}

// run makes one cold start on each node, and the other measurements on the last. A
// second start on one node would be slow: for three minutes the kernel keeps
// the real servers that were deleted, and searches them for each one that is added.
func (b *bench) run(p proxy) (r *result, err error) {
	r = &result{proxy: p, size: b.size}
	var agent *lab.Agent
	for i, client := range b.clients {
		if agent != nil {
			if err := errors.Join(agent.Kill(), b.wipe()); err != nil {
				return nil, err
			}
		}
		b.node, b.client = client.Node, client
		progress("%s at %d Services: cold start", p.name, b.size)
		agent, err = b.coldStart(r, i == len(b.clients)-1)
		if err != nil {
			return nil, err
		}
	}
	defer func() {
		err = errors.Join(err, agent.Kill())
		if err == nil && p == fairlead && b.size == *compared {
			err = errors.Join(b.timeFloor(r), b.countWork())
		}
		err = errors.Join(err, b.wipe())
	}()
	steps := []func(*lab.Agent, *result) error{b.timeRemoteChanges, b.timePackets}
	if p == fairlead {
		steps = append(steps, b.timeLocalChanges, b.timeNewServices, b.timeFlows, b.timeWithdrawals, b.timeIdling)
	}
	progress("%s at %d Services: changes and packets", p.name, b.size)
	for _, step := range steps {
		if err := step(agent, r); err != nil {
			return nil, fmt.Errorf("%s: %w", p.name, err)
		}
	}
	usage, err := agent.Usage()
	r.memoryInUse.add(float64(usage.AnonymousBytes) / (1 << 20))
	progress("%s at %d Services: %s to start, %s for a change", p.name, b.size, coldStart.cell(r), remote.cell(r))
	return r, err
}

func (b *bench) coldStart(r *result, last bool) (*lab.Agent, error) {
	if r.proxy == fairlead {
		if err := b.node.Init(); err != nil {
			return nil, err
		}
	}
	begun := time.Now()
	agent, err := b.start(r.proxy)
	if err != nil {
		return nil, err
	}
	if err := b.awaitServed(); err != nil {
		return nil, fmt.Errorf("%w\n%s", err, agent.Log())
	}
	r.coldStart.since(begun)
	switch {
	case r.proxy == fairlead:
		err = readFirstPass(agent, r)
	case r.proxy == ipvs && !last:
		return agent, nil
	case r.proxy == ipvs:
		agent, err = b.fillSets(agent)
	}
	if err != nil {
		return nil, err
	}
	if err := awaitQuiet(agent); err != nil {
		return nil, err
	}
	usage, err := agent.Usage()
	r.memory.add(float64(usage.AnonymousBytes) / (1 << 20))
	return agent, err
}

// readFirstPass records how long the kernel writes took, and waits for the session.
func readFirstPass(agent *lab.Agent, r *result) error {
	pass, err := awaitLine(agent, firstPassMessage)
	if err != nil {
		return err
	}
	took, err := time.ParseDuration(pass.Writing)
	if err != nil {
		return err
	}
	r.kernelWrites.add(took.Seconds())
	progress("served after %s, with %s of kernel writes",
		seconds(r.coldStart[len(r.coldStart)-1]), seconds(took.Seconds()))
	_, err = awaitLine(agent, "The BGP session is up")
	return err
}

// fillSets restarts the IPVS mode over full ipsets. It would start a process for
// each entry, which in a guest takes more than ten minutes, and serves pods without them.
func (b *bench) fillSets(agent *lab.Agent) (*lab.Agent, error) {
	var script strings.Builder
	for i := range b.size {
		const entry = "add %s %s,tcp:%d\nadd KUBE-IPVS-IPS %[2]s\n"
		fmt.Fprintf(&script, entry, "KUBE-CLUSTER-IP", clusterIP(i).Addr(), lab.ServicePort)
		fmt.Fprintf(&script, entry, "KUBE-LOAD-BALANCER", balancerIP(i).Addr(), lab.ServicePort)
	}
	path := filepath.Join(os.TempDir(), "ipsets")
	if err := errors.Join(agent.Kill(), os.WriteFile(path, []byte(script.String()), 0o600)); err != nil {
		return nil, err
	}
	if _, err := b.node.Run("ipset", "-exist", "-file", path, "restore"); err != nil {
		return nil, err
	}
	agent, err := b.start(ipvs)
	if err != nil {
		return nil, err
	}
	return agent, await(func() error {
		metrics, err := b.node.Get(netip.MustParseAddrPort("127.0.0.1:10249"), "/metrics")
		if err == nil && !strings.Contains(metrics.Body, `last_timestamp_seconds{ip_family="IPv4"}`) {
			err = errors.New("kube-proxy has not synced")
		}
		return err
	})
}

// awaitQuiet waits until the proxy has had little to do for longer than kube-proxy's least time between syncs.
func awaitQuiet(agent *lab.Agent) error {
	const window = 1500 * time.Millisecond
	return await(func() error {
		before, beforeErr := agent.Usage()
		time.Sleep(window)
		after, err := agent.Usage()
		if err := errors.Join(beforeErr, err); err != nil {
			return err
		}
		if after.CPU-before.CPU > window/8 || after.Children > 0 {
			return errors.New("the proxy is still busy")
		}
		return nil
	})
}
