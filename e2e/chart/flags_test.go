package chart

import (
	"regexp"
	"slices"
	"testing"
	"time"

	"github.com/spf13/pflag"
	"sigs.k8s.io/yaml"

	"github.com/fairlead-lb/fairlead/internal/config"
)

// parseAgent gives the agent's arguments to the program's own parser.
func parseAgent(t *testing.T, rendered objects) (*pflag.FlagSet, *config.Config) {
	t.Helper()
	t.Setenv("NODE_NAME", "node1")
	set := pflag.NewFlagSet("run", pflag.ContinueOnError)
	flags := config.NewFlags(set)
	container := rendered.agent(t).Spec.Containers[0]
	if container.Command == nil {
		container.Command = []string{"fairlead"} // the image's
	}
	must(t, set.Parse(slices.Concat(container.Command, container.Args)))
	if !slices.Equal(set.Args(), []string{"fairlead", "run"}) {
		t.Fatalf("the agent's command is %q", set.Args())
	}
	parsed, err := flags.Config()
	must(t, err)
	return set, parsed
}

func parseAllocator(t *testing.T, rendered objects) (*pflag.FlagSet, *config.Allocator) {
	t.Helper()
	set := pflag.NewFlagSet("allocator", pflag.ContinueOnError)
	parsed := config.NewAllocator(set)
	must(t, set.Parse(rendered.allocator(t).Spec.Containers[0].Args))
	if !slices.Equal(set.Args(), []string{"allocator"}) {
		t.Fatalf("the allocator's command is %q", set.Args())
	}
	must(t, parsed.Check())
	return set, parsed
}

// It takes the comment sign off each setting in values.yaml, so that file must show them all, with true defaults.
func TestEveryFlagHasAValueOrAReason(t *testing.T) {
	everything := regexp.MustCompile(`(?m)^( *)# `).ReplaceAllString(read(t, chartPath+"/values.yaml"), "$1")
	rendered := render(t, values(t, everything))
	agent, _ := parseAgent(t, rendered)
	allocator, _ := parseAllocator(t, rendered)

	var table map[string]struct{ Omitted []struct{ Flags []string } }
	must(t, yaml.Unmarshal([]byte(read(t, chartPath+"/flags.yaml")), &table))
	for _, set := range []*pflag.FlagSet{agent, allocator} {
		var omitted []string
		for _, row := range table[set.Name()].Omitted {
			omitted = append(omitted, row.Flags...)
		}
		set.VisitAll(func(flag *pflag.Flag) {
			showsDefault := flag.DefValue != "" && flag.Name != "refused-ports" && flag.DefValue != "all"
			switch {
			case !flag.Changed && !slices.Contains(omitted, flag.Name):
				t.Errorf("nothing in values.yaml sets %s --%s, and flags.yaml gives no reason", set.Name(), flag.Name)
			case showsDefault && flag.Value.String() != flag.DefValue:
				t.Errorf("values.yaml shows %s for --%s, whose default is %s", flag.Value, flag.Name, flag.DefValue)
			}
		})
	}
}

func TestUnsetValuesPassNoFlag(t *testing.T) {
	rendered := render(t, apiServer, noLimits,
		values(t, "{ipvs: {scheduler: null}, conntrack: null, pools: {old: null}, advertisements: {old: null}}"))
	got := rendered.agent(t).Spec.Containers[0].Args
	if !slices.Equal(got, []string{"run", "--master=https://192.0.2.1:6443"}) {
		t.Errorf("the agent has %q", got)
	}
	// The nodes' address for the API server may be their loopback.
	if _, allocator := parseAllocator(t, rendered); allocator.Master != "" {
		t.Errorf("the allocator has --master=%s", allocator.Master)
	}
	if rendered["AddressPool/old"] != nil || rendered["Advertisement/old"] != nil {
		t.Error("an object that is null was rendered")
	}
}

func TestLargeAndEmptyValuesKeepTheirMeaning(t *testing.T) {
	ways := map[string][]string{
		"file": {values(t, `
bgp: {asn: 4200000001}
advertise: {loadBalancerIPs: false}
ipvs: {tcpTimeout: 0}
conntrack: {maxPerCore: 0, min: 10000000}
agent: {metricsBindAddress: ""}
proxy: {refusedPorts: []}`)},
		"set": {
			"--set=bgp.asn=4200000001,advertise.loadBalancerIPs=false,ipvs.tcpTimeout=0",
			"--set=conntrack.maxPerCore=0,conntrack.min=10000000,agent.metricsBindAddress=",
			"--set-json=proxy.refusedPorts=[]",
		},
	}
	for name, flags := range ways {
		t.Run(name, func(t *testing.T) {
			set, got := parseAgent(t, render(t, append(flags, apiServer)...))
			if got.BGP.ASN != 4200000001 || got.Conntrack.Min != 10000000 {
				t.Errorf("the large numbers became %d and %d", got.BGP.ASN, got.Conntrack.Min)
			}
			if got.Plan.AdvertiseLoadBalancerIP || got.Timeouts.TCP != 0 || got.Conntrack.MaxPerCore != 0 {
				t.Errorf("false or 0 was taken for unset: %+v", got)
			}
			if got.Metrics.IsValid() || set.Lookup("refused-ports").Value.String() != "" {
				t.Errorf("an empty text or list was taken for unset: %+v", got)
			}
		})
	}
}

