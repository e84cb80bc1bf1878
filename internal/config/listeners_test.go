package config

import (
	"net/netip"
	"strings"
	"testing"

	"github.com/spf13/pflag"

	"github.com/fairlead-lb/fairlead/internal/expect"
)

const inPod, onHost = "fairlead-abcde", ""

// loadOnNode parses flags on a node at 10.0.1.11, in the Pod if one is named.
func loadOnNode(t *testing.T, pod string, args ...string) *Config {
	t.Helper()
	t.Setenv("NODE_NAME", "node-a")
	t.Setenv("POD_NAME", pod)
	set := pflag.NewFlagSet("run", pflag.ContinueOnError)
	flags := NewFlags(set)
	flags.linkAddrs = func() ([]netip.Prefix, error) {
		return []netip.Prefix{cidr("127.0.0.1/8"), cidr("10.0.1.11/24"), cidr("fd00:1::11/64")}, nil
	}
	if err := set.Parse(args); err != nil {
		t.Fatal(err)
	}
	c, err := flags.Config()
	if err != nil {
		t.Fatal(err)
	}
	return c
}

// noted wants a note that has the text, or with none no note.
func noted(t *testing.T, c *Config, text string) {
	t.Helper()
	notes := strings.Join(c.Notes, "\n")
	if (notes == "") != (text == "") || !strings.Contains(notes, text) {
		t.Errorf("got the notes %q, want %q", notes, text)
	}
}

func TestAddressesInTheFileFitThisNode(t *testing.T) {
	const everywhere, local, none = "0.0.0.0:10256", "127.0.0.1:10249", "invalid AddrPort"
	with := func(field string) string { return proxyFile(t, proxyHeader+field) }
	for _, c := range []struct{ name, pod, file, healthz, probes, metrics, note string }{
		{"RKE2", inPod, "testdata/rke2.yaml", everywhere, none, local, "healthzBindAddress is 127.0.0.1:10256"},
		{"RKE2 with no kubelet", onHost, "testdata/rke2.yaml", "127.0.0.1:10256", none, local, ""},
		{"kubeasz", inPod, "testdata/kubeasz.yaml", everywhere, none, "10.0.1.11:10249",
			"metricsBindAddress is 10.0.1.12:10249, which this node does not have"},
		{"kubeasz with no kubelet", onHost, "testdata/kubeasz.yaml", "10.0.1.11:10256", none, "10.0.1.11:10249",
			"healthzBindAddress is 10.0.1.12:10256, which this node does not have"},
		{"kubeadm", inPod, "testdata/kubeadm.yaml", everywhere, none, local, ""},
		{"an IPv6 wildcard", inPod, with(`healthzBindAddress: "::"`), "[::]:10256", none, local, ""},
		{"another port", inPod, with("healthzBindAddress: 127.0.0.1:10356"), "127.0.0.1:10356", everywhere, local,
			"another port"},
		{"another port and node", inPod, with("healthzBindAddress: 10.0.2.12:10356"),
			"0.0.0.0:10356", everywhere, local, "does not have"},
		{"this node's own", onHost, with("metricsBindAddress: 10.0.1.11"), everywhere, none, "10.0.1.11:10249", ""},
		{"IPv6", inPod, with("metricsBindAddress: fd00:1::12"), everywhere, none, "[fd00:1::11]:10249",
			"does not have"},
		{"metrics in another subnet open nothing", inPod, with("metricsBindAddress: 10.0.2.12:9100"),
			everywhere, none, "127.0.0.1:9100", "does not have"},
	} {
		t.Run(c.name, func(t *testing.T) {
			got := loadOnNode(t, c.pod, "--config", c.file)
			expect.Equal(t, []string{c.healthz, c.probes, c.metrics},
				[]string{got.Healthz.String(), got.Probes.String(), got.Metrics.String()})
			noted(t, got, c.note)
		})
	}
}

func TestFlagThatHidesTheProbesIsObeyedWithAWarning(t *testing.T) {
	for text, want := range map[string]netip.AddrPort{
		"127.0.0.1": addrPort("127.0.0.1:10256"),
		":10356":    addrPort("0.0.0.0:10356"),
		"":          {},
	} {
		got := loadOnNode(t, inPod, "--config=testdata/rke2.yaml", "--healthz-bind-address="+text)
		expect.Equal(t, []netip.AddrPort{want, {}}, []netip.AddrPort{got.Healthz, got.Probes})
		noted(t, got, "probes fail")
		noted(t, loadOnNode(t, onHost, "--healthz-bind-address="+text), "")
	}
}
