package config

import (
	"errors"
	"fmt"
	"net/netip"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/spf13/pflag"

	"github.com/fairlead-lb/fairlead/internal/model"
)

// peerFlags describe the routers that every node peers with.
type peerFlags struct {
	addrs         []netip.Addr
	asns          []uint32
	ports         []uint16
	passwordsFile string
	multihop      uint8
	holdTime      time.Duration
	restartTime   time.Duration
	graceful, bfd bool
	ttlSecurity   bool
}

func (f *Flags) registerBGP(set *pflag.FlagSet) {
	c := &f.config
	p := &f.peers
	set.Var(one(&c.BGP.ASN, "ASN", "", parseASN), "cluster-asn",
		"the nodes' AS number, unless a BGPPeer or the Node gives another")
	set.Var(one(&c.BGP.RouterID, "ID", "", parseRouterID), "router-id",
		"BGP identifier (default the Node's IPv4 address, or else a hash of its name)")
	set.Var(list(&p.addrs, "IPs", model.ParseRouter), "peer-router-ips",
		"routers to advertise to, besides those of the BGPPeers")
	set.Var(list(&p.asns, "ASNs", parseASN), "peer-router-asns",
		"each router's AS number; the node's own makes the session iBGP")
	set.Var(list(&p.ports, "ports", parsePort), "peer-router-ports", "each router's port (default 179)")
	set.StringVar(&p.passwordsFile, "peer-router-passwords-file", "",
		"`file` with each router's TCP MD5 password in base64, parted by commas or lines; an empty one is none")
	set.Var(one(&p.multihop, "TTL", "0", parseTTL), "peer-router-multihop-ttl",
		"how many hops away these routers may be")
	set.BoolVar(&p.ttlSecurity, "peer-router-ttl-security", false,
		"send to these routers with a TTL of 255, and take only packets from as near as they should be (RFC 5082)")
	set.Var(one(&p.holdTime, "duration", model.DefaultHoldTime.String(), model.ParseHoldTime), "bgp-holdtime",
		"silence after which a session with these routers ends")
	set.BoolVar(&p.graceful, "bgp-graceful-restart", false,
		"have these routers keep the routes while the agent restarts")
	set.Var(one(&p.restartTime, "duration", model.DefaultRestartTime.String(), model.ParseRestartTime),
		"bgp-graceful-restart-time", "how long they keep them")
	set.BoolVar(&p.bfd, "enable-bfd", false, "run BFD with these routers, at 300ms times 3")

	yieldTo := oneOf(model.YieldToListener, model.YieldToSession, model.YieldToNone)
	set.Var(one(&c.BGP.YieldTo, "mode", string(model.YieldToListener), yieldTo), "bgp-yield-to",
		"dial no router while another BGP speaker on the node has its session or listens on port 179 (listener), "+
			"or only while it has the session (session); none always dials")
	set.BoolVar(&c.ReadyWithoutBGP, "ready-without-bgp", false,
		"pass /readyz even if the node has BGP peers and no session has come up yet")

	set.BoolVar(&c.Plan.AdvertiseLoadBalancerIP, "advertise-loadbalancer-ip", true, "advertise load balancer IPs")
	set.BoolVar(&c.Plan.AdvertiseExternalIP, "advertise-external-ip", false, "advertise external IPs")
	set.BoolVar(&c.Plan.AdvertiseClusterIP, "advertise-cluster-ip", false, "advertise ClusterIPs")
	set.Var(list(&c.Plan.AdvertiseOnRequest, "kinds", parseKind), "advertise-on-request",
		"the kinds of address that a Service may have advertised by kube-router's annotations: "+
			"clusterip, externalip, loadbalancerip")
	set.BoolVar(&c.Plan.AdvertiseTerminating, "advertise-terminating", false,
		"keep a Local VIP's route while the node's terminating endpoints still serve")
	set.BoolVar(&c.Plan.IgnoreExcludeLabel, "ignore-exclude-lb", false,
		"advertise even if the node has the label node.kubernetes.io/exclude-from-external-load-balancers")
	set.BoolVar(&c.Plan.DrainOnCordon, "drain-on-cordon", false, "treat a cordon as the annotation fairlead.io/drain")
}

func (p *peerFlags) check(c *Config) error {
	count := len(p.addrs)
	switch {
	case len(p.asns) != count:
		return fmt.Errorf("--peer-router-ips lists %d and --peer-router-asns lists %d; "+
			"give one AS number for each router", count, len(p.asns))
	case len(p.ports) != count && len(p.ports) != 0:
		return fmt.Errorf("--peer-router-ips lists %d and --peer-router-ports lists %d; "+
			"give one port for each router, or none", count, len(p.ports))
	case count > 0 && c.BGP.ASN == 0:
		return errors.New("--peer-router-ips needs this node's AS number; set --cluster-asn")
	case p.bfd && p.multihop > 1:
		return errors.New("--enable-bfd works over one hop only; remove it or --peer-router-multihop-ttl, " +
			"and set --peer-router-ttl-security if the routers want a TTL of 255")
	}
	return nil
}

func (p *peerFlags) specs(c *Config) error {
	passwords, err := readPasswords(p.passwordsFile, len(p.addrs))
	if err != nil {
		return fmt.Errorf("--peer-router-passwords-file: %w", err)
	}
	for i, addr := range p.addrs {
		if slices.Index(p.addrs, addr) != i {
			return fmt.Errorf("--peer-router-ips lists %s twice; list each router once", addr)
		}
		spec := &model.PeerSpec{
			Address:     addr,
			Port:        model.DefaultBGPPort,
			ASN:         p.asns[i],
			Password:    passwords[i],
			HoldTime:    p.holdTime,
			Multihop:    p.multihop,
			TTLSecurity: p.ttlSecurity,
		}
		if len(p.ports) > 0 {
			spec.Port = p.ports[i]
		}
		if p.graceful {
			spec.RestartTime = p.restartTime
		}
		if p.bfd {
			spec.BFD = model.DefaultBFD
		}
		c.BGP.Specs = append(c.BGP.Specs, spec)
	}
	return nil
}

func parseTTL(text string) (uint8, error) {
	ttl, err := strconv.ParseUint(text, 10, 8)
	if err != nil {
		return 0, errors.New("give a number of hops up to 255")
	}
	return uint8(ttl), nil
}

func parseKind(text string) (model.FrontendKind, error) {
	switch strings.ToLower(strings.ReplaceAll(text, "-", "")) {
	case "clusterip":
		return model.ClusterIP, nil
	case "externalip":
		return model.ExternalIP, nil
	case "loadbalancerip":
		return model.LoadBalancerIP, nil
	}
	return 0, errors.New("give one of clusterip, externalip, loadbalancerip")
}
