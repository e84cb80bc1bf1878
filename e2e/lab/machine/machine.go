// Package machine runs a function as root on a kernel that has IPVS, cut off
// from every real network.
//
// The program executes itself three times. Outside, it fetches what is missing.
// Then it is the first process of new network, PID and mount namespaces, whose
// end takes everything else with it. That process starts the third, which calls
// the function: directly if this kernel will do, and otherwise in a QEMU guest.
package machine

import (
	"errors"
	"fmt"
	"os"
	"os/exec"

	"github.com/fairlead-lb/fairlead/e2e/lab/tools"
)

// Address is where the function reaches the programs that run beside it.
const Address = "192.0.2.1"

const (
	stageVariable = "FAIRLEAD_LAB_STAGE"
	guestVariable = "FAIRLEAD_LAB_GUEST"

	stageIsolated = "isolated"
	stageInside   = "inside"
)

// inGuest tells whether this process runs in a guest.
var inGuest bool

// Config says what a machine needs besides nft, ip and modprobe. The zero value is valid.
type Config struct {
	// Packages are more Debian packages to install.
	Packages []string
	// AnyKernel runs on the machine's own kernel, whatever it lacks, and loads no module.
	AnyKernel bool
	// Interactive passes standard input to the function, unless that runs in a guest. The machine then also ends
	// with this program's parent, such as make, so that no shell is left to read the terminal.
	Interactive bool
	// Fetch runs first, as the user and with the network. Environment variables
	// that it sets reach the later stages.
	Fetch func(tools.Cache) error
	// Beside returns servers to run at native speed, listening on Address. The
	// function sees the files that Beside itself writes to dir.
	Beside func(dir string) ([]*exec.Cmd, error)
}

// Main runs the function in a machine and returns its exit code, or 1 if the
// machine fails. Call it first thing, since all that precedes it runs three times:
//
//	func TestMain(m *testing.M) { os.Exit(machine.Main(machine.Config{}, m.Run)) }
func Main(config Config, run func() int) int {
	code, err := runStage(config, run)
	if err != nil {
		fmt.Fprintln(os.Stderr, "lab:", err)
		return 1
	}
	return code
}

// Dir returns a directory in memory that vanishes with the machine. It is valid inside Main.
func Dir() string {
	return tools.Cache(os.Getenv(tools.CacheVariable)).Path("work")
}

func runStage(config Config, run func() int) (int, error) {
	switch os.Getenv(stageVariable) {
	case stageIsolated:
		return runIsolated(config)
	case stageInside:
		inGuest = useGuest()
		err := os.Unsetenv(stageVariable)
		if err == nil && !config.AnyKernel {
			err = loadModules()
		}
		if err != nil {
			return 0, err
		}
		return run(), nil
	default:
		return runOutside(config)
	}
}

// exitCode separates a program's own verdict from a failure to run it.
func exitCode(err error) (int, error) {
	if exit, ok := errors.AsType[*exec.ExitError](err); ok && exit.Exited() {
		return exit.ExitCode(), nil
	}
	return 0, err
}

// InGuest reports whether the function runs in a guest, and not on the machine's own kernel. It is valid inside Main.
func InGuest() bool { return inGuest }
