package agent_test

import (
	"context"
	"errors"
	"maps"
	"net/netip"
	"slices"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/fairlead-lb/fairlead/internal/dataplane"
	"github.com/fairlead-lb/fairlead/internal/dataplane/dataplanetest"
	"github.com/fairlead-lb/fairlead/internal/linux/ipvs"
	"github.com/fairlead-lb/fairlead/internal/linux/nft"
	"github.com/fairlead-lb/fairlead/internal/linux/sysctl"
	"github.com/fairlead-lb/fairlead/internal/model"
	"github.com/fairlead-lb/fairlead/internal/timetest"
)

const healthPort = 30100

var (
	node1     = model.NamespacedName{Name: "node1"}
	vipTCP    = model.KeyOf(netip.AddrPortFrom(vip, 80), model.TCP)
	broadcast = readyOn("node1", dataplanetest.Broadcast)
	nearToo   = readyOn("node1", netip.MustParseAddr("10.244.1.3"))

	withPeer = []string{"--cluster-asn=64512", "--peer-router-ips=10.0.1.1", "--peer-router-asns=65000"}
)

// announces asserts whether web has both its route and its 200, or neither.
func (r *rig) announces(want bool, when string) {
	r.t.Helper()
	if r.routes[vip] != want || r.passes() != want {
		r.t.Fatalf("%s the route is %t and the health answer %+v; want %t",
			when, r.routes[vip], r.checks[healthPort], want)
	}
}

func (r *rig) failWrites(part dataplanetest.Part, addr netip.Addr, err error) {
	r.kernel.Intercept = func(w dataplanetest.Write, do func() error) error {
		if w.Part == part && w.Addr == addr {
			return err
		}
		return do()
	}
}

// beforeEachWrite calls f while the worker is in the middle of a call to the kernel.
func (r *rig) beforeEachWrite(f func(dataplanetest.Write)) {
	r.kernel.Intercept = func(w dataplanetest.Write, do func() error) error {
		f(w)
		return do()
	}
}

func (r *rig) forbidRouteChanges() {
	r.told = func(vip netip.Addr, advertised bool) { r.t.Fatalf("the route to %s became %t", vip, advertised) }
}

func (w *world) editNode(edit func(*model.Node)) {
	node := *w.nodes[node1]
	edit(&node)
	w.nodes[node1] = &node
}

// addBalanced adds a Service with a load balancer IP of the policy Cluster, and returns that.
func (w *world) addBalanced(i, endpoints int) netip.Addr {
	service := w.services[w.addService(i, endpoints).Service]
	service.LoadBalancerIPs = []netip.Addr{numbered(200, i)}
	return service.LoadBalancerIPs[0]
}

// This one runs both loops as the program does, each on its goroutine.
func TestRouteIsWithdrawnWhileTheKernelIsBlocked(t *testing.T) {
	timetest.Test(t, func(t *testing.T) {
		r := newRig(t, webWorld(near))
		r.replaceAgent()
		release, blocked := make(chan struct{}), false
		r.beforeEachWrite(func(w dataplanetest.Write) {
			if w.Addr == numbered(96, 1000) {
				blocked = true
				<-release
			}
		})
		ctx, stop := context.WithCancel(t.Context())
		var running sync.WaitGroup
		defer running.Wait()
		defer stop()
		defer close(release)
		running.Go(func() { _ = r.agent.Run(ctx) })
		running.Go(func() { _ = r.worker.Run(ctx) })
		update := func() {
			r.view.Slices().Replace(r.slices)
			r.view.Services().Replace(r.services)
			r.view.Nodes().Replace(r.nodes)
			synctest.Wait()
		}
		update()
		r.announces(true, "at the start")

		r.addService(1000, 1)
		update()
		if !blocked {
			t.Fatal("the kernel is not blocked")
		}
		r.announces(true, "while another Service is written")
		r.editNode(func(n *model.Node) { n.Drained = true })
		update()
		r.announces(false, "after a drain")
		r.editNode(func(n *model.Node) { n.Drained = false })
		update()
		r.announces(true, "after the drain")
		r.setWeb(far)
		update()
		r.announces(false, "without its pod")
		r.setWeb(near)
		update()
		r.announces(false, "with a pod that the kernel may not have")
	})
}

