package config

import (
	"net/netip"
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/fairlead-lb/fairlead/internal/expect"
)

func loadSpeakerOnly(t *testing.T, line string) *Config {
	t.Helper()
	c, err := load(t, "--proxy=false --hostname-override=node-a"+line)
	if err != nil {
		t.Fatal(err)
	}
	return c
}

func TestSpeakerOnlyLeavesKubeProxyItsPorts(t *testing.T) {
	t.Setenv("POD_NAME", "agent")
	c := loadSpeakerOnly(t, "")
	expect.Equal(t, true, c.Plan.SpeakerOnly && c.Parser.SpeakerOnly)
	expect.Equal(t, addrPort("0.0.0.0:7948"), c.Healthz)
	expect.Equal(t, addrPort("127.0.0.1:7949"), c.Metrics)
	expect.Equal(t, addrPort("127.0.0.1:10256"), c.OtherProxy.Healthz)
	expect.Alike(t, nil, c.Notes)

	c = loadSpeakerOnly(t, " --other-proxy-healthz= --healthz-bind-address=:9000 --metrics-bind-address=")
	expect.Equal(t, addrPort("0.0.0.0:9000"), c.Healthz)
	expect.Equal(t, netip.AddrPort{}, c.Metrics)
	expect.Equal(t, netip.AddrPort{}, c.OtherProxy.Healthz)

	refused(t, "--proxy=false --healthz-bind-address=0.0.0.0", "--healthz-bind-address", "10256", "0.0.0.0:7948")
	refused(t, "--proxy=false --metrics-bind-address=:10249", "--metrics-bind-address", "0.0.0.0:7949")
	refused(t, "--proxy=false --other-proxy-healthz=:7948", "--healthz-bind-address", "other proxy")
}

func TestSpeakerOnlyAsksAtTheAddressInKubeProxysFile(t *testing.T) {
	t.Setenv("POD_NAME", "agent")
	file := filepath.Join(t.TempDir(), "config.yaml")
	const text = "{kind: KubeProxyConfiguration, healthzBindAddress: '0.0.0.0:9001', metricsBindAddress: ':9002'}"
	if err := os.WriteFile(file, []byte(text), 0o600); err != nil {
		t.Fatal(err)
	}
	c := loadSpeakerOnly(t, " --config="+file)
	expect.Equal(t, addrPort("127.0.0.1:9001"), c.OtherProxy.Healthz)
	expect.Equal(t, addrPort("0.0.0.0:7948"), c.Healthz)
	expect.Equal(t, addrPort("127.0.0.1:7949"), c.Metrics)
	expect.Equal(t, netip.AddrPort{}, c.Probes)

	c = loadSpeakerOnly(t, " --other-proxy-healthz=[::1]:9003 --config="+file)
	expect.Equal(t, addrPort("[::1]:9003"), c.OtherProxy.Healthz)
}

func TestSpeakerOnlyGivesUpOnTheOtherProxyBeforeItIsStuckItself(t *testing.T) {
	expect.Equal(t, 3*time.Second, loadSpeakerOnly(t, " --stuck-after=6s").OtherProxy.Timeout)
	refused(t, "--proxy=false --other-proxy-timeout=1m", "--other-proxy-timeout", "less than --stuck-after")
	refused(t, "--proxy=false --other-proxy-timeout=10ms", "--other-proxy-timeout", "1s or more")
}

func TestSpeakerOnlyNamesTheFlagsThatItCannotHonour(t *testing.T) {
	refused(t, "--proxy=false --legacy-annotations", "--legacy-annotations", "drop it")
	expect.Says(t, loadSpeakerOnly(t, " --service-metrics").Notes[0], "--service-metrics does nothing")
}
