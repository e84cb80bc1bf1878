package cluster

import (
	"context"
	"embed"
	"errors"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/fairlead-lb/fairlead/e2e/lab/tools"
)

const (
	diskName = "disk.img"
	diskSize = "8G"
)

// needlessUnits would only lengthen an emulated boot. AppArmor stays on: its unit compiles the profiles of desktop
// programs, and containerd loads its own.
var needlessUnits = []string{
	"apparmor.service", "getty.target", "serial-getty@ttyS0.service", "ldconfig.service", "modprobe@.service",
	"systemd-firstboot.service", "systemd-sysusers.service", "systemd-journal-catalog-update.service",
	"timers.target",
}

//go:embed node
var nodeFiles embed.FS

// makeDisk makes the one disk that all nodes boot from. Each picks its own settings by its host name.
func (c *Cluster) makeDisk(ctx context.Context) (err error) {
	root := c.Path("root")
	defer func() { err = errors.Join(err, os.RemoveAll(root)) }()
	if err := c.run(ctx, "cp", "--archive", Cache().RootPath(tools.NodeRoot), root); err != nil {
		return err
	}
	if err := c.configureRoot(ctx, root); err != nil {
		return err
	}
	for _, node := range c.Nodes {
		if err := node.writeSettings(ctx, root); err != nil {
			return err
		}
	}
	if err := c.importImages(ctx, root); err != nil {
		return err
	}
	return c.run(ctx, "mke2fs", "-q", "-t", "ext4", "-d", root, c.Path(diskName), diskSize)
}

func (c *Cluster) configureRoot(ctx context.Context, root string) error {
	// The first two are copies of this machine's, and the rest are replaced.
	for _, name := range []string{"resolv.conf", "hostname", "hosts", "nftables.conf", "containerd/config.toml"} {
		if err := os.RemoveAll(filepath.Join(root, "etc", name)); err != nil {
			return err
		}
	}
	files, err := fs.Sub(nodeFiles, "node")
	if err != nil {
		return err
	}
	return errors.Join(
		os.CopyFS(root, files),
		writeFile(filepath.Join(root, "etc/resolv.conf"), nil, 0o644),
		copyFile(filepath.Join(Cache().Bin(), "kubelet"), filepath.Join(root, "usr/local/bin/kubelet"), 0o755),
		copyFile(c.Path("pki/ca.crt"), filepath.Join(root, "etc/kubernetes/ca.crt"), 0o644),
		c.run(ctx, "chroot", root, "systemctl", "enable", "interfaces", "nftables", "kubelet", "shell.socket"),
		c.run(ctx, "chroot", append([]string{root, "systemctl", "mask"}, needlessUnits...)...),
	)
}

func (n *Node) writeSettings(ctx context.Context, root string) error {
	c := n.cluster
	kubeconfig, err := tools.Output(c.Command(ctx, "kubeadm", "kubeconfig", "user", "--config", c.Path("kubeadm.yaml"),
		"--client-name", "system:node:"+n.Name, "--org", "system:nodes"))
	if err != nil {
		return err
	}
	addresses := n.Addrs.V4.String()
	if c.DualStack {
		addresses += "," + n.Addrs.V6.String()
	}
	data := c.settings()
	data.Node = n
	return errors.Join(
		writeFile(filepath.Join(root, "etc/kubernetes", n.Name+".conf"), []byte(kubeconfig), 0o600),
		writeFile(filepath.Join(root, "etc/kubernetes", n.Name+".env"), []byte("NODE_IP="+addresses+"\n"), 0o644),
		renderTo(filepath.Join(root, "etc/kubernetes", n.Name+".batch"), "node.batch", data),
	)
}
