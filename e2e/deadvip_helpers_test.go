package e2e

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/fairlead-lb/fairlead/e2e/lab"
	"github.com/fairlead-lb/fairlead/e2e/lab/alerts"
	"github.com/fairlead-lb/fairlead/e2e/lab/labtest"
	"github.com/fairlead-lb/fairlead/internal/cli/explain"
)

const (
	addressAssigned = "fairlead.io/AddressAssigned"
	announced       = "fairlead.io/Announced"

	scenePassword   = "correct horse"
	torWithPassword = toBIRD + ", passwordSecret: {name: tor}"
)

// vipScene is a cluster in which all is well, with one dual-stack Service.
type vipScene struct {
	test
	laptop  laptop
	pod     *lab.Pod
	service *corev1.Service
}

// breakVIP causes and mends each fault in turn. The alerts come last, since starting promtool takes long.
func breakVIP(tt *testing.T, faults []vipFault) {
	newTest(tt).install()
	// The flag keeps out an agent from before the CRDs, which may take a while to notice them.
	t := beginSteered(tt, "--layer2-timeout=600ms")
	t.Defer(func() error { return dc.Router.Configure(lab.RouterConfig{}) })
	t.allocator()
	t.pool("public", `addresses: [198.19.7.1-198.19.7.99, "2001:db8:19:7::1-2001:db8:19:7::99"]`)
	pod := t.Pod(dc.Nodes[1])
	onCall := t.newLaptop()

	scrapes := map[string][]alerts.Scrape{}
	for _, fault := range faults {
		t.Run(fault.name, func(tt *testing.T) {
			s := newVIPScene(newTest(tt), onCall, pod)
			mend := fault.cause(s)
			s.namesFault(fault)
			scrapes[fault.name] = scrapeAll()
			mend()
			s.works()
			s.commandsFindNoFault()
			scrapes[fault.name+", mended"] = s.scrapeOnceQuiet()
		})
	}

	rules, err := alerts.Shipped("..")
	t.Must(err)
	firing, err := rules.Firing(scrapes)
	t.Must(err)
	for _, fault := range faults {
		for _, want := range fault.alerts {
			fires := slices.ContainsFunc(firing[fault.name], func(a alerts.Alert) bool { return a.Name == want })
			if !fires && scrapes[fault.name] != nil {
				t.Errorf("%s: %s does not fire, but %v", fault.name, want, firing[fault.name])
			}
		}
		if left := firing[fault.name+", mended"]; len(left) > 0 {
			t.Errorf("%s: once it is mended, these still fire: %v", fault.name, left)
		}
	}
}

func newVIPScene(t test, onCall laptop, pod *lab.Pod) *vipScene {
	s := &vipScene{test: t, laptop: onCall, pod: pod}
	s.routerSessions("")
	s.secret("tor", scenePassword)
	s.peer("tor", torWithPassword)
	s.service = s.Service(newLoadBalancer(cluster), pod.Ready())
	s.works()
	s.routed(s.vip(), dc.Nodes...)
	s.shows(serviceCondition(s.service, addressAssigned), "is from AddressPool public")
	s.shows(tableOf("addresspools"), `"True","Valid"`)
	return s
}

func (s *vipScene) routerSessions(options string) {
	options += fmt.Sprintf(" password %q;", scenePassword)
	s.birdSessions(options, options, options)
}

func (s *vipScene) vip() lab.Addrs {
	s.Helper()
	vip, err := dc.Cluster.WaitIngress(s.Context(), labtest.Patience, s.service)
	s.Must(err)
	return vip
}

func (s *vipScene) replaceService(change func(*corev1.Service)) {
	s.Helper()
	s.Must(dc.Cluster.DeleteService(s.Context(), s.service))
	service := newLoadBalancer(cluster)
	change(service)
	s.service = s.Service(service, s.pod.Ready())
}

func (s *vipScene) edit(change func(*corev1.Service)) {
	s.Helper()
	s.Must(dc.Cluster.UpdateService(s.Context(), s.service, change))
}

