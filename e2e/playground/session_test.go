package main

import (
	"bytes"
	"crypto/rand"
	"fmt"
	"io"
	"os"
	"os/exec"
	"regexp"
	"sync"
	"syscall"
	"testing"
	"time"

	"golang.org/x/sys/unix"

	"github.com/fairlead-lb/fairlead/e2e/lab"
	"github.com/fairlead-lb/fairlead/e2e/lab/cluster"
)

const (
	checkout = "../.."
	// startPatience covers a first run, which fetches and builds everything.
	startPatience = 40 * time.Minute
	// runVariable is in the environment of every process of one playground.
	runVariable = "FAIRLEAD_PLAYGROUND_TEST"
)

// session is a run of "make playground", seen from outside as a user sees it.
type session struct {
	*testing.T
	make   *exec.Cmd
	input  io.WriteCloser
	output *screen
	// id is the value of runVariable, and temporary that of TMPDIR.
	id, temporary string
}

// screen collects the playground's output.
type screen struct {
	mu     sync.Mutex
	unread bytes.Buffer
	closed bool
}

func (s *screen) collect(from *os.File) {
	// The error is how a terminal ends.
	_, _ = io.Copy(s, from)
	s.mu.Lock()
	defer s.mu.Unlock()
	s.closed = true
}

func (s *screen) Write(p []byte) (int, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.unread.Write(p)
}

// take returns the unread output up to the end of the pattern's first match. Without a match it returns all of it,
// which stays unread.
func (s *screen) take(pattern *regexp.Regexp) (text string, matched, closed bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	match := pattern.FindIndex(s.unread.Bytes())
	if match == nil {
		return s.unread.String(), false, s.closed
	}
	return string(s.unread.Next(match[1])), true, s.closed
}

// startOnPipes starts the playground as "make playground < FIFO" does.
func startOnPipes(t *testing.T) session {
	s := session{T: t}
	stdin, input, err := os.Pipe()
	s.must(err)
	output, stdout, err := os.Pipe()
	s.must(err)
	s.start(input, output, stdin, stdout, &syscall.SysProcAttr{})
	s.must(stdin.Close())
	s.must(stdout.Close())
	return s
}

// startOnTerminal starts the playground on a terminal of its own. Closing the input closes that terminal.
func startOnTerminal(t *testing.T) session {
	s := session{T: t}
	// Not blocking, or Close would wait for the screen's Read.
	fd, err := unix.Open("/dev/ptmx", unix.O_RDWR|unix.O_NOCTTY|unix.O_NONBLOCK|unix.O_CLOEXEC, 0)
	s.must(err)
	s.must(unix.IoctlSetPointerInt(fd, unix.TIOCSPTLCK, 0))
	number, err := unix.IoctlGetUint32(fd, unix.TIOCGPTN)
	s.must(err)
	terminal, err := os.OpenFile(fmt.Sprint("/dev/pts/", number), os.O_RDWR|unix.O_NOCTTY, 0)
	s.must(err)
	keyboard := os.NewFile(uintptr(fd), "ptmx")
	s.start(keyboard, keyboard, terminal, terminal, &syscall.SysProcAttr{Setsid: true, Setctty: true})
	s.must(terminal.Close())
	return s
}

func (s *session) start(input, output, stdin, stdout *os.File, attributes *syscall.SysProcAttr) {
	s.input = input
	s.output = new(screen)
	s.id = rand.Text()
	s.temporary = s.TempDir()
	s.make = exec.CommandContext(s.Context(), "make", "playground")
	s.make.Dir = checkout
	s.make.Env = append(s.make.Environ(), runVariable+"="+s.id, "TMPDIR="+s.temporary)
	s.make.Stdin = stdin
	s.make.Stdout = stdout
	s.make.Stderr = stdout
	s.make.SysProcAttr = attributes
	s.must(s.make.Start())
	go s.output.collect(output)
	// The context has killed make by then. The next test needs the cluster's lock.
	s.Cleanup(s.mustLeaveNothing)
}

func (s session) must(err error) {
	s.Helper()
	if err != nil {
		s.Fatal(err)
	}
}

func (s session) send(keys string) {
	s.Helper()
	_, err := io.WriteString(s.input, keys)
	s.must(err)
}

// await returns the output up to the end of a pattern.
func (s session) await(patience time.Duration, pattern string) string {
	s.Helper()
	wanted := regexp.MustCompile(pattern)
	var output string
	s.must(lab.Eventually(patience, func() error {
		text, matched, closed := s.output.take(wanted)
		switch {
		case matched:
			output = text
			return nil
		case closed:
			s.Fatalf("the playground ended without printing %q:\n%s", pattern, text)
		}
		return fmt.Errorf("the playground has not printed %q:\n%s", pattern, text)
	}))
	return output
}

// awaitGreeting also fails if the cluster makes a file in TMPDIR, however briefly: a kill just then would leave it.
func (s session) awaitGreeting() {
	s.Helper()
	s.Log(s.await(startPatience, `cluster: starting the router`))
	before := s.awaitEmptyTemporary()
	s.Log(s.await(startPatience, `your machine's own\.\s+`))
	if after := s.awaitEmptyTemporary(); !after.Equal(before) {
		s.Errorf("the cluster had a file in TMPDIR until %s", after.Format(time.TimeOnly))
	}
}

// try types commands into a shell on pipes. It returns their output, and whether all of them succeeded.
func (s session) try(commands string) (output string, ok bool) {
	s.Helper()
	const end = "end of the commands: "
	s.send(fmt.Sprintf("verdict=ok; trap verdict=failed ERR\n%s\necho %s$verdict\n", commands, end))
	output = s.await(cluster.Patience, end)
	return output[:len(output)-len(end)], s.await(cluster.Patience, `\n`) == "ok\n"
}

func (s session) run(commands string) string {
	s.Helper()
	output, ok := s.try(commands)
	if !ok {
		s.Fatalf("a command failed:\n%s\n%s", commands, output)
	}
	return output
}
