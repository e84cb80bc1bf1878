package config

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/fairlead-lb/fairlead/internal/model"
)

const proxyHeader = "apiVersion: kubeproxy.config.k8s.io/v1alpha1\nkind: KubeProxyConfiguration\n"

func proxyFile(t *testing.T, text string) string {
	t.Helper()
	path := filepath.Join(t.TempDir(), "config.conf")
	if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
		t.Fatal(err)
	}
	return path
}

func checkFile(t *testing.T, text, flags string, change func(*Config)) {
	t.Helper()
	path := proxyFile(t, text)
	changes{"--config=" + path + flags: func(c *Config) {
		c.File = path
		change(c)
	}}.check(t)
}

func TestZerosAndNullsInTheFileAreDefaults(t *testing.T) {
	checkFile(t, proxyHeader+`
clientConnection: {burst: 0, kubeconfig: }
clusterCIDR: ""
conntrack: {maxPerCore: null, min: ~, tcpBeLiberal: false, tcpEstablishedTimeout: null, udpTimeout: 0s}
healthzBindAddress: ""
metricsBindAddress: ""
ipvs: {excludeCIDRs: [], scheduler: "", strictARP: False, tcpTimeout: 0s}
logging: {options: {json: {infoBufferSize: "0"}}}
nodePortAddresses: null
`, "", func(*Config) {})
}

func TestZeroInTheFileLeavesConntrackAlone(t *testing.T) {
	checkFile(t, proxyHeader+"conntrack: {maxPerCore: 0, tcpEstablishedTimeout: 0s}", "", func(c *Config) {
		c.Conntrack.MaxPerCore = 0
		c.Conntrack.TCPEstablished = 0
	})
}

func TestFileIsReadHoweverItWasSaved(t *testing.T) {
	const plain = proxyHeader + `clientConnection:
  kubeconfig: /nonexistent/kubeconfig.conf
clusterCIDR: 10.233.64.0/18
conntrack:
  tcpEstablishedTimeout: 1h0m0s
hostnameOverride: node1
iptables:
  masqueradeAll: Yes
ipvs:
  scheduler: lc
metricsBindAddress: 0.0.0.0
mode: ipvs
nodePortAddresses: [10.0.1.0/24, primary]
`
	indent := func(text string) string { return "    " + strings.ReplaceAll(text, "\n", "\n    ") }
	configMap := "kind: ConfigMap\ndata:\n  other: '{'\n  config.conf: |-\n" + indent(plain)
	for name, text := range map[string]string{
		"plain":             plain,
		"Windows":           "\ufeff" + strings.ReplaceAll(plain, "\n", " \r\n"),
		"letter case":       strings.NewReplacer("clusterCIDR", "clusterCidr", "KubeProxy", "kubeproxy").Replace(plain),
		"several documents": "---\nkind: InitConfiguration\n---\n" + plain + "---\n",
		"ConfigMap":         configMap,
		"List":              "kind: List\nitems:\n  -\n" + indent(configMap),
	} {
		t.Run(name, func(t *testing.T) {
			checkFile(t, text, "", func(c *Config) {
				c.Plan.PodRanges = model.Prefixes{cidr("10.233.64.0/18")}
				c.Rules.PodCIDRs = c.Plan.PodRanges
				c.Rules.MasqueradeAll = true
				c.Plan.Scheduler = "lc"
				c.Metrics = addrPort("0.0.0.0:10249")
				c.Plan.NodePortRanges = model.Prefixes{cidr("10.0.1.0/24")}
				c.Plan.NodePortPrimary = true
				c.Conntrack.TCPEstablished = time.Hour
				c.Timeouts.TCP = time.Hour
				c.Ignored = []string{"hostnameOverride", "mode", "clientConnection.kubeconfig"}
			})
		})
	}
}

func TestFlagsWinOverTheFile(t *testing.T) {
	checkFile(t, proxyHeader+"clusterCIDR: 10.1.0.0/16\nipvs: {scheduler: bad}\niptables: {masqueradeAll: true}",
		" --cluster-cidr=10.2.0.0/16 --ipvs-scheduler=rr --masquerade-all=false", func(c *Config) {
			c.Plan.PodRanges = model.Prefixes{cidr("10.2.0.0/16")}
			c.Rules.PodCIDRs = c.Plan.PodRanges
		})
}

func TestFileOfTheNFTablesModeKeepsThatModesMeaning(t *testing.T) {
	checkFile(t, proxyHeader+"mode: nftables\niptables: {masqueradeAll: true}", "", func(c *Config) {
		c.Plan.NodePortPrimary = true
		c.Ignored = []string{"mode", "iptables.masqueradeAll"}
	})
}

func TestBadFileIsNamedWithTheRemedy(t *testing.T) {
	for text, want := range map[string]string{
		"":                                               "no document of kind KubeProxyConfiguration",
		"kind: ConfigMap\ndata: {a: b}":                  "no document of kind KubeProxyConfiguration",
		proxyHeader + "---\n" + proxyHeader:              "2 documents",
		proxyHeader + "ipvs:\n\tscheduler: rr":           "indent with spaces",
		proxyHeader + "mode: a\nMode: b":                 `line 4: "Mode" is given twice`,
		proxyHeader + "clusterCIDR: 10.0.0.0":            `clusterCIDR: "10.0.0.0": "10.0.0.0": give a CIDR`,
		proxyHeader + "ipvs: {tcpTimeout: 900}":          "ipvs.tcpTimeout: \"900\": give whole seconds with a unit",
		proxyHeader + "iptables: {masqueradeAll: maybe}": "give true or false",
		proxyHeader + "a: &a {b: *a}":                    "more than 1000 fields",
		proxyHeader + strings.Repeat("#", maxFileSize):   "larger than 1024 KiB",
	} {
		path := proxyFile(t, text)
		_, err := load(t, "--config="+path)
		if err == nil || !strings.Contains(err.Error(), want) || !strings.Contains(err.Error(), path) {
			t.Errorf("%.90q: got %v, want the path and %q", text, err, want)
		}
	}
}

func FuzzProxyFile(f *testing.F) {
	f.Add(proxyHeader + "a: &a {b: [1, *a]}")
	f.Add("kind: List\nitems: [{kind: ConfigMap, data: {a: 'kind: KubeProxyConfiguration'}}]")
	f.Fuzz(func(t *testing.T, text string) {
		file, err := parseProxyFile(text)
		settings := file.settings
		if err == nil && (len(settings) == 0 || len(settings) > maxSettings+1) {
			t.Errorf("got %d settings, and no error", len(settings))
		}
	})
}
