package config

import (
	"slices"
	"strings"
	"testing"

	"github.com/spf13/pflag"

	"github.com/fairlead-lb/fairlead/internal/expect"
	"github.com/fairlead-lb/fairlead/internal/model"
)

func runFlags() *pflag.FlagSet {
	set := pflag.NewFlagSet("run", pflag.ContinueOnError)
	NewFlags(set)
	return set
}

// The lab checks kube-proxy's flags against the program itself.
func TestEveryFlagOfKubeRouterWorksOrHasAdvice(t *testing.T) {
	text, err := readText("testdata/kube-router-flags.txt", maxFileSize)
	if err != nil {
		t.Fatal(err)
	}
	_, names, _ := strings.Cut(text, "\n")
	own := runFlags()
	for name := range strings.FieldsSeq(names) {
		err := ForeignFlagsError([]string{"--" + name + "=1"}, own)
		if (err == nil) == (own.Lookup(name) == nil) {
			t.Errorf("--%s must be ours or have advice, and gave %v", name, err)
		}
	}
}

func TestAdviceIsGivenOnceAndNamesFlagsThatExist(t *testing.T) {
	own := runFlags()
	allocator := pflag.NewFlagSet("allocator", pflag.ContinueOnError)
	NewAllocator(allocator)
	var seen []string
	for _, advice := range slices.Concat(kubeRouterFlags, kubeProxyFlags) {
		for name := range strings.FieldsSeq(advice.flags) {
			if slices.Contains(seen, name) {
				t.Errorf("--%s has advice twice", name)
			}
			seen = append(seen, name)
		}
		for word := range strings.FieldsSeq(advice.remedy) {
			name := flagName(strings.TrimRight(word, ",;"))
			if name != "" && own.Lookup(name) == nil && allocator.Lookup(name) == nil {
				t.Errorf("the advice for %s names %s, which is no flag", advice.flags, word)
			}
		}
	}
}

func TestOnlyKubeRoutersFlagsBringUpItsDefaults(t *testing.T) {
	for flag, want := range map[string]bool{"--hairpin-mode": true, "--proxy_mode=ipvs": false, "-v=2": false} {
		err := ForeignFlagsError([]string{flag}, runFlags())
		if err == nil {
			t.Fatalf("%s has no advice", flag)
		}
		expect.Equal(t, want, strings.Contains(err.Error(), "--advertise-loadbalancer-ip=false"))
	}
}

func TestValuesAsTheOtherProxiesTakeThem(t *testing.T) {
	changes{
		"--service-node-port-range=20000:22767": func(c *Config) {
			c.Rules.NodePorts = model.PortRange{First: 20000, Last: 22767}
			c.Parser.NodePorts = c.Rules.NodePorts
		},
		`--cluster-asn=1 --peer-router-ips="10.0.1.1,10.0.1.2" --peer-router-asns='2,2'`: func(c *Config) {
			c.BGP.ASN = 1
			c.BGP.Specs = []*model.PeerSpec{router("10.0.1.1", 179, 2), router("10.0.1.2", 179, 2)}
		},
		"--masquerade_all":                      func(c *Config) { c.Rules.MasqueradeAll = true },
		"--ignore-kube-router-node-annotations": func(c *Config) { c.Parser.IgnoreKubeRouterNode = true },
	}.check(t)
}

func TestPasswordsFileIsNoPassword(t *testing.T) {
	args := []string{"--peer-router-passwords-file=/etc/peer-router-passwords", "bgp-peer-router-passwords"}
	expect.Equal(t, false, HasPassword(args))
}
