package machine

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"

	"golang.org/x/sys/unix"
)

type outcome struct {
	code int
	err  error
}

// runIsolated returns at the first of: the function's end, a server's death and
// the lifeline's closing. It stops nothing itself, since the kernel kills a whole
// PID namespace when its first process exits.
func runIsolated(config Config) (int, error) {
	if os.Getpid() != 1 {
		return 0, fmt.Errorf("%s is the lab's own variable: unset it", stageVariable)
	}
	if err := prepareNamespaces(); err != nil {
		return 0, err
	}
	var servers []*exec.Cmd
	if config.Beside != nil {
		var err error
		servers, err = config.Beside(Dir())
		if err != nil {
			return 0, err
		}
	}
	ended := make(chan outcome, len(servers)+2)
	for _, server := range servers {
		go func() { ended <- outcome{err: serve(server)} }()
	}
	go func() { ended <- outcome{code: 1, err: awaitLifeline()} }()
	go func() {
		code, err := runInside()
		ended <- outcome{code, err}
	}()
	first := <-ended
	return first.code, first.err
}

func prepareNamespaces() error {
	if err := unix.Mount("lab", Dir(), "tmpfs", 0, "mode=0755"); err != nil {
		return fmt.Errorf("mounting %s: %w", Dir(), err)
	}
	commands := []string{"link set lo up", "address add " + Address + "/32 dev lo"}
	if useGuest() {
		commands = append(commands,
			"tuntap add "+tapName+" mode tap",
			"link set "+tapName+" up",
			"route add default via "+guestAddress+" dev "+tapName+" onlink")
	}
	cmd := exec.Command("ip", "-batch", "-")
	cmd.Stdin = strings.NewReader(strings.Join(commands, "\n") + "\n")
	if out, err := cmd.CombinedOutput(); err != nil {
		return fmt.Errorf("setting up the network namespace: %w: %s", err, out)
	}
	return nil
}

// serve runs a server that should never end, and says why it did.
func serve(server *exec.Cmd) error {
	name := filepath.Base(server.Path)
	log, err := os.Create(filepath.Join(Dir(), name+".log"))
	if err != nil {
		return err
	}
	server.Stdout, server.Stderr = log, log
	// Out of the terminal's reach, or Ctrl-C would be reported as a crash.
	server.SysProcAttr = &syscall.SysProcAttr{Setsid: true}
	err = server.Run()
	return errors.Join(fmt.Errorf("%s ended:\n%s", name, tail(log.Name())), err, log.Close())
}

func runInside() (int, error) {
	self, err := os.Executable()
	if err != nil {
		return 0, err
	}
	cmd := exec.Command(self, os.Args[1:]...)
	cmd.Env = append(os.Environ(), stageVariable+"="+stageInside)
	if useGuest() {
		return runInGuest(cmd)
	}
	cmd.Stdin, cmd.Stdout, cmd.Stderr = os.Stdin, os.Stdout, os.Stderr
	return exitCode(cmd.Run())
}

// tail returns the end of a log, for an error message.
func tail(path string) string {
	const size = 4096
	log, err := os.ReadFile(path)
	if err != nil {
		return err.Error()
	}
	return string(log[max(0, len(log)-size):])
}
