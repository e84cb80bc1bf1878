package config

import (
	"io"
	"net/netip"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"
	"github.com/spf13/pflag"

	"github.com/fairlead-lb/fairlead/internal/logging"
	"github.com/fairlead-lb/fairlead/internal/model"
)

var (
	addr     = netip.MustParseAddr
	addrPort = netip.MustParseAddrPort
	cidr     = netip.MustParsePrefix
)

// load parses a command line. It splits before each flag, so values may hold spaces.
func load(t *testing.T, line string) (*Config, error) {
	t.Helper()
	set := pflag.NewFlagSet("run", pflag.ContinueOnError)
	set.SetOutput(io.Discard)
	flags := NewFlags(set)
	if err := set.Parse(strings.Split(strings.ReplaceAll(line, " --", "\x00--"), "\x00")); err != nil {
		return nil, err
	}
	return flags.Config()
}

func defaults() *Config {
	nodePorts := model.PortRange{First: 30000, Last: 32767}
	c := &Config{
		Plan:           model.PlanSettings{NodeName: "node-a", Scheduler: "rr", AdvertiseLoadBalancerIP: true},
		GracefulPeriod: 30 * time.Second,
		StuckAfter:     time.Minute,
		HandBack:       model.HandBackSettings{Enabled: true, Port: 7947},
		Layer2:         model.Layer2Timers{Timeout: 500 * time.Millisecond, RestartTime: 30 * time.Second},
		Timeouts:       model.IPVSTimeouts{TCP: 3 * time.Hour}, // past the first keepalive, at two hours
		Conntrack: model.ConntrackSettings{
			MaxPerCore:     32768,
			Min:            131072,
			TCPEstablished: 24 * time.Hour,
			TCPCloseWait:   time.Hour,
		},
		OtherProxy: model.OtherProxySettings{Healthz: addrPort("127.0.0.1:10256"), Timeout: 10 * time.Second},

		Healthz: addrPort("0.0.0.0:10256"),
		Metrics: addrPort("127.0.0.1:10249"),
		Log:     logging.Options{Level: "info", Format: "json"},
	}
	_ = listOr(&c.Plan.RefusedPorts, "", nodesOwnPorts, parsePortOrRange)
	c.Parser.NodePorts = nodePorts
	c.Rules.NodePorts = nodePorts
	c.Parser.NodeName = "node-a"
	c.Pod.Namespace = "fairlead-system"
	c.BGP.Namespace = "fairlead-system"
	c.BGP.YieldTo = model.YieldToListener
	return c
}

// changes maps a command line to how its Config differs from the defaults.
type changes map[string]func(*Config)

func (all changes) check(t *testing.T) {
	t.Helper()
	t.Setenv("NODE_NAME", "node-a")
	t.Setenv("POD_NAME", "")
	t.Setenv("POD_NAMESPACE", "")
	for line, change := range all {
		t.Run(line, func(t *testing.T) {
			got, err := load(t, line)
			if err != nil {
				t.Fatal(err)
			}
			want := defaults()
			change(want)
			netValues := cmpopts.EquateComparable(netip.Addr{}, netip.AddrPort{}, netip.Prefix{}, model.Password{})
			derived := cmpopts.IgnoreFields(model.PlanSettings{}, "AgentPorts") // the plan's scenarios show them
			if diff := cmp.Diff(want, got, netValues, derived, cmpopts.EquateEmpty()); diff != "" {
				t.Errorf("(-want +got):\n%s", diff)
			}
		})
	}
}

func TestDefaults(t *testing.T) {
	changes{
		"": func(*Config) {},
		// A template with unset variables writes these.
		"--master= --cluster-asn= --router-id= " +
			"--cluster-cidr= --peer-router-ips= --hostname-override=": func(*Config) {},
		"--router-id=Generate": func(*Config) {},
	}.check(t)
}

