package e2e

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"math/rand/v2"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/google/go-cmp/cmp"
	"golang.org/x/sync/errgroup"
	corev1 "k8s.io/api/core/v1"

	"github.com/fairlead-lb/fairlead/e2e/lab"
	"github.com/fairlead-lb/fairlead/e2e/lab/labtest"
)

var (
	seed       = flag.Uint64("seed", 1, "the seed of the churn and the faults")
	churnPause = flag.Duration("churn-pause", 100*time.Millisecond, "the pause between two changes of the churn")
)

// churn changes Services at random. The lasting ones only have their endpoints' conditions changed.
type churn struct {
	test
	random  *rand.Rand
	pods    []*lab.Pod
	lasting []balanced
	passing []balanced // the Service is nil while there is none
}

func (t test) newChurn(seed uint64) *churn {
	c := &churn{test: t, random: rand.New(rand.NewPCG(seed, 0))}
	for _, node := range dc.Nodes {
		c.pods = append(c.pods, t.Pod(node))
	}
	for range 3 {
		c.lasting = append(c.lasting, t.balance(newLoadBalancer(local), t.VIP(), c.endpoints((*lab.Pod).Ready)...))
		c.passing = append(c.passing, balanced{vip: t.VIP()}, balanced{vip: t.VIP()})
	}
	t.Defer(c.removePassing)
	return c
}

func (c *churn) endpoints(conditions ...func(*lab.Pod) lab.Endpoint) []lab.Endpoint {
	var all []lab.Endpoint
	for _, pod := range c.pods {
		all = append(all, conditions[c.random.IntN(len(conditions))](pod))
	}
	return all
}

func (c *churn) start() (stop func() error) {
	var running errgroup.Group
	ctx, cancel := context.WithCancel(c.Context())
	running.Go(func() (err error) {
		for ; ctx.Err() == nil && err == nil; time.Sleep(*churnPause) {
			err = c.step(context.WithoutCancel(ctx))
		}
		return err
	})
	stop = func() error {
		cancel()
		return running.Wait()
	}
	c.Defer(stop)
	return stop
}

func (c *churn) step(ctx context.Context) error {
	endpoints := c.endpoints((*lab.Pod).Ready, (*lab.Pod).Terminating, (*lab.Pod).NotReady)
	policy := []corev1.ServiceExternalTrafficPolicy{local, cluster}[c.random.IntN(2)]
	switch slot, kind := &c.passing[c.random.IntN(len(c.passing))], c.random.IntN(6); {
	case kind < 2:
		return dc.Cluster.SetEndpoints(ctx, c.lasting[c.random.IntN(len(c.lasting))].Service, endpoints...)
	case slot.Service == nil:
		slot.Service = newLoadBalancer(policy)
		return errors.Join(
			dc.Cluster.CreateService(ctx, slot.Service),
			dc.Cluster.SetIngress(ctx, slot.Service, slot.vip.V4, slot.vip.V6),
		)
	case kind == 2:
		defer func() { slot.Service = nil }()
		return dc.Cluster.DeleteService(ctx, slot.Service)
	case kind == 3:
		return dc.Cluster.UpdateService(ctx, slot.Service, func(s *corev1.Service) {
			s.Spec.ExternalTrafficPolicy = policy
		})
	default:
		return dc.Cluster.SetEndpoints(ctx, slot.Service, endpoints[:c.random.IntN(len(endpoints)+1)]...)
	}
}

func (c *churn) removePassing() (err error) {
	for _, slot := range c.passing {
		if slot.Service != nil {
			err = errors.Join(err, dc.Cluster.DeleteService(context.Background(), slot.Service))
		}
	}
	return err
}

// finish makes every endpoint Ready, so that nothing has a reason to drain.
func (c *churn) finish() {
	for _, service := range slices.Concat(c.lasting, c.passing) {
		if service.Service != nil {
			c.Must(dc.Cluster.SetEndpoints(c.Context(), service.Service, c.endpoints((*lab.Pod).Ready)...))
		}
	}
	c.settle()
}

// snapshot returns all of Fairlead's state on a node, in an order of its own.
// The barrier's drains for ever, and is left out.
func (t test) snapshot(node *lab.Node) []string {
	t.Helper()
	text := t.shell(node.Host, "ipvsadm -Sn; "+
		"ip route show table local proto 214; ip -6 route show table local proto 214; "+
		"ls /run/fairlead/servers; nft list table inet fairlead")
	var lines []string
	set := ""
	text = regexp.MustCompile(` expires \w+`).ReplaceAllString(text, "")
	for line := range strings.Lines(strings.NewReplacer("elements = {", "", ",", "\n").Replace(text)) {
		line = strings.Trim(line, " \t\n}")
		if strings.HasSuffix(line, "{") {
			set = line
		}
		if line != "" && !strings.Contains(line, "10.244.99.1:") {
			lines = append(lines, set+line)
		}
	}
	slices.Sort(lines)
	return lines
}

func (t test) sameState(want, got []string) {
	t.Helper()
	if diff := cmp.Diff(want, got); diff != "" {
		t.Errorf("the kernel differs (-want +got):\n%s", diff)
	}
}

// equalsFreshAgent compares a node's kernel with what a new agent makes of an empty one.
func (t test) equalsFreshAgent(node *lab.Node) {
	t.Helper()
	// One round of checks ends the last pin, and the next the lookups.
	t.Must(lab.Eventually(2*labtest.Patience, func() error {
		if slices.Contains(t.snapshot(node), "set pinning {tcp") {
			return fmt.Errorf("%s still has pins", node.Name)
		}
		return nil
	}))
	var aged []string
	t.Eventually(func() error {
		aged = t.snapshot(node)
		if i := slices.IndexFunc(aged, func(line string) bool { return strings.HasSuffix(line, "-w 0") }); i >= 0 {
			return fmt.Errorf("a weight stays 0: %s", aged[i])
		}
		return nil
	})
	args := running[node].args
	t.stopAgent(node)
	_, err := node.Fairlead("cleanup")
	t.Must(err)
	t.startAgent(node, args)
	t.awaitAgents()
	t.sameState(t.snapshot(node), aged)
}
