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
	name     string
	mode     lab.ProxyMode // empty for Fairlead
	changes  int           // how many to time: each of kube-proxy's takes seconds
	usesIPVS bool
}

var (
	fairlead    = proxy{name: "Fairlead", changes: 250, usesIPVS: true}
	withoutIPVS = proxy{name: "Fairlead without its IPVS writes", changes: 250}
	nftables    = proxy{name: "kube-proxy nftables", mode: lab.NFTables, changes: 5}
	ipvs        = proxy{name: "kube-proxy IPVS", mode: lab.IPVS, changes: 5, usesIPVS: true}
)

// at names the proxy at one size, as a subject of a run.
func (p proxy) at(size int) string { return fmt.Sprintf("%s, %d Services", p.name, size) }

func (b *bench) start(p proxy, args ...string) (*lab.Agent, error) {
	args = append(b.Router.PeerFlags(), args...)
	switch p {
	case fairlead:
		return b.node.StartAgent(args...)
	case withoutIPVS:
		return b.startWithoutIPVS(args...)
	}
	return b.node.StartKubeProxy(p.mode)
}

// wipe removes every proxy's state from the node.
func (b *bench) wipe() error {
	_, err := b.node.Run("sh", "-c", "ipvsadm -C; nft flush ruleset; ip link del kube-ipvs0; ipset destroy; "+
		"rm -rf /run/fairlead; ip -6 route flush table local proto 214; true")
	if b.proxy.usesIPVS {
		b.wiped[b.node] = time.Now()
	}
	return err
}

// startOverFullSets starts the IPVS mode over full ipsets. It would start a process for
// each entry, which in a guest takes more than ten minutes, and serves pods without them.
func (b *bench) startOverFullSets() (*lab.Agent, error) {
	var script strings.Builder
	script.WriteString("create KUBE-CLUSTER-IP hash:ip,port\ncreate KUBE-LOAD-BALANCER hash:ip,port\n" +
		"create KUBE-IPVS-IPS hash:ip\n")
	for i := range b.size {
		const entry = "add %s %s,tcp:%d\nadd KUBE-IPVS-IPS %[2]s\n"
		fmt.Fprintf(&script, entry, "KUBE-CLUSTER-IP", clusterIP(i).Addr(), lab.ServicePort)
		fmt.Fprintf(&script, entry, "KUBE-LOAD-BALANCER", balancerIP(i).Addr(), lab.ServicePort)
	}
	path := filepath.Join(os.TempDir(), "ipsets")
	if err := os.WriteFile(path, []byte(script.String()), 0o600); err != nil {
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
