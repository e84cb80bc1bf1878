package tools

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync"
)

// distributionVersion stands for whichever version apt offers.
const distributionVersion = "apt"

// refreshIndex runs once, and only when something has to be downloaded.
var refreshIndex = sync.OnceValue(func() error {
	if _, err := exec.LookPath("apt-get"); err != nil {
		return fmt.Errorf("the lab needs Debian or Ubuntu: %w", err)
	}
	return run("", AsRoot("apt-get", "update")...)
})

// Install installs those of the Debian packages that the machine lacks.
func Install(packages ...string) error {
	missing := slices.DeleteFunc(slices.Clone(packages), installed)
	if len(missing) == 0 {
		return nil
	}
	return step("installing with apt-get, as root: "+strings.Join(missing, " "), func() error {
		return aptInstall(missing)
	})
}

// Daemon puts one program of a Debian package in Bin. The package is unpacked,
// not installed, since installing it would start a service now and at each boot.
func (c Cache) Daemon(pkg, program string) error {
	target := filepath.Join(c.Bin(), program)
	// A cache can outlive the libraries that were installed with it.
	if libraries, err := outputIn("", "ldd", target); err == nil && !strings.Contains(libraries, "not found") {
		return nil
	}
	return step("fetching "+pkg+" with apt-get, and installing its libraries as root", func() error {
		if err := installDependencies(pkg); err != nil {
			return err
		}
		return c.staged(func(dir string) error {
			if err := unpack(dir, pkg); err != nil {
				return err
			}
			return os.Rename(filepath.Join(dir, "usr/sbin", program), target)
		})
	})
}

// Promtool puts promtool in Bin. It needs no library but C's.
func (c Cache) Promtool() error {
	if c.has(distributionVersion, "promtool") {
		return nil
	}
	return step("fetching promtool with apt-get", func() error {
		return c.staged(func(dir string) error {
			err := refreshIndex()
			if err == nil && unpack(dir, "promtool") != nil {
				err = unpack(dir, "prometheus") // which had it before Debian 13
			}
			if err != nil {
				return err
			}
			return c.adopt(filepath.Join(dir, "usr/bin"), distributionVersion, "promtool")
		})
	})
}

func installed(pkg string) bool {
	status, err := outputIn("", "dpkg-query", "--show", "--showformat=${db:Status-Status}", pkg)
	return err == nil && status == "installed"
}

func aptInstall(packages []string) error {
	if err := refreshIndex(); err != nil {
		return err
	}
	argv := append([]string{"apt-get", "install", "--yes", "--no-install-recommends"}, packages...)
	return run("", AsRoot(argv...)...)
}

func installDependencies(pkg string) error {
	if err := refreshIndex(); err != nil {
		return err
	}
	plan, err := outputIn("", "apt-get", "install", "--simulate", "--no-install-recommends", pkg)
	if err != nil {
		return err
	}
	needed := slices.DeleteFunc(wordsAfter("Inst", plan), func(name string) bool { return name == pkg })
	if len(needed) == 0 {
		return nil
	}
	return aptInstall(needed)
}

// unpack downloads packages and extracts their files into dir.
func unpack(dir string, packages ...string) error {
	if err := run(dir, append([]string{"apt-get", "download"}, packages...)...); err != nil {
		return err
	}
	return extract(dir, dir)
}

// extract puts the files of the packages in dir under root.
func extract(dir, root string) error {
	archives, err := filepath.Glob(filepath.Join(dir, "*.deb"))
	if err != nil {
		return err
	}
	for _, archive := range archives {
		if err := run(dir, "dpkg-deb", "--extract", archive, root); err != nil {
			return err
		}
	}
	return nil
}

// wordsAfter returns the second word of each line whose first word is key.
func wordsAfter(key, text string) []string {
	var words []string
	for line := range strings.Lines(text) {
		if fields := strings.Fields(line); len(fields) > 1 && fields[0] == key {
			words = append(words, fields[1])
		}
	}
	return words
}
