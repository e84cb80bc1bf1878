// Package cluster starts a whole Kubernetes cluster with no container engine and no route out.
//
// Each node is an emulated machine with systemd, a kubelet, containerd and a CNI. The control plane, cluster DNS
// and a BIRD router run beside the nodes at native speed, in the caller's network namespace, so the caller is also
// the client outside the cluster. The addresses are those of package lab.
package cluster

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"time"

	"golang.org/x/sys/unix"
	corev1 "k8s.io/client-go/kubernetes/typed/core/v1"

	"github.com/fairlead-lb/fairlead/e2e/lab/machine"
	"github.com/fairlead-lb/fairlead/e2e/lab/tools"
)

// Patience bounds each wait for the nodes, which share few CPUs under emulation.
const Patience = 5 * time.Minute

// ProxyMode is a mode of kube-proxy.
type ProxyMode string

// The modes of kube-proxy that a cluster can start with.
const (
	NoKubeProxy ProxyMode = ""
	IPVS        ProxyMode = "ipvs"
	NFTables    ProxyMode = "nftables"
)

// Config describes a cluster.
type Config struct {
	// Name is that of the directory of its logs.
	Name string
	// InMemory keeps its files in machine.Dir, so none outlasts Main. Only a failed start leaves its logs.
	InMemory bool
	// Nodes is their number, from 1 to 9.
	Nodes     int
	DualStack bool
	// KubeProxy has kubeadm install its DaemonSet. Without it the cluster has no service proxy.
	KubeProxy ProxyMode
	// Images are on every node, besides those of Fairlead, pause and WebImage. No node can pull one.
	Images []Image
	// FairleadTags are more tags of FairleadImage, to upgrade to.
	FairleadTags []string
}

// Cluster is a running cluster. Only one runs at a time.
type Cluster struct {
	Config
	Nodes []*Node
	Core  corev1.CoreV1Interface

	daemons []*exec.Cmd
}

// Main prepares what every cluster needs, and what fetchMore does. It then calls run in namespaces where Start
// works, and returns its exit code. Call it first thing, as package machine says.
func Main(fetchMore func(tools.Cache) error, run func() int) int {
	return machine.Main(machineConfig(fetchMore), run)
}

// InteractiveMain is Main for a function that reads standard input.
func InteractiveMain(fetchMore func(tools.Cache) error, run func() int) int {
	config := machineConfig(fetchMore)
	config.Interactive = true
	return machine.Main(config, run)
}

func machineConfig(fetchMore func(tools.Cache) error) machine.Config {
	return machine.Config{
		AnyKernel: true,
		Packages:  []string{"e2fsprogs", "curl"},
		Fetch: func(cache tools.Cache) error {
			if err := lockUntilExit(cache.Path("clusters.lock")); err != nil {
				return err
			}
			if err := fetch(cache); err != nil {
				return err
			}
			return errors.Join(fetchMore(cache), unsetVariables())
		},
	}
}

// lockUntilExit keeps a second run from replacing the image and the files of this one.
func lockUntilExit(path string) error {
	fd, err := unix.Open(path, unix.O_CREAT|unix.O_RDONLY|unix.O_CLOEXEC, 0o644)
	if err == nil {
		err = unix.Flock(fd, unix.LOCK_EX|unix.LOCK_NB)
	}
	if err != nil {
		return fmt.Errorf("locking %s: %w; one cluster runs at a time, or set %s", path, err, tools.CacheVariable)
	}
	return nil
}

// unsetVariables drops the HTTP proxy, which the cluster cannot reach, and the other lab's wish for a guest.
func unsetVariables() error {
	var err error
	for _, name := range []string{
		"HTTP_PROXY", "HTTPS_PROXY", "ALL_PROXY", "http_proxy", "https_proxy", "all_proxy", "FAIRLEAD_LAB_GUEST",
	} {
		err = errors.Join(err, os.Unsetenv(name))
	}
	return err
}

