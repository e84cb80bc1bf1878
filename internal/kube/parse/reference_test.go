package parse

import (
	"go/ast"
	"go/parser"
	"go/token"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"

	"github.com/fairlead-lb/fairlead/internal/model"
)

const referencePage = "../../../docs/reference/annotations.md"

// qualifiedKey matches a whole annotation, label or class, as in example.com/name.
var qualifiedKey = regexp.MustCompile(`^[a-z0-9-]+(\.[a-z0-9-]+)+/[A-Za-z0-9._-]+$`)

// knownKeys returns the keys that this package's source spells out, so that a new one needs no entry in a list,
// and those that it takes from other packages.
func knownKeys(t *testing.T) []string {
	t.Helper()
	keys := []string{
		string(model.PoolClass), string(model.NodeAddressClass),
		corev1.IsHeadlessService, corev1.LabelNodeExcludeBalancers, corev1.LabelTopologyZone,
	}
	files, err := filepath.Glob("*.go")
	if err != nil {
		t.Fatal(err)
	}
	for _, name := range files {
		if !strings.HasSuffix(name, "_test.go") {
			keys = append(keys, keysInSource(t, name)...)
		}
	}
	slices.Sort(keys)
	return slices.Compact(keys)
}

func keysInSource(t *testing.T, name string) []string {
	t.Helper()
	file, err := parser.ParseFile(token.NewFileSet(), name, nil, parser.SkipObjectResolution)
	if err != nil {
		t.Fatal(err)
	}
	var keys []string
	ast.Inspect(file, func(node ast.Node) bool {
		switch node := node.(type) {
		case *ast.ImportSpec:
			return false // a path such as k8s.io/api looks like a key
		case *ast.BasicLit:
			text, err := strconv.Unquote(node.Value)
			if err == nil && qualifiedKey.MatchString(text) {
				keys = append(keys, text)
			}
		}
		return true
	})
	return keys
}

func readReference(t *testing.T) string {
	t.Helper()
	page, err := os.ReadFile(referencePage)
	if err != nil {
		t.Fatal(err)
	}
	return string(page)
}

func TestReferenceListsEveryKnownKey(t *testing.T) {
	page := readReference(t)
	for _, key := range knownKeys(t) {
		if !strings.Contains(page, "`"+key+"`") {
			t.Errorf("%s lacks %s", referencePage, key)
		}
	}
}

func TestReferenceListsNoUnknownKey(t *testing.T) {
	known := knownKeys(t)
	for _, quoted := range regexp.MustCompile("`([^`\n]+)`").FindAllStringSubmatch(readReference(t), -1) {
		key := quoted[1]
		if qualifiedKey.MatchString(key) && !slices.Contains(known, key) {
			t.Errorf("%s has %s, which the parser does not know", referencePage, key)
		}
	}
}