func TestListsTakeCommasAndRepeats(t *testing.T) {
	pods := model.Prefixes{cidr("10.244.0.0/16"), cidr("fd00::/48")}
	both := func(c *Config) {
		c.Rules.PodCIDRs = pods
		c.Plan.PodRanges = pods
	}
	changes{
		"--cluster-cidr=10.244.0.0/16,fd00::/48":                both,
		"--cluster-cidr=10.244.0.0/16 --cluster-cidr=fd00::/48": both,
		"--cluster-cidr= 10.244.0.0/16 , ,FD00::/48,":           both,
		"--cluster-cidr=10.244.0.0/16,10.244.1.0/24,fd00::/48":  both, // nft refuses overlaps
		"--service-external-ip-range=192.0.2.7/24": func(c *Config) {
			c.Plan.ExternalIPRanges = model.Prefixes{cidr("192.0.2.0/24")}
		},
		"--nodeport-addresses=Primary, 10.0.1.0/24": func(c *Config) {
			c.Plan.NodePortPrimary = true
			c.Plan.NodePortRanges = model.Prefixes{cidr("10.0.1.0/24")}
		},
		"--cluster-asn=1 --peer-router-ips=10.0.1.1,fd00::1 " +
			"--peer-router-asns=2 --peer-router-asns=as4294967295": func(c *Config) {
			c.BGP.ASN = 1
			c.BGP.Specs = []*model.PeerSpec{router("10.0.1.1", 179, 2), router("fd00::1", 179, 4294967295)}
		},
		"--cluster-asn=1 --peer-router-ips=10.0.1.1,10.0.1.2 " +
			"--peer-router-asns=2,2 --peer-router-ports=1790,1791": func(c *Config) {
			c.BGP.ASN = 1
			c.BGP.Specs = []*model.PeerSpec{router("10.0.1.1", 1790, 2), router("10.0.1.2", 1791, 2)}
		},
	}.check(t)
}

func TestValuesForgiveSpacesAndCase(t *testing.T) {
	changes{
		"--log-level= DEBUG --log-format=Console\r\n": func(c *Config) {
			c.Log = logging.Options{Level: "debug", Format: "console"}
		},
		"--hostname-override= Node-B ": func(c *Config) {
			c.Plan.NodeName = "node-b"
			c.Parser.NodeName = "node-b"
		},
		"--ipvs-scheduler= MH ":   func(c *Config) { c.Plan.Scheduler = "mh" },
		"--cluster-asn= AS65000 ": func(c *Config) { c.BGP.ASN = 65000 },
		"--router-id= 10.0.1.11 ": func(c *Config) { c.BGP.RouterID = addr("10.0.1.11") },
		"--service-node-port-range=2048 - 65535": func(c *Config) {
			c.Rules.NodePorts = model.PortRange{First: 2048, Last: 65535}
			c.Parser.NodePorts = c.Rules.NodePorts
		},
	}.check(t)
}

func TestAddressesMayLeaveOutTheObvious(t *testing.T) {
	changes{
		"--master=192.0.2.1:6443":          func(c *Config) { c.Master = "https://192.0.2.1:6443" },
		"--master=http://api.test":         func(c *Config) { c.Master = "http://api.test" },
		"--healthz-bind-address=":          func(c *Config) { c.Healthz = netip.AddrPort{} },
		"--healthz-bind-address=::1":       func(c *Config) { c.Healthz = addrPort("[::1]:10256") },
		"--healthz-bind-address=:8080":     func(c *Config) { c.Healthz = addrPort("0.0.0.0:8080") },
		"--healthz-bind-address=[::]:8080": func(c *Config) { c.Healthz = addrPort("[::]:8080") },
	}.check(t)
}

func TestOnlyTheChosenModeDetectsPods(t *testing.T) {
	const all = "--cluster-cidr=10.244.0.0/16 --pod-bridge-interface=cni0 " +
		"--pod-interface-name-prefix=cali --detect-local-mode="
	pods := model.Prefixes{cidr("10.244.0.0/16")}
	changes{
		all + "clustercidr": func(c *Config) {
			c.Plan.PodRanges = pods
			c.Rules.PodCIDRs = pods
		},
		all + "NodeCIDR": func(c *Config) {
			c.Plan.PodRanges = pods
			c.PodsFromNode = true
		},
		all + "BridgeInterface": func(c *Config) {
			c.Plan.PodRanges = pods
			c.Rules.PodLink = "cni0"
		},
		all + "InterfaceNamePrefix": func(c *Config) {
			c.Plan.PodRanges = pods
			c.Rules.PodLink = "cali*"
		},
	}.check(t)
}

