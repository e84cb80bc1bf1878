// Conformance runs TestConformance against Fairlead and against kube-proxy, each
// in a new lab, and prints the table. It fails if Fairlead fails a row, or if a
// run does not finish. Run it from the top of the repository.
package main

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"slices"
	"strings"
)

// column is one proxy's results.
type column struct {
	title, mode string
	rows        []string
	passed      map[string]bool
}

func main() {
	if err := run(); err != nil {
		fmt.Fprintln(os.Stderr, "conformance:", err)
		os.Exit(1)
	}
}

func run() error {
	log, err := os.CreateTemp("", "conformance-*.log")
	if err != nil {
		return err
	}
	fmt.Fprintln(os.Stderr, "The tests' output goes to", log.Name())
	columns := []*column{
		{title: "Fairlead"},
		{title: "kube-proxy nftables", mode: "nftables"},
		{title: "kube-proxy IPVS", mode: "ipvs"},
	}
	for _, c := range columns {
		if err := c.fill(log); err != nil {
			return fmt.Errorf("%s: %w", c.title, err)
		}
	}
	printTable(columns)
	if ours := columns[0]; len(ours.passed) < len(ours.rows) {
		err = errors.New("a row fails with Fairlead")
	}
	return errors.Join(err, log.Close())
}

func (c *column) fill(log io.Writer) error {
	cmd := exec.Command("go", "test", "./e2e", "-json", "-count=1", "-timeout=90m", "-parallel=64",
		"-run=^TestConformance$", "-kube-proxy="+c.mode)
	cmd.Stderr = os.Stderr
	output, err := cmd.StdoutPipe()
	if err != nil {
		return err
	}
	if err := cmd.Start(); err != nil {
		return err
	}
	finished := c.read(output, log)
	if err := cmd.Wait(); !finished { // A row that fails is a result, not an error.
		return errors.Join(errors.New("the suite did not finish"), err)
	}
	return nil
}

func (c *column) read(output io.Reader, log io.Writer) (finished bool) {
	c.passed = map[string]bool{}
	for events := json.NewDecoder(output); ; {
		var event struct{ Action, Test, Output string }
		if events.Decode(&event) != nil {
			return finished
		}
		_, _ = io.WriteString(log, event.Output)
		if event.Test == "" || !slices.Contains([]string{"pass", "fail"}, event.Action) {
			continue
		}
		_, row, isRow := strings.Cut(strings.ReplaceAll(event.Test, "_", " "), "/")
		finished = !isRow
		if finished {
			continue
		}
		fmt.Fprintf(os.Stderr, "%s: %s: %s\n", c.title, event.Action, row)
		c.rows = append(c.rows, row)
		if event.Action == "pass" {
			c.passed[row] = true
		}
	}
}

func printTable(columns []*column) {
	line := func(first string, cell func(*column) string) {
		fmt.Printf("| %s |", first)
		for _, c := range columns {
			fmt.Printf(" %s |", cell(c))
		}
		fmt.Println()
	}
	line("Behaviour", func(c *column) string { return c.title })
	line("---", func(*column) string { return "---" })
	for _, row := range columns[0].rows {
		line(row, func(c *column) string {
			if c.passed[row] {
				return "pass"
			}
			return "**fail**"
		})
	}
	line("Rows passed", func(c *column) string { return fmt.Sprint(len(c.passed), " of ", len(c.rows)) })
}
