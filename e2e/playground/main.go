// Playground starts a cluster with Fairlead and a router, and gives a shell to try them in. All of it is in the
// memory and the namespaces of package machine, so however the shell ends, nothing is left.
package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"time"

	"github.com/fairlead-lb/fairlead/e2e/lab/cluster"
	"github.com/fairlead-lb/fairlead/e2e/lab/machine"
	"github.com/fairlead-lb/fairlead/e2e/lab/tools"
)

// install has no pool and no peer, since the quick start makes those.
const install = `helm install fairlead manifests/chart --namespace fairlead-system --create-namespace \
  --set image.repository=registry.example.com/fairlead --set image.tag=v1 \
  --set apiServer=https://192.0.2.1:6443 --set 'podCIDRs={10.244.0.0/16}'`

// awaitServing ends some 15 seconds before the agents are Ready. There is an allocator on each node, and it reaches
// the API server only once that node's agent serves.
const awaitServing = "kubectl --namespace fairlead-system rollout status deployment/fairlead-allocator --timeout=5m"

func main() {
	os.Exit(cluster.InteractiveMain(fetch, func() int {
		code, err := play(context.Background())
		if err != nil {
			fmt.Fprintln(os.Stderr, "playground:", err)
			return 1
		}
		return code
	}))
}

func fetch(cache tools.Cache) error {
	fairlead, err := cache.Fairlead()
	if err != nil {
		return err
	}
	return errors.Join(
		os.Setenv(tools.BinaryVariable, fairlead),
		cache.BuildOwn("kubectl-fairlead", "./cmd/kubectl-fairlead", os.Getenv("FAIRLEAD_STAMP")), // set by make
		cache.Daemon("bird2", "birdc"),
	)
}

// play returns the shell's exit code.
func play(ctx context.Context) (int, error) {
	c, err := cluster.Start(ctx, cluster.Config{
		Name:         "playground",
		InMemory:     true,
		Nodes:        2,
		FairleadTags: []string{"v2"},
	})
	if err != nil {
		return 0, err
	}
	home, err := makeHome(ctx, c)
	if err != nil {
		return 0, err
	}
	fmt.Fprintf(os.Stderr, "playground: installing Fairlead with:\n%s\n", install)
	began := time.Now()
	if _, err := c.Shell(ctx, home, install+"\n"+awaitServing); err != nil {
		pods, listErr := c.Shell(ctx, home, "kubectl get pods --all-namespaces --output wide")
		return 0, errors.Join(fmt.Errorf("%w\n%s", err, pods), listErr)
	}
	fmt.Fprintf(os.Stderr, "playground: that took %s\n\n%s\n", time.Since(began).Round(time.Second), greeting)
	defer fmt.Fprintln(os.Stderr, "playground: removing the cluster")
	return runShell(ctx, c, home, machine.OwnsTerminal())
}