func TestEachFlagSetsItsOwnField(t *testing.T) {
	changes{
		"--kubeconfig=/etc/Kube":                 func(c *Config) { c.Kubeconfig = "/etc/Kube" },
		"--masquerade-all":                       func(c *Config) { c.Rules.MasqueradeAll = true },
		"--legacy-annotations":                   func(c *Config) { c.Parser.LegacyAnnotations = true },
		"--advertise-loadbalancer-ip=false":      func(c *Config) { c.Plan.AdvertiseLoadBalancerIP = false },
		"--advertise-external-ip":                func(c *Config) { c.Plan.AdvertiseExternalIP = true },
		"--advertise-cluster-ip":                 func(c *Config) { c.Plan.AdvertiseClusterIP = true },
		"--advertise-terminating":                func(c *Config) { c.Plan.AdvertiseTerminating = true },
		"--ignore-exclude-lb":                    func(c *Config) { c.Plan.IgnoreExcludeLabel = true },
		"--ipvs-graceful-period=576h":            func(c *Config) { c.GracefulPeriod = 576 * time.Hour },
		"--ipvs-tcp-timeout=24h":                 func(c *Config) { c.Timeouts.TCP = 24 * time.Hour },
		"--ipvs-tcpfin-timeout=1m":               func(c *Config) { c.Timeouts.TCPFin = time.Minute },
		"--ipvs-udp-timeout=1m":                  func(c *Config) { c.Timeouts.UDP = time.Minute },
		"--conntrack-max-per-core=0":             func(c *Config) { c.Conntrack.MaxPerCore = 0 },
		"--conntrack-min=268435455":              func(c *Config) { c.Conntrack.Min = 268435455 },
		"--conntrack-tcp-timeout-established=0s": func(c *Config) { c.Conntrack.TCPEstablished = 0 },
		"--conntrack-tcp-timeout-close-wait=1m":  func(c *Config) { c.Conntrack.TCPCloseWait = time.Minute },
		"--conntrack-udp-timeout=1m":             func(c *Config) { c.Conntrack.UDP = time.Minute },
		"--conntrack-udp-timeout-stream=1m":      func(c *Config) { c.Conntrack.UDPStream = time.Minute },
		"--conntrack-tcp-be-liberal":             func(c *Config) { c.Conntrack.TCPBeLiberal = true },
	}.check(t)
}

func TestNodeNameFallsBackOnTheHostName(t *testing.T) {
	t.Setenv("NODE_NAME", " ")
	host, err := os.Hostname()
	if err != nil {
		t.Fatal(err)
	}
	// This machine's name may be unfit for a Node, and the error then quotes it.
	got, err := load(t, "")
	quoted := err != nil && strings.Contains(err.Error(), `"`+host+`"`)
	taken := err == nil && got.Plan.NodeName == strings.ToLower(host)
	if !quoted && !taken {
		t.Errorf("got %+v, %v; want the name %q", got, err, host)
	}
}

func refused(t *testing.T, line string, words ...string) {
	t.Helper()
	t.Setenv("NODE_NAME", "node-a")
	_, err := load(t, line)
	for _, word := range words {
		if err == nil || !strings.Contains(err.Error(), word) {
			t.Errorf("%s: got %v, want an error that says %q", line, err, word)
		}
	}
}

func TestBadValuesNameTheFlagAndTheRemedy(t *testing.T) {
	for _, c := range []struct {
		flag, remedy string
		values       []string
	}{
		{"--master", "give the API server's URL",
			[]string{"ftp://api.test", "https://:6443", "https://$(HOST):6443", "a b"}},
		{"--hostname-override", "kubectl get nodes", []string{"node_a", "$(NODE_NAME)"}},
		{"--healthz-bind-address", "such as 0.0.0.0:10256", []string{"localhost:80", "10256", ":0", ":65536"}},
		{"--log-level", "debug, info, warn, error", []string{"loud", ""}},
		{"--log-format", "json, console", []string{"xml"}},
		{"--cluster-cidr", "give a CIDR",
			[]string{"10.0.0.0", "10.0.0.0/33", "::ffff:10.0.0.0/104", "10.0.0.0/8 fd00::/8"}},
		{"--service-external-ip-range", `"office": give a CIDR`, []string{"10.0.0.0/8,office"}},
		{"--nodeport-addresses", "or primary", []string{"eth0"}},
		{"--detect-local-mode", "ClusterCIDR, NodeCIDR", []string{"auto"}},
		{"--pod-bridge-interface", "at most 15 letters", []string{`cni"0`, "a\nb", "sixteen-letters0"}},
		{"--pod-interface-name-prefix", "at most 15 letters", []string{"cali*"}},
		{"--service-node-port-range", "such as 30000-32767", []string{"30000", "2-1", "0-1", "1-65536"}},
		{"--service-node-port-range", "narrow it", []string{"1-65535", "2047-64512"}},
		{"--cluster-asn", "1 to 4294967295", []string{"0", "4294967296", "1.65536", "AS"}},
		{"--router-id", "IPv4 address", []string{"0.0.0.0", "fd00::1", "1"}},
		{"--peer-router-ips", "without a port", []string{"10.0.1.1:179", "tor", "::", "::ffff:0.0.0.0", "224.0.0.5"}},
		{"--peer-router-asns", "1 to 4294967295", []string{"1,-1"}},
		{"--peer-router-ports", "1 to 65535", []string{"0", "65536"}},
		{"--ipvs-scheduler", "use one of", []string{"fastest", ""}},
		{"--ipvs-graceful-period", "whole seconds with a unit", []string{"30", "-1s", "1500ms", "576h1s"}},
		{"--conntrack-min", "0 to 268435455", []string{"-1", "1e6", "268435456"}},
	} {
		for _, value := range c.values {
			refused(t, c.flag+"="+value, c.flag, c.remedy)
		}
	}
}