func TestWhatTheKernelLosesIsWithdrawnBeforeItIsRepaired(t *testing.T) {
	for name, damage := range map[string]func(*dataplanetest.Kernel){
		"IPVS is cleared":        func(k *dataplanetest.Kernel) { clear(k.Servers) },
		"the link is deleted":    func(k *dataplanetest.Kernel) { clear(k.Routes) },
		"the ruleset is flushed": func(k *dataplanetest.Kernel) { k.Table = nil },
		"the sets are emptied":   func(k *dataplanetest.Kernel) { clear(k.Table.Elements) },
	} {
		t.Run(name, func(t *testing.T) {
			w := webWorld(near)
			for i := range 300 {
				w.addBalanced(1000+i, 2)
			}
			r := newRig(t, w).start()
			all := maps.Clone(r.routes)
			damage(r.kernel)
			var announced []int
			r.beforeEachWrite(func(dataplanetest.Write) {
				r.agent.Step()
				if len(announced) > 0 && len(r.routes) == announced[len(announced)-1] {
					return
				}
				for vip := range r.routes {
					if !r.serves(vip) {
						t.Fatalf("%s is advertised and not served", vip)
					}
				}
				if r.passes() && !r.serves(vip) || r.probes.Serving[model.IPv4] {
					t.Fatalf("the health answers are %+v and %+v", r.checks[healthPort], r.probes)
				}
				announced = append(announced, len(r.routes))
			})
			r.wait(time.Second)
			if !maps.Equal(r.routes, all) || !r.passes() || !r.probes.Serving[model.IPv4] {
				t.Errorf("%d of %d routes are back, and the probes say %+v", len(r.routes), len(all), r.probes)
			}
			if steps := len(announced); len(r.kernel.Writes) > 1 && steps < 3 {
				t.Errorf("the routes came back in %d steps, not as their frontends did", steps)
			}
		})
	}
}

func TestOneLostFrontendWithdrawsNoOtherVIP(t *testing.T) {
	for name, damage := range map[string]func(*dataplanetest.Kernel){
		"its virtual server": func(k *dataplanetest.Kernel) { delete(k.Servers, vipTCP) },
		"its real servers":   func(k *dataplanetest.Kernel) { clear(k.Servers[vipTCP].Reals) },
		"its route":          func(k *dataplanetest.Kernel) { delete(k.Routes, vip) },
		"its way in": func(k *dataplanetest.Kernel) {
			k.Table.Elements[nft.Element{Set: nft.Dropped, Key: vipTCP}] = true
		},
	} {
		t.Run(name, func(t *testing.T) {
			w := webWorld(near)
			w.addBalanced(1000, 1)
			r := newRig(t, w).start()
			var moved []netip.Addr
			r.told = func(vip netip.Addr, _ bool) { moved = append(moved, vip) }
			r.beforeEachWrite(func(dataplanetest.Write) { r.decide() })
			damage(r.kernel)
			r.wait(time.Second)
			if !slices.Equal(moved, []netip.Addr{vip, vip}) {
				t.Errorf("the routes that moved are %v", moved)
			}
		})
	}
}

func TestEndpointChangeCausesNoFlap(t *testing.T) {
	r := newRig(t, webWorld(near)).start()
	r.forbidRouteChanges()
	r.beforeEachWrite(func(dataplanetest.Write) {
		r.decide()
		r.announces(true, "during the change")
	})
	r.setWeb(nearToo)
	r.sync()
	r.weights(vipTCP, map[netip.AddrPort]int{backend(nearToo): 1, backend(near): 0})
}

// The report of the removal arrives when the port is wanted again, and says nothing of the new frontend.
func TestPortThatReturnsWhileItIsRemovedCausesNoFlap(t *testing.T) {
	r := newRig(t, webWorld(near)).start()
	ports := r.services[web].Ports
	r.forbidRouteChanges()
	r.beforeEachWrite(func(dataplanetest.Write) {
		r.setWebPorts(ports...)
		r.decide()
	})
	r.setWebPorts(ports[1:]...)
	r.sync()
	r.weights(vipTCP, map[netip.AddrPort]int{backend(near): 1})
}

