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

	"golang.org/x/sys/unix"

	"github.com/fairlead-lb/fairlead/e2e/lab/tools"
)

func runOutside(config Config) (int, error) {
	if config.Interactive {
		if err := unix.Prctl(unix.PR_SET_PDEATHSIG, uintptr(unix.SIGTERM), 0, 0, 0); err != nil {
			return 0, err
		}
	}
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
	return isolate(config)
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

// isolate runs this program again in new namespaces, which last while it holds the lifeline.
func isolate(config Config) (int, error) {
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
	cmd.Stdout, cmd.Stderr = os.Stdout, os.Stderr
	if config.Interactive {
		cmd.Stdin = os.Stdin
	}
	if config.Interactive && OwnsTerminal() {
		restoreTerminal := saveTerminal()
		defer restoreTerminal()
		go func() {
			awaitHangup()
			stop()
		}()
	}
	lifeline, err := holdLifeline()
	if err != nil {
		return 0, err
	}
	cmd.Env = append(slices.DeleteFunc(os.Environ(), tunesGo),
		stageVariable+"="+stageIsolated,
		lifelineVariable+"="+lifeline.Name())
	cmd.Cancel = lifeline.Close
	err = cmd.Run()
	if err := removeLifeline(lifeline); err != nil {
		return 0, err
	}
	if ctx.Err() != nil {
		return 0, errors.New("interrupted")
	}
	return exitCode(err)
}
