package cluster

import (
	"fmt"
	"net/netip"
	"slices"
	"strings"

	"github.com/fairlead-lb/fairlead/e2e/lab/cluster"
)

// rollingApp has two replicas on two nodes, which go on serving for minutes after SIGTERM.
const rollingApp = `
apiVersion: apps/v1
kind: Deployment
metadata: {name: %[1]s}
spec:
  replicas: 2
  selector: {matchLabels: {app: %[1]s}}
  template:
    metadata: {labels: {app: %[1]s, version: %[1]s-%[3]s}}
    spec:
      terminationGracePeriodSeconds: 600
      affinity:
        nodeAffinity:
          requiredDuringSchedulingIgnoredDuringExecution:
            nodeSelectorTerms:
              - matchExpressions: [{key: kubernetes.io/hostname, operator: In, values: [%[3]s, %[4]s]}]
        podAntiAffinity:
          requiredDuringSchedulingIgnoredDuringExecution:
            - {topologyKey: kubernetes.io/hostname, labelSelector: {matchLabels: {version: %[1]s-%[3]s}}}
      containers:
        - name: web
          image: %[2]s
          args: [-linger=10m]
          readinessProbe: {httpGet: {port: 80}, periodSeconds: 3, timeoutSeconds: 20}
---
apiVersion: v1
kind: Service
metadata: {name: %[1]s}
spec: {type: LoadBalancer, externalTrafficPolicy: Local, selector: {app: %[1]s}, ports: [{port: 80}]}
`

// rollAcrossNodes moves a new application from the first two nodes to the last two, under held connections.
func (o operator) rollAcrossNodes(name string) (broken int) {
	o.Helper()
	o.placeOn(name, o.cluster.Nodes[0].Name, o.cluster.Nodes[1].Name)
	conns := o.hold(netip.AddrPortFrom(o.vip(name), 80))
	o.placeOn(name, o.cluster.Nodes[1].Name, o.cluster.Nodes[2].Name)
	return conns.stop()
}

// placeOn rolls the application to two nodes, and waits until the router sends it to those alone.
func (o operator) placeOn(name, first, second string) {
	o.Helper()
	o.must(o.cluster.Apply(o.Context(), fmt.Sprintf(rollingApp, name, cluster.WebImage, first, second)))
	o.shell("kubectl rollout status --timeout=5m deployment/" + name)
	vip := o.vip(name)
	o.eventually(func() error {
		hops, err := o.cluster.NextHops(vip)
		if err == nil && !slices.Equal(hops, []string{first, second}) {
			return fmt.Errorf("the router sends %s to %v", vip, hops)
		}
		return err
	})
}

// awaitKey waits for the kubelets, which take up to a minute to show a Pod the key that the first agent has made.
func (o operator) awaitKey() {
	o.Helper()
	for _, pod := range o.pods(namespace, agents) {
		o.eventually(func() error {
			log, err := o.cluster.Shell(o.Context(), o.dir, "kubectl -n fairlead-system logs -c agent "+pod.Name)
			if err == nil && !strings.Contains(log, "Took up the agents' key") {
				return fmt.Errorf("%s has no key", pod.Name)
			}
			return err
		})
	}
}
