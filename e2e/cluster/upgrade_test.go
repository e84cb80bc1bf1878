package cluster

import (
	"errors"
	"fmt"
	"net/netip"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/fairlead-lb/fairlead/e2e/lab"
	"github.com/fairlead-lb/fairlead/e2e/lab/cluster"
)

const probeInterval = 100 * time.Millisecond

func TestLongOpenConnectionsSurvive(t *testing.T) {
	o := begin(t, cluster.Config{})
	o.step("the README's lines", installAsTheReadmeSays)
	o.step("a roll across nodes breaks no connection", func(o operator) {
		o.awaitKey()
		if o.rollAcrossNodes("handed-back") > 0 {
			o.Error("the roll broke connections")
		}
	})
	o.step("an upgrade breaks no connection and fails no probe", func(o operator) {
		// The new agents hand nothing back, so that would hide no gap.
		broken, failed := o.underWatch(func() { o.upgrade("--set handBack.enabled=false") })
		if broken > 0 || failed > 0 {
			o.Error("the upgrade was noticed")
		}
	})
	o.step("the control: without hand-back the roll does", func(o operator) {
		if o.rollAcrossNodes("control") == 0 {
			o.Error("the control must lose connections")
		}
	})
	o.step("an agent that cannot serve leaves the old one serving, and is rolled back", rollOutABadAgent)
	o.step("the control: stopping each agent first loses connections and probes", func(o operator) {
		broken, failed := o.underWatch(func() { o.upgrade("--set agent.maxUnavailable=1") })
		if broken == 0 || failed == 0 {
			o.Error("the control must lose connections and probes")
		}
	})
}

// helmUpgrade runs the documented command with more flags.
func (o operator) helmUpgrade(flags string) {
	o.Helper()
	o.shell(strings.TrimSpace(o.documented("docs/install.md", "Upgrading")[0]) + " " + flags)
}

// upgrade replaces every agent, and waits until the old Pods have gone.
func (o operator) upgrade(flags string) {
	o.Helper()
	old := o.pods(namespace, agents)
	o.helmUpgrade(fmt.Sprintf("--set-string agent.podAnnotations.upgraded=%d %s", time.Now().Unix(), flags))
	o.awaitAgents()
	for _, pod := range old {
		o.shell("kubectl -n fairlead-system wait --for=delete --timeout=5m pod/" + pod.Name)
	}
}

// underWatch holds connections to both of deployWeb's VIPs, and probes every node's two health ports.
func (o operator) underWatch(change func()) (brokenConnections, failedProbes int) {
	o.Helper()
	var vips, ports []netip.AddrPort
	for _, name := range []string{"cluster", "local"} {
		o.awaitRoutesFromAllNodes(o.vip(name))
		vips = append(vips, netip.AddrPortFrom(o.vip(name), 80))
	}
	for _, node := range o.cluster.Nodes {
		for _, port := range []uint16{lab.HealthzPort, uint16(o.service("local").Spec.HealthCheckNodePort)} {
			ports = append(ports, netip.AddrPortFrom(node.Addrs.V4, port))
		}
	}
	conns := o.hold(vips...)
	stopProbing := o.probe(ports)
	change()
	failedProbes = stopProbing()
	return conns.stop(), failedProbes
}

// probe asks each address at every probeInterval, whether or not the last probe has been answered.
func (o operator) probe(addresses []netip.AddrPort) (stop func() (failed int)) {
	var sent, failed atomic.Int64
	var probing sync.WaitGroup
	ticker := time.NewTicker(probeInterval)
	rounds := lab.StartStream(o.Context(), func() error {
		<-ticker.C
		for _, address := range addresses {
			probing.Go(func() {
				sent.Add(1)
				err := getPath(newConnections(), address, "/healthz")
				if err != nil && failed.Add(1) <= 3 {
					o.Log(time.Now().Format(time.TimeOnly), err)
				}
			})
		}
		return nil
	})
	return func() int {
		rounds.Stop()
		ticker.Stop()
		probing.Wait()
		o.Logf("%d of %d probes failed", failed.Load(), sent.Load())
		return int(failed.Load())
	}
}

func rollOutABadAgent(o operator) {
	const podNames = "kubectl -n fairlead-system get pods --selector " + agents + " --output name"
	before := o.shell(podNames)
	broken, failed := o.underWatch(func() {
		o.helmUpgrade("--set apiServer=https://192.0.2.1:1")
		o.eventually(func() error {
			events := o.shell("kubectl -n fairlead-system get events --field-selector reason=Unhealthy")
			if !strings.Contains(events, "the agent is waiting for the API server") {
				time.Sleep(5 * time.Second)
				return errors.New("no startup probe has said what the new agent waits for")
			}
			return nil
		})
		o.shell("helm rollback fairlead --namespace fairlead-system")
		o.eventually(func() error {
			if after := o.shell(podNames); after != before {
				return fmt.Errorf("the Pods were %s, and are %s", before, after)
			}
			return nil
		})
	})
	if broken > 0 || failed > 0 {
		o.Error("the bad rollout was noticed")
	}
}
