// Package lab builds a small data centre out of network namespaces: a BIRD
// router, three nodes with pods, an outside client, an HAProxy host and a real
// Kubernetes API server. Tests, the demo and the benchmark share it.
//
// Everything may be called from several goroutines, except the methods of one Conn.
// Nothing needs to be stopped at the end: it all goes when the function given to Main returns.
package lab

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"sync"
	"sync/atomic"

	"github.com/fairlead-lb/fairlead/e2e/lab/controlplane"
	"github.com/fairlead-lb/fairlead/e2e/lab/machine"
	"github.com/fairlead-lb/fairlead/e2e/lab/tools"
)

// Lab is the running data centre.
type Lab struct {
	Cluster *Cluster
	Router  *Router
	// Nodes are node1, node2 and node3. The second bridges its pods; the others route them.
	Nodes []*Node
	// Client is outside the cluster, behind the router.
	Client *Host
	// Balancer is where HAProxy runs, behind the router.
	Balancer *Host

	mu     sync.Mutex
	second *Rack

	vips      pool
	frontends pool
	names     atomic.Int64
}

// Option changes what Main prepares.
type Option func(*machine.Config)

// WithPackages installs more Debian packages, such as conntrack or iptables.
func WithPackages(packages ...string) Option {
	return func(c *machine.Config) { c.Packages = append(c.Packages, packages...) }
}

// WithoutIPVS runs the lab on the machine's own kernel, even if that lacks IPVS, SCTP or br_netfilter.
func WithoutIPVS() Option { return func(c *machine.Config) { c.AnyKernel = true } }

// WithRelease builds the released program from git history, for ReleasedBinary.
func WithRelease() Option {
	return func(c *machine.Config) {
		fetchOthers := c.Fetch
		c.Fetch = func(cache tools.Cache) error {
			if err := fetchOthers(cache); err != nil {
				return err
			}
			return cache.FetchRelease()
		}
	}
}

// WithHelm puts helm on the PATH.
func WithHelm() Option {
	return func(c *machine.Config) {
		rest := c.Fetch
		c.Fetch = func(cache tools.Cache) error { return errors.Join(rest(cache), cache.Helm()) }
	}
}

// Main builds the lab, calls run in it and returns run's exit code, or 1 if the
// lab cannot start. Call it first thing: the program executes itself again, as
// package machine describes.
func Main(run func(*Lab) int, options ...Option) int {
	config := machine.Config{Fetch: fetch, Beside: beside}
	for _, option := range options {
		option(&config)
	}
	return machine.Main(config, func() int {
		l, err := build(context.Background())
		if err != nil {
			fmt.Fprintln(os.Stderr, "lab:", err)
			return 1
		}
		return run(l)
	})
}

// Name returns prefix with a number that no other call gets.
func (l *Lab) Name(prefix string) string {
	return fmt.Sprintf("%s-%d", prefix, l.names.Add(1))
}

// Binary returns the path of the fairlead program under test.
func Binary() string { return workPath("fairlead") }

// ReleasedBinary returns the path of the released program. It needs WithRelease.
func ReleasedBinary() string { return tools.Cache(os.Getenv(tools.CacheVariable)).ReleasedBinary() }

func workPath(elem ...string) string {
	return filepath.Join(machine.Dir(), filepath.Join(elem...))
}

func fetch(cache tools.Cache) error {
	// First, so that a compile error does not wait for the downloads.
	binary, err := cache.Fairlead()
	if err != nil {
		return err
	}
	return errors.Join(
		os.Setenv(tools.BinaryVariable, binary),
		cache.Daemon("bird2", "bird"),
		cache.Daemon("haproxy", "haproxy"),
		cache.FRR(),
		cache.FetchNFTs(),
		cache.Promtool(),
		cache.Etcd(),
		cache.Kubernetes(),
	)
}

func beside(dir string) ([]*exec.Cmd, error) {
	// A copy, so that a rebuild cannot change the agent in the middle of a run.
	program, err := os.ReadFile(os.Getenv(tools.BinaryVariable))
	if err != nil {
		return nil, err
	}
	if err := os.WriteFile(Binary(), program, 0o755); err != nil {
		return nil, err
	}
	return controlplane.Commands(dir)
}

func build(ctx context.Context) (*Lab, error) {
	l := &Lab{}
	if err := l.buildNetwork(); err != nil {
		return nil, fmt.Errorf("building the network: %w", err)
	}
	if err := l.Router.start(); err != nil {
		return nil, fmt.Errorf("starting BIRD: %w", err)
	}
	cluster, err := connectCluster(ctx)
	if err != nil {
		return nil, fmt.Errorf("waiting for the API server: %w", err)
	}
	l.Cluster = cluster
	for _, node := range l.Nodes {
		if err := l.Cluster.register(ctx, node); err != nil {
			return nil, fmt.Errorf("registering %s: %w", node.Name, err)
		}
	}
	return l, nil
}
