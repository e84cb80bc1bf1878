// Package tools fetches the programs and the kernel that the lab runs, and
// caches them. It announces each download, and is silent when nothing is missing.
package tools

import (
	"bytes"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"time"

	"golang.org/x/sys/unix"
)

// CacheVariable names the environment variable that moves the cache.
const CacheVariable = "FAIRLEAD_LAB_CACHE"

const progressInterval = 15 * time.Second

// versionSuffix names the file beside a cached program that holds its version.
const versionSuffix = ".version"

// Cache is the directory that holds everything fetched.
type Cache string

// OpenCache returns the user's cache, and creates it if need be.
func OpenCache() (Cache, error) {
	dir := os.Getenv(CacheVariable)
	if dir == "" {
		base, err := os.UserCacheDir()
		if err != nil {
			return "", fmt.Errorf("set %s: %w", CacheVariable, err)
		}
		dir = filepath.Join(base, "fairlead-lab")
	}
	dir, err := filepath.Abs(dir)
	if err != nil {
		return "", err
	}
	return Cache(dir), os.MkdirAll(filepath.Join(dir, "bin"), 0o755)
}

// Path returns the path of an entry in the cache.
func (c Cache) Path(elem ...string) string {
	return filepath.Join(string(c), filepath.Join(elem...))
}

// Bin returns the directory of the cached programs.
func (c Cache) Bin() string { return c.Path("bin") }

// has reports whether Bin has all the programs in this version.
func (c Cache) has(version string, programs ...string) bool {
	for _, program := range programs {
		path := filepath.Join(c.Bin(), program)
		cached, err := os.ReadFile(path + versionSuffix)
		if err != nil || string(cached) != version || !exists(path) {
			return false
		}
	}
	return true
}

// adopt moves finished programs from dir to Bin, and notes their version.
func (c Cache) adopt(dir, version string, programs ...string) error {
	for _, program := range programs {
		path := filepath.Join(c.Bin(), program)
		if err := os.Rename(filepath.Join(dir, program), path); err != nil {
			return err
		}
		if err := os.WriteFile(path+versionSuffix, []byte(version), 0o644); err != nil {
			return err
		}
	}
	return nil
}

// Locked runs fetch while no other lab is fetching: go test starts several packages at once.
func (c Cache) Locked(fetch func() error) error {
	dir, err := os.Open(string(c))
	if err != nil {
		return err
	}
	err = unix.Flock(int(dir.Fd()), unix.LOCK_EX)
	if err == nil {
		err = fetch()
	}
	return errors.Join(err, dir.Close())
}

// staged gives build an empty directory for the time that it runs. Results are
// renamed out of it, so that an interrupted fetch never looks complete.
func (c Cache) staged(build func(dir string) error) error {
	dir := c.Path("staging")
	if err := os.RemoveAll(dir); err != nil {
		return err
	}
	if err := os.Mkdir(dir, 0o755); err != nil {
		return err
	}
	return errors.Join(build(dir), os.RemoveAll(dir))
}

// AsRoot returns the command line that runs argv as root.
func AsRoot(argv ...string) []string {
	if os.Geteuid() == 0 {
		return argv
	}
	// sudo resets PATH even when it preserves the rest.
	return append([]string{"sudo", "--preserve-env", "env", "PATH=" + os.Getenv("PATH")}, argv...)
}

// step announces a slow piece of work and reports on it until it ends.
func step(what string, work func() error) error {
	fmt.Fprintf(os.Stderr, "lab: %s\n", what)
	start := time.Now()
	done := make(chan error, 1)
	go func() { done <- work() }()
	tick := time.NewTicker(progressInterval)
	defer tick.Stop()
	for {
		select {
		case <-tick.C:
			fmt.Fprintf(os.Stderr, "lab:   still working after %s\n", time.Since(start).Round(time.Second))
		case err := <-done:
			if err != nil {
				return fmt.Errorf("%s: %w", what, err)
			}
			fmt.Fprintf(os.Stderr, "lab:   done in %s\n", time.Since(start).Round(time.Second))
			return nil
		}
	}
}

// Output runs cmd and returns its standard output. An error has all that it printed.
func Output(cmd *exec.Cmd) (string, error) {
	var stderr bytes.Buffer
	cmd.Stderr = &stderr
	stdout, err := cmd.Output()
	if err != nil {
		err = fmt.Errorf("%s: %w\n%s%s", cmd, err, stdout, bytes.TrimSpace(stderr.Bytes()))
	}
	return string(stdout), err
}

// outputIn runs argv in dir and returns its standard output.
func outputIn(dir string, argv ...string) (string, error) {
	cmd := exec.Command(argv[0], argv[1:]...)
	cmd.Dir = dir
	// Output is parsed, and no question may go unseen.
	cmd.Env = append(cmd.Environ(), "LC_ALL=C", "DEBIAN_FRONTEND=noninteractive", "GOWORK=off")
	return Output(cmd)
}

func run(dir string, argv ...string) error {
	_, err := outputIn(dir, argv...)
	return err
}

func exists(path string) bool {
	_, err := os.Stat(path)
	return err == nil
}
