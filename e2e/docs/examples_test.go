package docs

import (
	"path"
	"regexp"
	"strings"
	"testing"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/yaml"

	"github.com/fairlead-lb/fairlead/internal/api"
)

// Most examples are applied by no test, so a misspelt or renamed field would reach the reader.
func TestExampleManifestsHaveOnlyFieldsThatExist(t *testing.T) {
	kinds := map[string]func() metav1.Object{
		"fairlead.io/v1alpha1 AddressPool":   func() metav1.Object { return &api.AddressPool{} },
		"fairlead.io/v1alpha1 Advertisement": func() metav1.Object { return &api.Advertisement{} },
		"fairlead.io/v1alpha1 BGPPeer":       func() metav1.Object { return &api.BGPPeer{} },
		"apps/v1 Deployment":                 func() metav1.Object { return &appsv1.Deployment{} },
		"v1 Secret":                          func() metav1.Object { return &corev1.Secret{} },
		"v1 Service":                         func() metav1.Object { return &corev1.Service{} },
	}
	checked := 0
	for _, name := range filesIn(t, readme, "docs") {
		if path.Ext(name) != ".md" {
			continue
		}
		for _, document := range yamlDocuments(read(t, name)) {
			var meta metav1.TypeMeta
			if err := yaml.Unmarshal(document, &meta); err != nil {
				t.Errorf("%s: %v, in:\n%s", name, err, document)
			}
			newObject, known := kinds[meta.APIVersion+" "+meta.Kind]
			if !known {
				continue
			}
			checked++
			if err := yaml.UnmarshalStrict(document, newObject()); err != nil {
				t.Errorf("%s: %v, in:\n%s", name, err, document)
			}
		}
	}
	if checked == 0 {
		t.Error("the manual has no manifest, so the pattern is out of date")
	}
}

// manifestBlock matches a block that begins with a whole object.
var manifestBlock = regexp.MustCompile("(?s)\n```yaml\n(apiVersion:.*?)```")

func yamlDocuments(text string) [][]byte {
	var documents [][]byte
	for _, block := range manifestBlock.FindAllStringSubmatch(text, -1) {
		for document := range strings.SplitSeq(block[1], "\n---\n") {
			documents = append(documents, []byte(document))
		}
	}
	return documents
}
