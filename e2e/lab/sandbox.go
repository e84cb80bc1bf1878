package lab

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"

	"golang.org/x/sys/unix"
)

// Sandbox describes a container with the host's network. Its read-only root has
// the machine's programs, libraries and /etc, the program to run, /dev, a
// read-only /sys, and /proc with a read-only /proc/sys. Its /run is empty.
type Sandbox struct {
	// Env is the whole environment, except that PATH has a default.
	Env    []string
	Mounts []Mount
	// Capabilities are the only ones that the process gets, such as unix.CAP_NET_ADMIN.
	Capabilities []int
	// NoProxying kills the process with SIGSYS if it opens a socket to IPVS, nftables or conntrack.
	NoProxying bool
}

// Mount is a bind mount into a Sandbox.
type Mount struct {
	// Source is a path as the host's processes see it. A missing one under /run is made a directory.
	Source   string
	Target   string
	ReadOnly bool
}

// StartIn starts a program as a container runtime would.
func (h *Host) StartIn(sandbox Sandbox, program string, args ...string) (*Process, error) {
	cmd := exec.Command(program, args...)
	cmd.Env = append([]string{"PATH=/usr/sbin:/usr/bin:/sbin:/bin"}, sandbox.Env...)
	return h.start(cmd, func() error {
		if err := sandbox.enterRoot(cmd.Path); err != nil {
			return err
		}
		if err := keepCapabilities(sandbox.Capabilities); err != nil || !sandbox.NoProxying {
			return err
		}
		return forbidProxying()
	})
}

func (s Sandbox) enterRoot(program string) error {
	// Each sandbox mounts its own root here, in its own mount namespace.
	root := workPath("sandbox")
	if err := makeRoot(root); err != nil {
		return err
	}
	mounts := []Mount{
		{Source: "/dev", Target: "/dev"},
		{Source: "/proc", Target: "/proc"},
		{Source: "/proc/sys", Target: "/proc/sys", ReadOnly: true},
		{Source: program, Target: program, ReadOnly: true},
	}
	for _, dir := range []string{"/usr", "/etc", "/bin", "/sbin", "/lib", "/lib64"} {
		if _, err := os.Stat(dir); err == nil {
			mounts = slices.Insert(mounts, 0, Mount{Source: dir, Target: dir, ReadOnly: true})
		}
	}
	for _, m := range append(mounts, s.Mounts...) {
		if err := m.bindUnder(root); err != nil {
			return err
		}
	}
	if err := makeReadOnly(root); err != nil {
		return err
	}
	return errors.Join(unix.Chroot(root), unix.Chdir("/"))
}

func makeRoot(root string) error {
	if err := os.MkdirAll(root, 0o755); err != nil {
		return err
	}
	if err := mount("root", root, "tmpfs", 0); err != nil {
		return err
	}
	for _, dir := range []string{"run", "sys", "tmp", "var"} {
		if err := os.Mkdir(filepath.Join(root, dir), 0o755); err != nil {
			return err
		}
	}
	if err := os.Symlink("../run", filepath.Join(root, "var/run")); err != nil {
		return err
	}
	return mount("sysfs", filepath.Join(root, "sys"), "sysfs", unix.MS_RDONLY)
}

func (m Mount) bindUnder(root string) error {
	if strings.HasPrefix(m.Source, "/run/") && missing(m.Source) {
		if err := os.MkdirAll(m.Source, 0o755); err != nil {
			return err
		}
	}
	target := filepath.Join(root, m.Target)
	if missing(target) {
		if err := makeMountPoint(m.Source, target); err != nil {
			return err
		}
	}
	if err := mount(m.Source, target, "", unix.MS_BIND|unix.MS_REC); err != nil || !m.ReadOnly {
		return err
	}
	return makeReadOnly(target)
}

// makeMountPoint makes target a directory or a file, whichever source is.
func makeMountPoint(source, target string) error {
	info, err := os.Stat(source)
	if err != nil {
		return err
	}
	if info.IsDir() {
		return os.MkdirAll(target, 0o755)
	}
	if err := os.MkdirAll(filepath.Dir(target), 0o755); err != nil {
		return err
	}
	return os.WriteFile(target, nil, 0o644)
}

func missing(path string) bool {
	_, err := os.Stat(path)
	return errors.Is(err, fs.ErrNotExist)
}

func makeReadOnly(target string) error {
	return mount("", target, "", unix.MS_BIND|unix.MS_REMOUNT|unix.MS_RDONLY)
}

func mount(source, target, fsType string, flags uintptr) error {
	if err := unix.Mount(source, target, fsType, flags, ""); err != nil {
		return fmt.Errorf("mounting %s on %s: %w", source, target, err)
	}
	return nil
}

// keepCapabilities shrinks the thread's bounding set, which is what root gets at exec.
func keepCapabilities(keep []int) error {
	const bits = 64
	for capability := range bits {
		if slices.Contains(keep, capability) {
			continue
		}
		// EINVAL is a number past the kernel's last.
		err := unix.Prctl(unix.PR_CAPBSET_DROP, uintptr(capability), 0, 0, 0)
		if err != nil && !errors.Is(err, unix.EINVAL) {
			return fmt.Errorf("dropping capability %d: %w", capability, err)
		}
	}
	return unix.Prctl(unix.PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0)
}
