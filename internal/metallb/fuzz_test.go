package metallb

import (
	"fmt"
	"strings"
	"testing"

	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/fairlead-lb/fairlead/internal/api"
	"github.com/fairlead-lb/fairlead/internal/kube/parse"
	"github.com/fairlead-lb/fairlead/internal/model"
)

// checkUsable asserts that the agent and the allocator find no fault in a result, and that its names are apart.
func checkUsable(t *testing.T, result Result) {
	seen := map[string]bool{}
	for _, resource := range result.Resources {
		var issues []model.Issue
		switch object := resource.Object.(type) {
		case *api.AddressPool:
			issues = parse.ForAllocator{}.Pool(object).Issues
		case *api.BGPPeer:
			issues = parse.Parser{}.Peer(object).Issues
		case *api.Advertisement:
			issues = parse.Advertisement(object).Issues
		}
		name := resource.Object.GetName()
		key := fmt.Sprintf("%T %s", resource.Object, name)
		if len(issues) > 0 || seen[key] || len(validation.IsDNS1123Subdomain(name)) > 0 {
			t.Errorf("%s is not usable: %v", key, issues)
		}
		seen[key] = true
	}
}

func FuzzImport(f *testing.F) {
	for _, archive := range scenarios(f) {
		for _, input := range inputsOf(archive) {
			f.Add(string(input.Data))
			for document := range strings.SplitSeq(string(input.Data), "---\n") {
				f.Add(document)
			}
		}
	}
	f.Fuzz(func(t *testing.T, text string) {
		stdout, stderr := printed(t, "", file(text))
		if again, reportAgain := printed(t, "", file(text)); again != stdout || reportAgain != stderr {
			t.Errorf("a second run differs:\n%s%s\n%s%s", stdout, stderr, again, reportAgain)
		}
		if strings.ContainsFunc(stdout+stderr, func(r rune) bool { return r < ' ' && r != '\n' }) {
			t.Errorf("a control character is printed: %q", stdout+stderr)
		}
		if result, err := convertFiles("", file(text)); err == nil {
			checkUsable(t, result)
		}
	})
}
