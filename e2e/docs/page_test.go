// Package docs checks that the manual holds together: no link is dead, and no page is lost.
package docs

import (
	"fmt"
	"regexp"
	"slices"
	"strings"
	"testing"
)

// page is what links need of a Markdown file. The manual has only inline links and headings that begin with #.
type page struct {
	anchors []string
	links   []link
}

type link struct {
	line   int
	target string
}

var (
	fence      = regexp.MustCompile("^[ >]*```")
	heading    = regexp.MustCompile(`^#{1,6} +(.+)$`)
	codeSpan   = regexp.MustCompile("`[^`]*`")
	linkTarget = regexp.MustCompile(`\]\(([^)\s]*)[^)]*\)`)
	// notInAnchor is what GitHub drops from a heading.
	notInAnchor = regexp.MustCompile(`[^\p{L}\p{N} _-]`)
)

func parsePage(text string) page {
	var p page
	inBlock := false
	for i, line := range strings.Split(text, "\n") {
		if fence.MatchString(line) {
			inBlock = !inBlock
		}
		if inBlock {
			continue
		}
		if match := heading.FindStringSubmatch(line); match != nil {
			p.addAnchor(match[1])
		}
		for _, match := range linkTarget.FindAllStringSubmatch(codeSpan.ReplaceAllString(line, ""), -1) {
			p.links = append(p.links, link{line: i + 1, target: match[1]})
		}
	}
	return p
}

// addAnchor names a heading as GitHub does, which numbers those that repeat.
func (p *page) addAnchor(title string) {
	title = linkTarget.ReplaceAllString(strings.TrimSpace(title), "")
	name := strings.ReplaceAll(notInAnchor.ReplaceAllString(strings.ToLower(title), ""), " ", "-")
	anchor := name
	for n := 1; slices.Contains(p.anchors, anchor); n++ {
		anchor = fmt.Sprintf("%s-%d", name, n)
	}
	p.anchors = append(p.anchors, anchor)
}

func TestPageIsReadAsGitHubReadsIt(t *testing.T) {
	got := parsePage(strings.Join([]string{
		"# If `/run/fairlead` is full",
		"See [`this`](a.md#b) and [that](#c \"title\"), but not `[code](d.md)`.",
		"  ```sh",
		"# a comment, and [no link](e.md)",
		"  ```",
		"## 1. The node's [policy](f.md): Local",
		"## Limits",
		"### Limits",
	}, "\n"))
	anchors := []string{"if-runfairlead-is-full", "1-the-nodes-policy-local", "limits", "limits-1"}
	if !slices.Equal(got.anchors, anchors) {
		t.Errorf("the anchors are %q, want %q", got.anchors, anchors)
	}
	links := []link{{2, "a.md#b"}, {2, "#c"}, {6, "f.md"}}
	if !slices.Equal(got.links, links) {
		t.Errorf("the links are %v, want %v", got.links, links)
	}
}
