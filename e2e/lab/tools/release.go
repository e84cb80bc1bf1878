package tools

import (
	"fmt"
	"os"
	"path/filepath"
)

// ReleasedCommit is the release that every later build must stay compatible with.
const ReleasedCommit = "bd6843ee197aa1a538689c5f4ab8f1866ff48018"

// ReleasedSource returns the directory in which FetchRelease puts the release's files.
func (c Cache) ReleasedSource() string { return c.Path("releases", ReleasedCommit, "source") }

// ReleasedBinary returns the path at which FetchRelease puts the release's program.
func (c Cache) ReleasedBinary() string { return c.Path("releases", ReleasedCommit, "fairlead") }

// FetchRelease builds the release from the git history of the checkout around the working directory.
func (c Cache) FetchRelease() error {
	if exists(c.ReleasedBinary()) {
		return nil
	}
	root, err := Checkout()
	if err != nil {
		return err
	}
	if err := run(root, "git", "cat-file", "-e", ReleasedCommit+"^{commit}"); err != nil {
		return fmt.Errorf("the release is built from commit %s, which git cannot find in %s; "+
			"use a full clone, or run \"git fetch --unshallow\" in a shallow one: %w", ReleasedCommit, root, err)
	}
	return step(fmt.Sprintf("building the release, %.7s", ReleasedCommit), func() error {
		return c.staged(func(dir string) error { return c.buildRelease(root, dir) })
	})
}

func (c Cache) buildRelease(root, staging string) error {
	archive := filepath.Join(staging, "source.tar")
	release := filepath.Join(staging, "release")
	source := filepath.Join(release, "source")
	if err := os.MkdirAll(source, 0o755); err != nil {
		return err
	}
	if err := run(root, "git", "archive", "--output", archive, ReleasedCommit); err != nil {
		return err
	}
	if err := run(source, "tar", "--extract", "--file", archive); err != nil {
		return err
	}
	// The cache may lie inside some other repository, whose commit must not be stamped on the program.
	err := run(source, "env", "CGO_ENABLED=0", "go", "build", "-buildvcs=false",
		"-ldflags", "-X main.version="+ReleasedCommit, "-o", filepath.Join(release, "fairlead"), "./cmd/fairlead")
	if err != nil {
		return err
	}

	target := filepath.Dir(c.ReleasedBinary())
	if err := os.RemoveAll(target); err != nil {
		return err
	}
	if err := os.MkdirAll(filepath.Dir(target), 0o755); err != nil {
		return err
	}
	return os.Rename(release, target)
}