func TestNewLinkAddressCostsOnlyItsNodePortsAndMovesNoRoute(t *testing.T) {
	w := webWorld(near)
	w.services[web].Ports[0].NodePort = 30080
	for i := range 500 {
		w.addBalanced(1000+i, 1)
	}
	r := newRig(t, w).start()
	added := netip.MustParseAddr("172.17.0.1")
	r.forbidRouteChanges()
	r.failWrites(dataplanetest.Servers, added, ipvs.ErrTimeout)
	r.forwarder.submitted = nil
	r.links = append(slices.Clone(r.links), added)
	r.show()
	if more := r.agent.Step(); more || len(r.forwarder.submitted) != 1 {
		t.Errorf("it submitted %v, and has more to plan: %t", r.forwarder.submitted, more)
	}
	r.settle()
	r.announces(true, "after the timeout")

	r.kernel.Intercept = nil
	r.wait(time.Second)
	nodePort := model.KeyOf(netip.AddrPortFrom(added, 30080), model.TCP)
	r.weights(nodePort, map[netip.AddrPort]int{backend(near): 1})
}

func TestChangeThatOnlyTimesOutIsWithdrawnOnceItIsOverdue(t *testing.T) {
	w := webWorld(near)
	bystander := w.addBalanced(1000, 1)
	r := newRig(t, w).start()
	r.failWrites(dataplanetest.Servers, vip, ipvs.ErrTimeout)
	r.setWeb(nearToo)
	r.sync()
	r.wait(59 * time.Second)
	r.announces(true, "within --stuck-after")
	r.wait(time.Second)
	r.announces(false, "after it")
	if !r.routes[bystander] || !r.probes.Stuck || r.events[0].Reason != model.ProgrammingFailed {
		t.Errorf("the routes are %v, the probes say %+v, and the Events are %v", r.routes, r.probes, r.events)
	}
	r.kernel.Intercept = nil
	r.wait(8 * time.Second)
	r.announces(true, "once the kernel answers")
}

func TestRefusedEndpointBesideGoodOnesKeepsTheRoute(t *testing.T) {
	r := newRig(t, webWorld(near)).start()
	r.forbidRouteChanges()
	r.setWeb(near, broadcast)
	r.sync()
	r.wait(2 * time.Minute)
	r.announces(true, "with one good endpoint")
	if len(r.events) == 0 || !strings.Contains(r.events[0].Message, "cannot program every backend") || r.probes.Stuck {
		t.Errorf("the Events are %v, and the probes say %+v", r.events, r.probes)
	}
	r.told = nil
	r.setWeb(broadcast)
	r.sync()
	r.announces(false, "with none")
}

func TestSlowKernelDelaysNoWithdrawalAndIsNoticed(t *testing.T) {
	w := webWorld(near)
	var others []netip.Addr
	for i := range 40 {
		others = append(others, w.addBalanced(1000+i, 1))
	}
	r := newRig(t, w).start()
	begun, stuckAt := r.now, time.Time{}
	r.beforeEachWrite(func(dataplanetest.Write) {
		r.now = r.now.Add(5 * time.Second)
		r.setWeb(far)
		r.decide()
		r.announces(false, "after one slow write")
		if r.probes.Stuck && stuckAt.IsZero() {
			stuckAt = r.now
			if len(r.routes) == 0 || len(r.routes) == len(others) {
				t.Errorf("%d of %d routes stand; want only those whose changes are written", len(r.routes), len(others))
			}
		}
	})
	for i := range others {
		changed := *r.slices[r.serviceName(1000+i)]
		changed.Endpoints = []model.Endpoint{farther}
		r.slices[changed.Name] = &changed
	}
	r.sync()
	if waited := stuckAt.Sub(begun); waited != time.Minute {
		t.Errorf("it counted as stuck after %s", waited)
	}
	if len(r.routes) != len(others) || r.probes.Stuck {
		t.Errorf("in the end there are %d routes, and the probes say %+v", len(r.routes), r.probes)
	}
}

