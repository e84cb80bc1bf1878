package machine

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"os/signal"
	"slices"
	"strings"
	"syscall"

	"github.com/fairlead-lb/fairlead/e2e/lab/tools"
)

func runOutside(config Config) (int, error) {
	cache, err := tools.OpenCache()
	if err != nil {
		return 0, err
	}
	// A user's PATH often lacks the sbin directories, and root has another cache.
	path := cache.Bin() + ":" + os.Getenv("PATH") + ":/usr/sbin:/sbin"
	if err := errors.Join(os.Setenv("PATH", path), os.Setenv(tools.CacheVariable, string(cache))); err != nil {
		return 0, err
	}
	if err := cache.Locked(func() error { return fetch(cache, config) }); err != nil {
		return 0, err
	}
	if err := os.MkdirAll(Dir(), 0o755); err != nil {
		return 0, err
	}
	return isolate()
}

func fetch(cache tools.Cache, config Config) error {
	if err := tools.Install(append([]string{"kmod", "iproute2", "nftables"}, config.Packages...)...); err != nil {
		return err
	}
	if useGuest() || !config.AnyKernel && !kernelWillDo() {
		if err := errors.Join(os.Setenv(guestVariable, "1"), cache.FetchKernel()); err != nil {
			return err
		}
		if err := cache.FetchQEMU(); err != nil {
			return err
		}
	}
	if config.Fetch == nil {
		return nil
	}
	return config.Fetch(cache)
}

func useGuest() bool { return os.Getenv(guestVariable) == "1" }

// tunesGo picks the variables that are often set for the compiler's sake, and would change what the lab measures.
func tunesGo(variable string) bool {
	name, _, _ := strings.Cut(variable, "=")
	return name == "GOGC" || name == "GOMEMLIMIT" || name == "GOMAXPROCS"
}

// isolate runs this program again in new namespaces. Its standard input is a
// lifeline: that closes however this process ends, and unlike a signal it
// crosses sudo.
func isolate() (int, error) {
	self, err := os.Executable()
	if err != nil {
		return 0, err
	}
	// Without its log of opened files, go test never reuses a result. It must
	// not, since it cannot know that the agent's source is an input.
	args := slices.DeleteFunc(slices.Clone(os.Args[1:]), func(arg string) bool {
		return strings.HasPrefix(arg, "-test.testlogfile=")
	})
	unshare := []string{"unshare", "--net", "--pid", "--mount-proc", "--fork", "--kill-child", self}
	argv := tools.AsRoot(append(unshare, args...)...)
	if os.Geteuid() != 0 {
		fmt.Fprintln(os.Stderr, "lab: making namespaces, with sudo")
	}

	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()
	cmd := exec.CommandContext(ctx, argv[0], argv[1:]...)
	cmd.Env = append(slices.DeleteFunc(os.Environ(), tunesGo), stageVariable+"="+stageIsolated)
	cmd.Stdout, cmd.Stderr = os.Stdout, os.Stderr
	lifeline, err := cmd.StdinPipe()
	if err != nil {
		return 0, err
	}
	cmd.Cancel = lifeline.Close
	err = cmd.Run()
	if ctx.Err() != nil {
		return 0, errors.New("interrupted")
	}
	return exitCode(err)
}
