package cluster

import (
	"context"
	"errors"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"syscall"

	"golang.org/x/sys/unix"

	"github.com/fairlead-lb/fairlead/e2e/lab"
	"github.com/fairlead-lb/fairlead/e2e/lab/tools"
	"github.com/fairlead-lb/fairlead/internal/release/oci"
)

// The names of images that every node has.
const (
	// FairleadImage is what "make oci" builds, under the name that the docs and the examples have.
	FairleadImage = "registry.example.com/fairlead:v1"
	// WebImage runs ./web.
	WebImage = "docker.io/library/nginx:1.29"
)

// Image is built here, and stands in for the published image of that name.
type Image struct {
	Name string
	// Debian gives it the files of tools.ContainerRoot.
	Debian bool
	// Programs maps paths in the image to files outside.
	Programs        map[string]string
	Entrypoint, Cmd []string
	User            string
}

// Web returns an image that runs ./web.
func Web(name string) Image {
	return Image{
		Name:       name,
		Programs:   map[string]string{"/web": filepath.Join(Cache().Bin(), "web")},
		Entrypoint: []string{"/web"},
	}
}

func (c *Cluster) images() []Image {
	catatonit := filepath.Join(Cache().RootPath(tools.ContainerRoot), "usr/bin/catatonit")
	pause := Image{
		Name:       "registry.k8s.io/pause:3.10.1",
		Programs:   map[string]string{"/pause": catatonit},
		Entrypoint: []string{"/pause", "-P"},
		User:       "65535:65535",
	}
	images := slices.Concat([]Image{pause, Web(WebImage)}, c.Images)
	if c.KubeProxy != NoKubeProxy {
		images = append(images, Image{
			Name:     "registry.k8s.io/kube-proxy:v" + tools.KubernetesVersion,
			Debian:   true,
			Programs: map[string]string{"/usr/local/bin/kube-proxy": filepath.Join(Cache().Bin(), "kube-proxy")},
		})
	}
	return images
}

// importImages fills containerd's store in root. The node's own containerd does it here, since
// under emulation it would take minutes.
func (c *Cluster) importImages(ctx context.Context, root string) (err error) {
	proc := filepath.Join(root, "proc")
	if err := unix.Mount("proc", proc, "proc", 0, ""); err != nil {
		return err
	}
	defer func() { err = errors.Join(err, unix.Unmount(proc, unix.MNT_DETACH)) }()

	const config = "/etc/containerd/import.toml"
	withoutCRI := "version = 2\ndisabled_plugins = [\"io.containerd.grpc.v1.cri\"]\n"
	if err := writeFile(filepath.Join(root, config), []byte(withoutCRI), 0o644); err != nil {
		return err
	}
	containerd := inRoot(ctx, root, "containerd", "--config", config)
	if err := c.startLogged("import", containerd); err != nil {
		return err
	}
	defer func() { err = errors.Join(err, kill(containerd), os.RemoveAll(filepath.Join(root, "run/containerd"))) }()
	if err := lab.Eventually(Patience, func() error { return ctr(ctx, root, "version").Run() }); err != nil {
		return err
	}

	if err := importArchive(ctx, root, Cache().FairleadArchive()); err != nil {
		return err
	}
	repository, _, _ := strings.Cut(FairleadImage, ":")
	for _, tag := range c.FairleadTags {
		if _, err := tools.Output(ctr(ctx, root, "images", "tag", FairleadImage, repository+":"+tag)); err != nil {
			return err
		}
	}
	for _, image := range c.images() {
		if err := c.importImage(ctx, root, image); err != nil {
			return err
		}
	}
	return nil
}

func (c *Cluster) importImage(ctx context.Context, root string, image Image) (err error) {
	scratch := c.Path("image")
	defer func() { err = errors.Join(err, os.RemoveAll(scratch)) }()
	var layers []string
	if image.Debian {
		layers = append(layers, Cache().RootPath(tools.ContainerRoot))
	}
	if len(image.Programs) > 0 {
		layers = append(layers, filepath.Join(scratch, "programs"))
	}
	for inside, outside := range image.Programs {
		if err := copyFile(outside, filepath.Join(scratch, "programs", inside), 0o755); err != nil {
			return err
		}
	}
	if err := os.MkdirAll(scratch, 0o755); err != nil {
		return err
	}
	archive := filepath.Join(scratch, "image.tar")
	err = oci.WriteArchive(archive, image.Name, oci.Image{
		Architecture: "amd64",
		Layers:       layers,
		Entrypoint:   image.Entrypoint,
		Cmd:          image.Cmd,
		User:         image.User,
		Env:          []string{"PATH=/usr/local/bin:/usr/sbin:/usr/bin"},
	})
	if err != nil {
		return err
	}
	return importArchive(ctx, root, archive)
}

func importArchive(ctx context.Context, root, path string) error {
	archive, err := os.Open(path)
	if err != nil {
		return err
	}
	cmd := ctr(ctx, root, "images", "import", "-")
	cmd.Stdin = archive
	_, err = tools.Output(cmd)
	return errors.Join(err, archive.Close())
}

func ctr(ctx context.Context, root string, args ...string) *exec.Cmd {
	return inRoot(ctx, root, "ctr", append([]string{"--namespace=k8s.io"}, args...)...)
}

func inRoot(ctx context.Context, root, program string, args ...string) *exec.Cmd {
	cmd := exec.CommandContext(ctx, "/usr/bin/"+program, args...)
	cmd.Dir = "/"
	cmd.Env = []string{"PATH=/usr/sbin:/usr/bin"}
	cmd.SysProcAttr = &syscall.SysProcAttr{Chroot: root}
	return cmd
}