func TestFlagsThatDisagreeNameTheFlagAndTheRemedy(t *testing.T) {
	const router = "--peer-router-ips=10.0.1.1 --peer-router-asns=2"
	const byPrefix = "--detect-local-mode=InterfaceNamePrefix"
	for _, c := range []struct{ line, flag, remedy string }{
		{"--detect-local-mode=BridgeInterface", "--detect-local-mode", "set --pod-bridge-interface"},
		{byPrefix, "--detect-local-mode", "set --pod-interface-name-prefix"},
		{byPrefix + " --pod-interface-name-prefix=fifteen-letters", "--pod-interface-name-prefix",
			"1 to 14 characters"},
		{router, "--peer-router-ips", "set --cluster-asn"},
		{router + ",3 --cluster-asn=1", "--peer-router-asns", "one AS number for each router"},
		{router + " --cluster-asn=1 --peer-router-ports=179,179", "--peer-router-ports", "one port for each router"},
		{router + ",2 --cluster-asn=1 --peer-router-ips=::ffff:10.0.1.1", "--peer-router-ips", "list each router once"},
		{"--ipvs-tcp-timeout=25h", "--conntrack-tcp-timeout-established", "raise it"},
	} {
		refused(t, c.line, c.flag, c.remedy)
	}
}

func TestMaxStaleViewIsOffOrWithinItsBounds(t *testing.T) {
	for text, want := range map[string]time.Duration{"0": 0, "5s": 5 * time.Second, "576h": 576 * time.Hour} {
		c, err := load(t, "--hostname-override=node-a --max-stale-view="+text)
		if err != nil {
			t.Errorf("%s: %v", text, err)
		} else if c.MaxStaleView != want {
			t.Errorf("%s: got %s", text, c.MaxStaleView)
		}
	}
	for text, remedy := range map[string]string{
		"1s":     "give 5s or more, or 0",
		"4s":     "give 5s or more, or 0",
		"-5s":    "give whole seconds",
		"5500ms": "give whole seconds",
		"576h1s": "up to 576h",
	} {
		_, err := load(t, "--hostname-override=node-a --max-stale-view="+text)
		if err == nil || !strings.Contains(err.Error(), "--max-stale-view") || !strings.Contains(err.Error(), remedy) {
			t.Errorf("%s: got %v, want the flag and %q", text, err, remedy)
		}
	}
}

func TestPeerFlagsApplyToEachRouter(t *testing.T) {
	const line = "--cluster-asn=1 --peer-router-ips=10.0.1.1 --peer-router-asns=2 " +
		"--bgp-holdtime=9s --bgp-graceful-restart-time=1m"
	with := func(change func(*model.PeerSpec)) func(*Config) {
		return func(c *Config) {
			c.BGP.ASN = 1
			c.BGP.Specs = []*model.PeerSpec{router("10.0.1.1", 179, 2)}
			c.BGP.Specs[0].HoldTime = 9 * time.Second
			change(c.BGP.Specs[0])
		}
	}
	changes{
		line + " --peer-router-multihop-ttl=3": with(func(s *model.PeerSpec) { s.Multihop = 3 }),
		line + " --bgp-graceful-restart":       with(func(s *model.PeerSpec) { s.RestartTime = time.Minute }),
		line + " --enable-bfd": with(func(s *model.PeerSpec) {
			s.BFD.Interval = 300 * time.Millisecond
			s.BFD.Multiplier = 3
		}),
	}.check(t)
	refused(t, line+" --enable-bfd --peer-router-multihop-ttl=2", "--enable-bfd", "one hop")
}

func router(address string, port uint16, asn uint32) *model.PeerSpec {
	return &model.PeerSpec{Address: addr(address), Port: port, ASN: asn, HoldTime: 90 * time.Second}
}
