package tools

import (
	"bytes"
	"fmt"
	"os"
	"path/filepath"
)

const qemuProgram = "qemu-system-x86_64"

// QEMU returns the start of the command line that boots a guest. FetchQEMU provides it.
func (c Cache) QEMU() []string {
	if root := c.Path("qemu"); exists(root) {
		return unpackedQEMU(root)
	}
	return []string{qemuProgram}
}

func unpackedQEMU(root string) []string {
	return []string{
		filepath.Join(root, "usr/bin", qemuProgram),
		"-L", filepath.Join(root, "usr/share/qemu"), "-L", filepath.Join(root, "usr/share/seabios"),
	}
}

// FetchQEMU installs QEMU, and on Debian 12 unpacks a newer one into the cache.
// When Linux patches its own code, another emulated CPU can go on running the breakpoint
// that the patch began with, and Linux panics. QEMU 10 does so far less often than 7.2.
func (c Cache) FetchQEMU() error {
	// The backport needs its libraries too.
	if err := Install("qemu-system-x86"); err != nil {
		return err
	}
	release, err := os.ReadFile("/etc/debian_version")
	if err != nil || !bytes.HasPrefix(release, []byte("12.")) || exists(c.Path("qemu")) {
		return err
	}
	err = step("fetching QEMU from Debian's backports (it is unpacked, not installed)", func() error {
		return c.staged(c.fetchBackport)
	})
	if err != nil {
		// Debian retires its backports before the release itself.
		fmt.Fprintf(os.Stderr, "lab: %v\nlab: using QEMU 7.2, under which a guest panics more often\n", err)
	}
	return nil
}

func (c Cache) fetchBackport(dir string) error {
	root, err := unpackFromSuite(dir, "bookworm-backports",
		"qemu-system-x86", "qemu-system-common", "qemu-system-data", "seabios")
	if err != nil {
		return err
	}
	if err := run("", append(unpackedQEMU(root), "--version")...); err != nil {
		return err
	}
	return os.Rename(root, c.Path("qemu"))
}
