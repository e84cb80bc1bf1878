package docs

import (
	"fmt"
	"io/fs"
	"maps"
	"net/url"
	"os"
	"path"
	"regexp"
	"slices"
	"strings"
	"testing"
)

const readme = "README.md"

var checkout = os.DirFS("../..")

// manual has every page, by its path from the root of the checkout.
type manual map[string]page

func readManual(t *testing.T) manual {
	t.Helper()
	pages := manual{}
	for _, name := range filesIn(t, readme, "docs") {
		if path.Ext(name) == ".md" {
			pages[name] = parsePage(read(t, name))
		}
	}
	return pages
}

// filesIn returns the files at or below some paths.
func filesIn(t *testing.T, roots ...string) []string {
	t.Helper()
	var names []string
	for _, root := range roots {
		err := fs.WalkDir(checkout, root, func(name string, entry fs.DirEntry, err error) error {
			if err == nil && entry.Type().IsRegular() {
				names = append(names, name)
			}
			return err
		})
		if err != nil {
			t.Fatal(err)
		}
	}
	return names
}

func read(t *testing.T, name string) string {
	t.Helper()
	text, err := fs.ReadFile(checkout, name)
	if err != nil {
		t.Fatal(err)
	}
	return string(text)
}

// place is a file or a directory of the checkout, and perhaps a heading in it.
type place struct{ file, anchor string }

// placesLinkedFrom returns where a page's links lead, but for those to other sites.
func (m manual) placesLinkedFrom(t *testing.T, name string) map[link]place {
	t.Helper()
	places := map[link]place{}
	for _, l := range m[name].links {
		target, err := url.Parse(l.target)
		switch {
		case err != nil:
			t.Errorf("%s:%d: %v", name, l.line, err)
		case target.IsAbs():
		case target.Path == "":
			places[l] = place{name, target.Fragment}
		default:
			places[l] = place{path.Join(path.Dir(name), target.Path), target.Fragment}
		}
	}
	return places
}

func (m manual) find(p place) error {
	if _, err := fs.Stat(checkout, p.file); err != nil {
		return err
	}
	if p.anchor != "" && !slices.Contains(m[p.file].anchors, p.anchor) {
		return fmt.Errorf("%s has no heading #%s", p.file, p.anchor)
	}
	return nil
}

func TestEveryLinkLeadsSomewhere(t *testing.T) {
	m := readManual(t)
	for _, name := range slices.Sorted(maps.Keys(m)) {
		for l, target := range m.placesLinkedFrom(t, name) {
			if err := m.find(target); err != nil {
				t.Errorf("%s:%d: %v", name, l.line, err)
			}
		}
	}
}

func TestEveryPageIsReachableFromTheReadme(t *testing.T) {
	m := readManual(t)
	reached := []string{readme}
	for i := 0; i < len(reached); i++ {
		for _, target := range m.placesLinkedFrom(t, reached[i]) {
			if !slices.Contains(reached, target.file) {
				reached = append(reached, target.file)
			}
		}
	}
	for _, name := range slices.Sorted(maps.Keys(m)) {
		if !slices.Contains(reached, name) {
			t.Errorf("no chain of links leads from %s to %s", readme, name)
		}
	}
}

// Comments, messages and the alerts' runbook URLs name pages too.
func TestEveryPageThatTheSourceNamesExists(t *testing.T) {
	m := readManual(t)
	mention := regexp.MustCompile(`\b(docs/[\w/-]+\.md)(?:#([\w-]+))?`)
	found := 0
	for _, name := range filesIn(t, "cmd", "internal", "e2e", "manifests", ".github", ".golangci.yml", "Makefile") {
		for i, line := range strings.Split(read(t, name), "\n") {
			for _, match := range mention.FindAllStringSubmatch(line, -1) {
				found++
				if err := m.find(place{match[1], match[2]}); err != nil {
					t.Errorf("%s:%d: %v", name, i+1, err)
				}
			}
		}
	}
	if found == 0 {
		t.Error("the source names no page, so the pattern is out of date")
	}
}
