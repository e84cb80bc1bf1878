package tools

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
)

const (
	debianKeyring = "/usr/share/keyrings/debian-archive-keyring.gpg"
	// defaultMirror is for a machine that runs another distribution.
	defaultMirror = "http://deb.debian.org/debian"
)

// unpackFromSuite extracts packages of any suite of Debian under dir, and returns the root of their files.
// It keeps apt's list and index in dir too, so that the machine's own sources stay as they are.
func unpackFromSuite(dir, suite string, packages ...string) (string, error) {
	source, err := suiteSource(suite)
	if err != nil {
		return "", err
	}
	list, index, root := filepath.Join(dir, "sources.list"), filepath.Join(dir, "index"), filepath.Join(dir, "root")
	if err := errors.Join(os.WriteFile(list, []byte(source), 0o644), os.Mkdir(index, 0o755)); err != nil {
		return "", err
	}
	// With no record of what is installed, apt does not prefer the machine's own newer version.
	apt := []string{
		"apt-get", "-o", "Dir::Etc::SourceList=" + list, "-o", "Dir::Etc::SourceParts=-",
		"-o", "Dir::State::Lists=" + index, "-o", "Dir::State::status=" + os.DevNull, "-o", "Dir::Cache=" + dir,
	}
	for _, args := range [][]string{{"update"}, append([]string{"download"}, packages...)} {
		if err := run(dir, slices.Concat(apt, args)...); err != nil {
			return "", err
		}
	}
	return root, extract(dir, root)
}

// suiteSource returns apt's line for a suite, on the mirror that the machine already uses.
func suiteSource(suite string) (string, error) {
	if err := errors.Join(refreshIndex(), Install("debian-archive-keyring")); err != nil {
		return "", err
	}
	mirrors, err := output("", "apt-get", "indextargets", "--format", "$(REPO_URI)", "Origin: Debian", "Label: Debian")
	mirror, _, _ := strings.Cut(mirrors, "\n")
	return fmt.Sprintf("deb [signed-by=%s] %s %s main\n", debianKeyring, cmp.Or(mirror, defaultMirror), suite), err
}
