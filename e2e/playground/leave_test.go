package main

import (
	"bytes"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/fairlead-lb/fairlead/e2e/lab"
	"github.com/fairlead-lb/fairlead/e2e/lab/tools"
)

const (
	ctrlC = "\x03"
	ctrlD = "\x04"

	prompt = `playground:~# `
	// patience is for what involves no node.
	patience = time.Minute
)

// processes returns the command lines of the playground's processes. Without root it sees only the user's own.
func (s session) processes() []string {
	paths, err := filepath.Glob("/proc/[0-9]*/environ")
	s.must(err)
	var found []string
	for _, path := range paths {
		environment, err := os.ReadFile(path)
		if err != nil || !bytes.Contains(environment, []byte(runVariable+"="+s.id)) {
			continue
		}
		command, err := os.ReadFile(filepath.Join(filepath.Dir(path), "cmdline"))
		if err == nil {
			found = append(found, strings.ReplaceAll(string(command), "\x00", " "))
		}
	}
	return found
}

// mustLeaveNothing ends every test. The namespaces have no name, so they and their mounts go with their processes.
func (s session) mustLeaveNothing() {
	cache, err := tools.OpenCache()
	s.must(err)
	s.must(lab.Eventually(patience, func() error {
		left := s.processes()
		for _, dir := range []string{s.temporary, cache.Path("work"), cache.Path("clusters", "playground")} {
			files, err := filepath.Glob(filepath.Join(dir, "*"))
			if err != nil {
				return err
			}
			left = append(left, files...)
		}
		if len(left) > 0 {
			return fmt.Errorf("the playground has left:\n%s", strings.Join(left, "\n"))
		}
		return nil
	}))
}

// awaitEmptyTemporary returns when the last file left TMPDIR.
func (s session) awaitEmptyTemporary() time.Time {
	s.Helper()
	s.must(lab.Eventually(patience, func() error {
		files, err := os.ReadDir(s.temporary)
		if len(files) > 0 {
			return fmt.Errorf("TMPDIR has %v", files)
		}
		return err
	}))
	info, err := os.Stat(s.temporary)
	s.must(err)
	return info.ModTime()
}

// mustSeeProcess is the control of mustLeaveNothing.
func (s session) mustSeeProcess(program string) {
	s.Helper()
	if os.Geteuid() != 0 {
		program = "bin/playground"
	}
	s.must(lab.Eventually(patience, func() error {
		if !strings.Contains(strings.Join(s.processes(), "\n"), program) {
			return errors.New("the test cannot see " + program)
		}
		return nil
	}))
}

func TestKillingMakeLeavesNothing(t *testing.T) {
	s := startOnPipes(t)
	s.await(startPatience, "booting the nodes")
	s.mustSeeProcess("qemu")
	s.must(s.make.Process.Kill())
	s.mustLeaveNothing()
}

func TestLongCtrlCEndsOnlyTheCommand(t *testing.T) {
	s := startOnTerminal(t)
	s.awaitGreeting()
	s.await(patience, prompt)
	s.send("sh -c 'echo $((6 * 7)); exec sleep 600'\n")
	s.await(patience, `42\r\n`)
	s.send(ctrlC)
	s.await(patience, prompt)
	s.send(ctrlC)
	s.await(patience, prompt)
	s.send("kubectl get nodes; false\n")
	s.await(patience, `node2 +Ready(?s:.*)`+prompt)
	s.send(ctrlD)
	if err := s.make.Wait(); err != nil {
		t.Errorf("make must not fail for the last command that was typed: %v", err)
	}
}

func TestLongClosingTheTerminalLeavesNothing(t *testing.T) {
	s := startOnTerminal(t)
	s.awaitGreeting()
	s.await(patience, prompt)
	s.send("nohup setsid sleep 600 & sleep 601\n")
	s.mustSeeProcess("sleep 600")
	s.mustSeeProcess("sleep 601")
	s.must(s.input.Close())
	s.mustLeaveNothing()
}