// The Service changes in the middle of each step of the worker, so every report is out of date when it arrives.
func TestServiceThatKeepsChangingGetsItsRouteAndIsNotStuck(t *testing.T) {
	for _, writeTime := range []time.Duration{40 * time.Millisecond, time.Second} {
		t.Run(writeTime.String(), func(t *testing.T) {
			r := newRig(t, webWorld()).start()
			changes, changed := 0, false
			change := func() {
				changes++
				changed = true
				// An endpoint that is not Serving costs no write, and makes each version differ from all before.
				starting := model.NewEndpoint(numbered(128, changes), model.EndpointState{Node: "node1"})
				if changes%2 == 0 {
					r.setWeb(near, starting)
				} else {
					r.setWeb(near, nearToo, starting)
				}
				r.decide()
			}
			r.beforeEachWrite(func(dataplanetest.Write) {
				r.now = r.now.Add(writeTime)
				if !changed {
					change()
				}
			})
			change()
			for begun := r.now; r.now.Sub(begun) < 3*r.config.StuckAfter; {
				changed = false
				r.work()
				if !changed { // the step had nothing to write
					r.now = r.now.Add(writeTime)
					change()
				}
				r.decide()
				passed := r.now.Sub(begun)
				if r.probes.Stuck {
					t.Fatalf("it counts as stuck after %s", passed)
				}
				if passed >= r.config.StuckAfter/2 {
					r.announces(true, "after "+passed.String())
				}
			}
		})
	}
}

// refusingServers fails the next write of a real server of one frontend.
type refusingServers struct {
	ipvs.Kernel
	refuseOnce model.FrontendKey
}

func (k *refusingServers) wrap(kernel *dataplane.Kernel) {
	k.Kernel = kernel.Servers
	kernel.Servers = k
}

func (k *refusingServers) WriteReal(op ipvs.Op, key model.FrontendKey, r ipvs.RealServer) error {
	if key != k.refuseOnce {
		return k.Kernel.WriteReal(op, key, r)
	}
	k.refuseOnce = model.FrontendKey{}
	return errWrite
}

// The route has waited for one Service. The other was written meanwhile, but only to refuse connections.
func TestFrontendThatOpensWhileItsRouteWaitsIsWrittenFirst(t *testing.T) {
	r := newRig(t, webWorld())
	servers := &refusingServers{}
	r.wrapKernel = servers.wrap
	r.start()
	r.setWeb(near)
	slice := *r.addService(1000, 0)
	other := r.services[slice.Service]
	other.LoadBalancerIPs = []netip.Addr{vip}
	other.Ports[0].Port = 443
	servers.refuseOnce = vipTCP
	r.sync()
	r.announces(false, "while web's write fails")

	r.setWeb()
	slice.Endpoints = []model.Endpoint{near}
	r.slices[slice.Name] = &slice
	r.decide()
	if r.routes[vip] {
		t.Error("the route is up while the kernel refuses the only port that has an endpoint")
	}
	r.settle()
	if !r.routes[vip] {
		t.Error("the route is down once that is written")
	}
}

func TestLongStartIsNotStuck(t *testing.T) {
	w := webWorld(near)
	for i := range 20 {
		w.addService(1000+i, 1)
	}
	r := newRig(t, w)
	r.beforeEachWrite(func(dataplanetest.Write) {
		r.now = r.now.Add(10 * time.Second)
		r.decide()
		if r.probes.Stuck {
			t.Fatalf("it counts as stuck after %d writes", len(r.kernel.Writes))
		}
	})
	r.start()
}

func TestSilentWorkerWithdrawsEverything(t *testing.T) {
	r := newRig(t, webWorld(near)).start()
	r.now = r.now.Add(time.Minute)
	r.decide()
	r.announces(false, "after a minute of silence")
	r.settle()
	r.announces(true, "after a sign of life")
}

