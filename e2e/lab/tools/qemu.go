package tools

import (
	"bytes"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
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

// fetchBackport keeps apt's list and index in dir, so that the machine's own sources stay as they are.
func (c Cache) fetchBackport(dir string) error {
	source, err := backportsSource()
	if err != nil {
		return err
	}
	list, index, root := filepath.Join(dir, "sources.list"), filepath.Join(dir, "index"), filepath.Join(dir, "root")
	if err := errors.Join(os.WriteFile(list, []byte(source), 0o644), os.Mkdir(index, 0o755)); err != nil {
		return err
	}
	apt := []string{
		"apt-get", "-o", "Dir::Etc::SourceList=" + list, "-o", "Dir::Etc::SourceParts=-",
		"-o", "Dir::State::Lists=" + index, "-o", "Dir::Cache=" + dir, "--target-release", "bookworm-backports",
	}
	commands := [][]string{
		{"update"},
		{"download", "qemu-system-x86", "qemu-system-common", "qemu-system-data", "seabios"},
	}
	for _, args := range commands {
		if err := run(dir, slices.Concat(apt, args)...); err != nil {
			return err
		}
	}
	if err := extract(dir, root); err != nil {
		return err
	}
	if err := run("", append(unpackedQEMU(root), "--version")...); err != nil {
		return err
	}
	return os.Rename(root, c.Path("qemu"))
}

// backportsSource returns apt's line for the backports, on the mirror that the machine already uses.
func backportsSource() (string, error) {
	if err := refreshIndex(); err != nil {
		return "", err
	}
	mirrors, err := output("", "apt-get", "indextargets", "--format", "$(REPO_URI)",
		"Origin: Debian", "Codename: bookworm")
	mirror, _, _ := strings.Cut(mirrors, "\n")
	source := "deb [signed-by=/usr/share/keyrings/debian-archive-keyring.gpg] " + mirror + " bookworm-backports main\n"
	return source, err
}