func fetch(cache tools.Cache) error {
	// First, so that a compile error does not wait for the downloads.
	if err := cache.FairleadImage(FairleadImage); err != nil {
		return err
	}
	return errors.Join(
		cache.BuildOwn("web", "./e2e/lab/cluster/web"),
		cache.FetchRoot(tools.NodeRoot),
		cache.FetchRoot(tools.ContainerRoot),
		cache.FetchQEMU(),
		cache.Daemon("bird2", "bird"),
		cache.Etcd(),
		cache.WholeKubernetes(),
		cache.CoreDNS(),
		cache.Helm(),
	)
}

// Start returns a cluster whose nodes are Ready.
func Start(ctx context.Context, config Config) (*Cluster, error) {
	c := &Cluster{Config: config}
	for i := range config.Nodes {
		c.Nodes = append(c.Nodes, newNode(c, i+1))
	}
	if err := c.resetDirectory(); err != nil {
		return nil, err
	}
	for _, stage := range []struct {
		name string
		run  func(context.Context) error
	}{
		{"starting the router", c.startRouter},
		{"starting the control plane", c.startControlPlane},
		{"making the nodes' disk", c.makeDisk},
		{"booting the nodes", c.bootNodes},
	} {
		fmt.Fprintf(os.Stderr, "cluster: %s... ", stage.name)
		began := time.Now()
		err := stage.run(ctx)
		fmt.Fprintln(os.Stderr, time.Since(began).Round(time.Second))
		if err != nil {
			err = fmt.Errorf("%s: %w\nThe logs are in %s", stage.name, err, c.pathOnDisk())
			return nil, errors.Join(err, c.Stop(), c.saveLogs())
		}
	}
	return c, nil
}

// Check returns an error if one of the cluster's programs has ended, or a node is not Ready.
func (c *Cluster) Check(ctx context.Context) error {
	var failures []error
	for _, daemon := range c.daemons {
		if hasEnded(daemon) {
			failures = append(failures, fmt.Errorf("%s has ended; the logs are in %s", daemon.Path, c.pathOnDisk()))
		}
	}
	for _, node := range c.Nodes {
		failures = append(failures, node.checkReady(ctx))
	}
	return errors.Join(failures...)
}

// Stop ends the cluster. Its logs stay in Path until the next one of its name starts.
func (c *Cluster) Stop() error {
	var failures []error
	for _, daemon := range slices.Backward(c.daemons) {
		failures = append(failures, kill(daemon))
	}
	c.daemons = nil
	failures = append(failures, c.removeNetwork())
	for _, name := range []string{diskName, "etcd", temporaryName} {
		failures = append(failures, os.RemoveAll(c.Path(name)))
	}
	return errors.Join(failures...)
}

// Path returns a path in the directory of the cluster's files and logs.
func (c *Cluster) Path(elem ...string) string {
	if c.InMemory {
		return filepath.Join(machine.Dir(), c.Name, filepath.Join(elem...))
	}
	return filepath.Join(c.pathOnDisk(), filepath.Join(elem...))
}

func (c *Cluster) pathOnDisk() string { return Cache().Path("clusters", c.Name) }

// saveLogs copies the logs of a cluster in memory to the disk.
func (c *Cluster) saveLogs() error {
	if !c.InMemory {
		return nil
	}
	logs, err := fs.Glob(os.DirFS(c.Path()), "*.log")
	for _, name := range logs {
		err = errors.Join(err, copyFile(c.Path(name), filepath.Join(c.pathOnDisk(), name), 0o644))
	}
	return err
}

// Cache returns the lab's cache. It is valid inside Main.
func Cache() tools.Cache { return tools.Cache(os.Getenv(tools.CacheVariable)) }

func (c *Cluster) resetDirectory() error {
	if err := errors.Join(os.RemoveAll(c.Path()), os.RemoveAll(c.pathOnDisk())); err != nil {
		return err
	}
	return os.MkdirAll(c.Path(temporaryName), 0o755)
}