func TestTextStaysText(t *testing.T) {
	const awkward = "--kubeconfig=it's \"a\", [b] #c {{ .d }}\n- e"
	rendered := render(t, apiServer, values(t, `
agent: {extraArgs: ["--kubeconfig=it's \"a\", [b] #c {{ .d }}\n- e"]}
allocator: {leaseDuration: 1m, nodeAddresses: {selector: "role in (a, b), !c"}}
pools: {"123": {addresses: ["2001:db8::/64"]}}`))
	args := rendered.agent(t).Spec.Containers[0].Args
	if args[len(args)-1] != awkward {
		t.Errorf("the agent has %q, want %q last", args, awkward)
	}
	_, allocator := parseAllocator(t, rendered)
	if allocator.Parser.NodeSelector.String() != "!c,role in (a,b)" || allocator.LeaseDuration != time.Minute {
		t.Errorf("the allocator has %+v", allocator)
	}
	if rendered["AddressPool/123"] == nil {
		t.Error("a pool whose name is a number lost it")
	}
}

func TestMistakesAreRefusedByName(t *testing.T) {
	mistakes := []struct{ values, want string }{
		{`apiServer: ""`, "Set apiServer to the API server's own URL"},
		{`apiServer: https://kubernetes.default.svc`, "apiServer names the Service kubernetes"},
		{`podCIDR: [10.244.0.0/16]`, "podCIDR"},
		{`podCIDRs: [10.244.0.0]`, "podCIDRs"},
		{`podCIDRs: [10.244.0.0/99]`, "podCIDRs"},
		{`agent: {stuckAfter: 0}`, "stuckAfter"},
		{`agent: {extraArgs: ["--healthz-bind-address=:9000"]}`, "set the value agent.healthzBindAddress"},
		{`ipvs: {schedular: rr}`, "schedular"},
		{`ipvs: {tcpTimeout: 900}`, "tcpTimeout"},
		{`bgp: {asn: 4294967296}`, "asn"},
		{`bgp: {peers: {tor: {address: 10.0.1.1}}}`, "asn"},
		{`bgp: {peers: {tor: {asn: 1}}}`, "bgp.peers.tor must say where the router is"},
		{`bgp: {peers: {tor: {asn: 1, address: 10.0.1.1, bfd: {intervall: 1s}}}}`, "intervall"},
		{`pools: {Public: {addresses: [203.0.113.0/24]}}`, "Public"},
		{`advertisements: {home: {pools: [a]}}`, "advertisements.home must say how"},
		{`advertisements: {home: {bgp: {}, layer2: {}}}`, "advertisements.home must say how"},
		{`advertisements: {home: {layer2: {interface: eth0}}}`, "interface"},
		{`advertise: {serviceCommunities: ["65000"]}`, "serviceCommunities"},
		{`advertise: {serviceAttributes: [origin]}`, "serviceAttributes"},
		{`{proxy: {enabled: false}, agent: {healthzBindAddress: ":10256"}}`, "agent.healthzBindAddress has a port"},
		{`proxy: {enabled: false, legacyAnnotations: true}`, "proxy.legacyAnnotations"},
		{`image: {repository: "r.example/fairlead:v1"}`, "repository"},
		{`proxy: {detectLocalMode: BridgeInterface}`, "set proxy.podBridgeInterface"},
		{`proxy: {detectLocalMode: InterfaceNamePrefix}`, "set proxy.podInterfaceNamePrefix"},
		{`allocator: {defaultClass: fairlead.io/node-addresses}`, "set allocator.nodeAddresses.enabled"},
		{`kubeProxyConfig: {text: a, key: b}`, "kubeProxyConfig has both"},
		{`agent: {podLabels: {app.kubernetes.io/name: other}}`, "agent.podLabels has app.kubernetes.io/name"},
		{
			`{monitoring: {podMonitor: {enabled: true}}, agent: {metricsBindAddress: "127.0.0.1:10249"}}`,
			"monitoring.podMonitor cannot reach",
		},
		{`{monitoring: {enabled: true}, agent: {metricsBindAddress: ""}}`, "monitoring.podMonitor cannot reach"},
	}
	valid := values(t, "{apiServer: 'https://192.0.2.1:6443', global: {anything: 1}}")
	render(t, valid)
	for _, mistake := range mistakes {
		wantRefusal(t, template(valid, values(t, mistake.values)), mistake.want)
	}
	wantRefusal(t, template(), "--set apiServer=https://")
	wantRefusal(t, template(valid, "--namespace=kube-system", "--set=kubeProxyConfig.text=a"), "kube-proxy's own")
}

func wantRefusal(t *testing.T, argv []string, want string) {
	t.Helper()
	_, err := try(argv...)
	if err == nil {
		t.Errorf("got no error, want one with %q", want)
		return
	}
	wantText(t, err.Error(), want)
}