func TestRequiredSysctlIsSetAgainOrItsFamilyIsWithheld(t *testing.T) {
	for _, setting := range sysctl.Required() {
		t.Run(setting.Name, func(t *testing.T) {
			r := newRig(t, webWorld(near)).start()
			r.kernel.Sysctls[setting.Name] = 0
			r.wait(time.Second)
			if got := r.kernel.Sysctls[setting.Name]; got != setting.Value {
				t.Errorf("it is %d", got)
			}
			r.announces(true, "once it is set again")

			r.kernel.Sysctls[setting.Name] = 0
			r.failWrites(dataplanetest.Sysctls, netip.Addr{}, errors.New("read-only"))
			r.wait(2 * time.Second)
			needed := !strings.Contains(setting.Name, "arp_")
			r.announces(!needed, "while it cannot be")
			if r.probes.Serving[model.IPv4] == needed || needed && r.events[0].Object.Kind != model.NodeObject {
				t.Errorf("the probes say %+v, and the Events are %v", r.probes, r.events)
			}
		})
	}
}

func TestIPv6ForwardingIsLeftOffAndMattersOnlyToIPv6(t *testing.T) {
	r := newRig(t, webWorld(near))
	r.kernel.Sysctls[sysctl.IPv6Forwarding] = 0
	r.start()
	r.wait(2 * time.Second)
	r.announces(true, "in IPv4")
	if r.kernel.Sysctls[sysctl.IPv6Forwarding] != 0 || r.probes.Serving[model.IPv6] || len(r.events) > 0 {
		t.Errorf("the probes say %+v, and the Events are %v", r.probes, r.events)
	}
}

func TestColdStartAnnouncesNothingUntilTheNodeHasBeenReady(t *testing.T) {
	r := newRig(t, webWorld(near))
	r.editNode(func(n *model.Node) { n.Ready = false })
	for _, when := range []string{"at a cold start", "after a restart"} {
		r.start()
		r.announces(false, when)
		if !r.serves(vip) || !r.probes.Ready || r.probes.Eligible {
			t.Fatalf("%s the probes say %+v", when, r.probes)
		}
	}
	for _, ready := range []bool{true, false} {
		r.editNode(func(n *model.Node) { n.Ready = ready })
		r.sync()
		r.announces(true, "once the Node has been Ready")
	}
	r.start()
	r.announces(true, "after a restart while it is NotReady again")
}

func TestStaleViewWithdrawsOnlyLocalVIPsAndOnlyOnRequest(t *testing.T) {
	for flag, withdraws := range map[string]bool{"--max-stale-view=0": false, "--max-stale-view=30s": true} {
		w := webWorld(near)
		cluster := w.addBalanced(1000, 1)
		r := newRig(t, w, flag).start()
		for _, age := range []time.Duration{29 * time.Second, 30 * time.Second, time.Hour, 0} {
			r.viewAge = age
			r.wait(time.Second)
			r.announces(!withdraws || age < 30*time.Second, "with "+flag+" after "+age.String())
			if !r.routes[cluster] {
				t.Errorf("with %s the Cluster VIP went after %s", flag, age)
			}
		}
	}
}

func TestRestartWithdrawsWhatDiedBeforeItWritesAnything(t *testing.T) {
	for flag, keepsPartlyDead := range map[string]bool{
		"--bgp-graceful-restart=true":  true,
		"--bgp-graceful-restart=false": false,
	} {
		w := webWorld(near)
		intact, replaced, partlyDead := w.addBalanced(1000, 1), w.addBalanced(1001, 1), w.addBalanced(1002, 2)
		r := newRig(t, w, append(withPeer, flag)...).start()
		r.setWeb(far)
		r.slices[r.serviceName(1001)].Endpoints = []model.Endpoint{far}
		r.slices[r.serviceName(1002)].Endpoints[0] = far

		want := map[netip.Addr]bool{intact: true}
		if keepsPartlyDead {
			want[partlyDead] = true
		}
		r.beforeEachWrite(func(dataplanetest.Write) {
			r.decide()
			if !maps.Equal(r.firstRoutes, want) {
				t.Fatalf("with %s the sessions began with %v before the first write, want %v",
					flag, r.firstRoutes, want)
			}
		})
		r.start()
		if !r.routes[replaced] || !r.routes[partlyDead] || r.routes[vip] {
			t.Errorf("with %s the routes are %v in the end", flag, r.routes)
		}
	}
}
