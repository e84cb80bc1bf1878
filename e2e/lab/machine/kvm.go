package machine

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"time"
)

const kvmTimeout = 10 * time.Second

// kvmWorks boots the kernel with no root, which makes it panic and QEMU exit.
// Inside some virtual machines /dev/kvm opens and the guest then hangs. That
// takes time to find out, so it is remembered.
func (g guest) kvmWorks() bool {
	verdict := filepath.Join(string(g.kernel), "no-kvm")
	if !exists("/dev/kvm") || exists(verdict) {
		return false
	}
	ctx, cancel := context.WithTimeout(context.Background(), kvmTimeout)
	defer cancel()
	cmd := g.command(ctx, "-nodefaults", "-no-reboot", "-display", "none",
		"-accel", "kvm", "-cpu", "host", "-m", "512M", "-kernel", g.kernel.Image(), "-append", "panic=-1")
	out, err := cmd.CombinedOutput()
	if err == nil {
		return true
	}
	fmt.Fprintf(os.Stderr, "lab: KVM does not work here; delete %s to try it again\n", verdict)
	if err := os.WriteFile(verdict, out, 0o644); err != nil {
		fmt.Fprintln(os.Stderr, "lab:", err)
	}
	return false
}

func exists(path string) bool {
	_, err := os.Stat(path)
	return err == nil
}
