// Package manual reads the docs' examples, so that tests run the very lines that users are given.
package manual

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
)

// Root is the path of the repository's root.
type Root string

// Commands returns a page's sh blocks from a heading, such as "## Install", to the next of the second level.
func (r Root) Commands(t testing.TB, page, heading string) []string {
	t.Helper()
	return r.Blocks(t, page, heading, "sh")
}

// Blocks is Commands for any language. It fails the test if there is no such block.
func (r Root) Blocks(t testing.TB, page, heading, language string) []string {
	t.Helper()
	text, err := os.ReadFile(filepath.Join(string(r), page))
	if err != nil {
		t.Fatal(err)
	}
	_, section, _ := strings.Cut("\n"+string(text), "\n"+heading+"\n")
	section, _, _ = strings.Cut(section, "\n## ")
	var blocks []string
	for _, opened := range strings.Split(section, "```"+language+"\n")[1:] {
		block, _, _ := strings.Cut(opened, "```")
		blocks = append(blocks, block)
	}
	if len(blocks) == 0 {
		t.Fatalf("%s has no %s block under %q", page, language, heading)
	}
	return blocks
}
