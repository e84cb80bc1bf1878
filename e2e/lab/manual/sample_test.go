package manual

import (
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"
)

// fenced lets a raw string hold a page: each ~~~ becomes a fence.
func fenced(page string) string { return strings.ReplaceAll(page, "~~~", fence) }

// recorder notes a test's errors in place of failing it.
type recorder struct {
	testing.TB
	errors []string
}

func (r *recorder) Errorf(format string, args ...any) {
	r.errors = append(r.errors, fmt.Sprintf(format, args...))
}

func TestSampleComparesAndRewrites(t *testing.T) {
	const page = "<!-- sample: other -->\n~~~text\nkept\n~~~\n" +
		"1. Step\n   <!-- sample: peers -->\n   ~~~text\n%s   ~~~\n"
	const output = "NAME  \n\n  tor\n\n"
	old := fenced(fmt.Sprintf(page, "   old\n"))
	current := fenced(fmt.Sprintf(page, "   NAME\n\n     tor\n"))
	root := t.TempDir()
	path := filepath.Join(root, "page.md")
	if err := os.WriteFile(path, []byte(old), 0o644); err != nil {
		t.Fatal(err)
	}
	for i, step := range []struct {
		update     bool
		wantErrors int
		wantPage   string
	}{{false, 1, old}, {true, 0, current}, {false, 0, current}} {
		test := &recorder{TB: t}
		Root(root).Sample(test, "page.md", "peers", output, step.update)
		got := read(t, path)
		if has := Root(root).HasSample(t, "page.md", "peers", output); has != (got == current) {
			t.Errorf("after step %d, HasSample says %t of the page:\n%s", i, has, got)
		}
		if len(test.errors) != step.wantErrors || got != step.wantPage {
			t.Errorf("step %d gave the errors %q and the page:\n%s", i, test.errors, got)
		}
	}
}

func TestSampleRefusesABadPage(t *testing.T) {
	const good = "<!-- sample: a -->\n~~~text\n~~~\n"
	for _, page := range []string{
		"",
		good + good,
		"<!-- sample: a -->",
		"<!-- sample: a -->\n~~~sh\n~~~\n",
		"<!-- sample: a -->\n~~~text\n",
	} {
		if _, err := withSample(fenced(page), "a", "output"); err == nil {
			t.Errorf("no error for %q", page)
		}
	}
}

// A sample that no test compares would pass for real output. Its owner is a package whose tests call Sample, and
// name both the page and the sample.
func TestEverySampleHasATest(t *testing.T) {
	const checkout = "../../.."
	pages := map[string]string{}
	testsByPackage := map[string]string{}
	err := fs.WalkDir(os.DirFS(checkout), ".", func(path string, _ fs.DirEntry, err error) error {
		switch {
		case strings.HasSuffix(path, ".md"):
			pages[path] = read(t, filepath.Join(checkout, path))
		case strings.HasSuffix(path, "_test.go"):
			testsByPackage[filepath.Dir(path)] += read(t, filepath.Join(checkout, path))
		}
		return err
	})
	if err != nil || pages["README.md"] == "" {
		t.Fatalf("reading the checkout: %v", err)
	}
	marker := regexp.MustCompile(`(?m)^ *<!-- sample: (.*) -->$`)
	for page, text := range pages {
		for _, match := range marker.FindAllStringSubmatch(text, -1) {
			needed := []string{".Sample(", strconv.Quote(page), strconv.Quote(match[1])}
			owned := false
			for _, tests := range testsByPackage {
				missing := func(s string) bool { return !strings.Contains(tests, s) }
				owned = owned || !slices.ContainsFunc(needed, missing)
			}
			if !owned {
				t.Errorf("no test names %s and its sample %q", page, match[1])
			}
		}
	}
}

func read(t *testing.T, path string) string {
	t.Helper()
	text, err := os.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	return string(text)
}