// works waits until the conditions say so, and the client agrees.
func (s *vipScene) works() {
	s.Helper()
	s.shows(serviceCondition(s.service, addressAssigned), "True Assigned", "!AssignedWithProblem")
	s.shows(serviceCondition(s.service, announced), "True Announced")
	s.shows(tableOf("bgppeers"), `"3/3","True","Established"`)
	vip := s.vip()
	for _, family := range lab.Families {
		s.Eventually(func() error {
			_, err := dc.Client.Ask(lab.TCP, vip.AddrPort(family, lab.ServicePort), lab.Within(time.Second))
			return err
		})
	}
}

// namesFault gives the commands no second try: they read the reports that the condition was made from.
func (s *vipScene) namesFault(fault vipFault) {
	s.Helper()
	began := time.Now()
	s.Must(lab.Eventually(cmp.Or(fault.within, faultNamedWithin), func() error {
		got, err := serviceCondition(s.service, fault.condition)()
		status, rest, _ := strings.Cut(got, " ")
		named := status != "True" && strings.HasPrefix(rest, fault.reason+" ") && strings.Contains(rest, fault.says)
		if err == nil && !named {
			err = fmt.Errorf("%s is %s", fault.condition, got)
		}
		return err
	}))
	got, _ := serviceCondition(s.service, fault.condition)()
	s.Logf("after %.1f s: %s", time.Since(began).Seconds(), got)

	verdict := s.explain()
	named := string(verdict.Reason) == fault.reason && strings.Contains(verdict.Cause, fault.says)
	if verdict.Works() || !named || verdict.Remedy == "" {
		s.Errorf("explain ends on %+v", verdict)
	}
	if output, err := s.command("check"); err == nil {
		s.Errorf("check passes:\n%s", output)
	}
	if fault.condition == announced {
		at := s.vip().AddrPort(lab.IPv6, lab.ServicePort)
		if reply, err := dc.Client.Ask(lab.TCP, at, lab.Within(time.Second/2)); err == nil {
			s.Errorf("the VIP is not dead: %v", reply)
		}
	}
}

// commandsFindNoFault waits for the last node. One that is back makes the conditions true, while explain looks at all.
func (s *vipScene) commandsFindNoFault() {
	s.Helper()
	s.Eventually(func() error {
		if verdict := s.explain(); verdict.Verdict != explain.OK {
			return fmt.Errorf("explain still ends on %+v", verdict)
		}
		return nil
	})
	if output, err := s.command("check"); err != nil {
		s.Errorf("check still fails: %v\n%s", err, output)
	}
}

func (s *vipScene) command(line string) (string, error) {
	return s.laptop.fairlead(line + " svc/" + s.service.Name)()
}

func (s *vipScene) explain() explain.Conclusion {
	s.Helper()
	output, err := s.command("explain -o json")
	s.Must(err)
	var explanation explain.Explanation
	s.Must(json.Unmarshal([]byte(output), &explanation))
	return explanation.Conclusion
}

// scrapeOnceQuiet waits for the agents to look at their problems again, which they do each second.
func (s *vipScene) scrapeOnceQuiet() []alerts.Scrape {
	s.Helper()
	for _, node := range dc.Nodes {
		s.shows(scrape(node.Host, "/metrics"), "fairlead_problems 0", "fairlead_in_sync 1")
	}
	s.shows(scrape(dc.Balancer, "/metrics"), "fairlead_allocator_problems 0")
	return scrapeAll()
}

func scrapeAll() []alerts.Scrape {
	text, err := scrape(dc.Balancer, "/metrics")()
	all := []alerts.Scrape{{Job: alerts.Allocator, Node: "balancer", Text: text, Down: err != nil}}
	for _, node := range dc.Nodes {
		text, err := scrape(node.Host, "/metrics")()
		all = append(all, alerts.Scrape{Job: alerts.Agent, Node: node.Name, Text: text, Down: err != nil})
	}
	return all
}

// serviceCondition gives its status, reason and message.
func serviceCondition(service *corev1.Service, kind string) func() (string, error) {
	return func() (string, error) {
		services := dc.Cluster.Core.Services(service.Namespace)
		stored, err := services.Get(context.Background(), service.Name, metav1.GetOptions{})
		if err != nil {
			return "", err
		}
		c := meta.FindStatusCondition(stored.Status.Conditions, kind)
		if c == nil {
			return "", fmt.Errorf("%s has no condition %s", service.Name, kind)
		}
		return fmt.Sprint(c.Status, " ", c.Reason, " ", c.Message), nil
	}
}
