// Record writes the golden files of package compat from the released commit, which it builds from git history.
package main

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"

	"github.com/fairlead-lb/fairlead/e2e/compat"
	"github.com/fairlead-lb/fairlead/e2e/lab/tools"
)

// labTest observes a running agent.
const labTest = "TestRunningAgentKeepsWhatIsReleased"

func main() {
	if err := record(); err != nil {
		fmt.Fprintln(os.Stderr, "record:", err)
		os.Exit(1)
	}
}

func record() error {
	root, err := tools.Checkout()
	if err != nil {
		return err
	}
	cache, err := tools.OpenCache()
	if err != nil {
		return err
	}
	if err := cache.Locked(cache.FetchRelease); err != nil {
		return err
	}
	release := compat.Build{Source: cache.ReleasedSource(), Binary: cache.ReleasedBinary(), Released: true}
	for topic, observe := range compat.Topics {
		facts, err := observe(release)
		if err != nil {
			return err
		}
		if err := write(root, topic, facts.String()); err != nil {
			return err
		}
	}
	return recordInLab(root, release)
}

func recordInLab(root string, release compat.Build) error {
	cmd := exec.Command("go", "test", "-count=1", "-vet=off", "-v", "-run", "^"+labTest+"$", "./e2e", "-print-facts")
	cmd.Dir = root
	cmd.Env = append(cmd.Environ(), tools.BinaryVariable+"="+release.Binary)
	output, err := cmd.CombinedOutput()
	if err != nil {
		return fmt.Errorf("%s: %w\n%s", labTest, err, output)
	}
	texts := map[string]string{}
	for line := range strings.Lines(string(output)) {
		if rest, ok := strings.CutPrefix(line, compat.RecordPrefix); ok {
			topic, fact, _ := strings.Cut(rest, "\t")
			texts[topic] += fact
		}
	}
	if len(texts) == 0 {
		return fmt.Errorf("%s printed no facts:\n%s", labTest, output)
	}
	for topic, text := range texts {
		if err := write(root, topic, text); err != nil {
			return err
		}
	}
	return nil
}

func write(root, topic, text string) error {
	path := filepath.Join("e2e", "compat", compat.GoldenDir, topic+".txt")
	fmt.Printf("%s: %d facts\n", path, strings.Count(text, "\n"))
	return os.WriteFile(filepath.Join(root, path), []byte(text), 0o644)
}
