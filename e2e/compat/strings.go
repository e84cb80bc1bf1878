package compat

import (
	"fmt"
	"go/ast"
	"go/parser"
	"go/token"
	"io/fs"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
)

// vocabulary is a kind of string that users rely on, and that no one run of an agent shows in full.
type vocabulary struct {
	name    string
	pattern *regexp.Regexp // its first group is the word
	// declaredIn picks the release's words, by the function, variable or type of constant that has them.
	// A later build may have them anywhere. With none, the pattern alone decides.
	declaredIn []string
}

var (
	qualifiedName = regexp.MustCompile(`^([a-z.-]+\.(?:io|tf)/[\w.-]+)$`)
	camelCase     = regexp.MustCompile(`^([A-Z]\w+)$`)
	kebabCase     = regexp.MustCompile(`^([a-z]+(?:-[a-z]+)*)$`)
	phrase        = regexp.MustCompile(`^([A-Za-z ]+)$`)
	jsonTag       = regexp.MustCompile(`^json:"(\w+)`)
)

var vocabularies = []vocabulary{
	{"annotation, label, class or condition", qualifiedName, nil},
	{"Event reason", camelCase, []string{"Cause"}},
	{"route code", kebabCase, []string{"routeReasons", "routeOf"}},
	{"endpoint code", kebabCase, []string{"Role.String", "endpointsOf", "unmatchedOf"}},
	{"condition reason", camelCase, []string{"patchFor"}},
	{"frontend kind", phrase, []string{"Kind.String"}},
	{"frontend verdict", kebabCase, []string{"Verdict.String", "verdictOf"}},
	{"BFD state", camelCase, []string{"State.String"}},
	{"doctor level", kebabCase, []string{"Level"}},
	{"Lease", regexp.MustCompile(`^(fairlead-[a-z]+)$`), []string{"allocate"}},
	// The lab checks paths and types, but cannot make these two reports show every field.
	{"JSON field of status or explain", jsonTag, []string{"Status", "Service"}},
}

// literal is a string in the source, and the declaration around it.
type literal struct{ text, declaration string }

// strings looks for each vocabulary among the string literals of the product, wherever its packages are.
func (b Build) strings() (Facts, error) {
	facts := Facts{}
	for _, dir := range []string{"cmd", "internal"} {
		literals, err := literalsUnder(filepath.Join(b.Source, dir))
		if err != nil {
			return nil, err
		}
		for _, found := range literals {
			b.addLiteral(facts, found)
		}
	}
	return facts, nil
}

func (b Build) addLiteral(facts Facts, found literal) {
	for _, v := range vocabularies {
		if b.Released && v.declaredIn != nil && !slices.Contains(v.declaredIn, found.declaration) {
			continue
		}
		if match := v.pattern.FindStringSubmatch(found.text); match != nil {
			facts.Add("%s %q", v.name, match[1])
		}
	}
}

func literalsUnder(dir string) ([]literal, error) {
	var literals []literal
	err := filepath.WalkDir(dir, func(path string, _ fs.DirEntry, err error) error {
		if err != nil || !strings.HasSuffix(path, ".go") || strings.HasSuffix(path, "_test.go") {
			return err
		}
		file, err := parser.ParseFile(token.NewFileSet(), path, nil, parser.SkipObjectResolution)
		if err != nil {
			return err
		}
		ast.Inspect(file, func(node ast.Node) bool {
			name, declares := declaredName(node)
			if declares {
				literals = append(literals, literalsIn(node, name)...)
			}
			return !declares
		})
		return nil
	})
	return literals, err
}

func declaredName(node ast.Node) (string, bool) {
	switch node := node.(type) {
	case *ast.FuncDecl:
		if node.Recv != nil {
			return fmt.Sprint(node.Recv.List[0].Type, ".", node.Name), true
		}
		return node.Name.Name, true
	case *ast.TypeSpec:
		return node.Name.Name, true
	case *ast.ValueSpec:
		if named, ok := node.Type.(*ast.Ident); ok {
			return named.Name, true
		}
		return node.Names[0].Name, true
	}
	return "", false
}

func literalsIn(declaration ast.Node, name string) []literal {
	var literals []literal
	for node := range ast.Preorder(declaration) {
		if basic, ok := node.(*ast.BasicLit); ok && basic.Kind == token.STRING {
			text, _ := strconv.Unquote(basic.Value) // the parser has accepted it
			literals = append(literals, literal{text: text, declaration: name})
		}
	}
	return literals
}
