package parse

import (
	"io/fs"
	"os"
	"regexp"
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/fairlead-lb/fairlead/internal/expect"
	"github.com/fairlead-lb/fairlead/internal/model"
)

func TestUnknownNodeAnnotationNamesTheNearMiss(t *testing.T) {
	for key, remedy := range map[string]string{
		"fairlead.io/drian":          "if you mean fairlead.io/drain, write that",
		"fairlead.io/drained":        "fairlead.io/drain",
		"Fairlead.IO/ASN":            "if you mean fairlead.io/asn, write that",
		"fairlead.io/as":             "if you mean fairlead.io/asn, write that",
		"fairlead.io/sourceAddress":  "if you mean fairlead.io/source-address, write that",
		"fairlead.io/source_adress":  "if you mean fairlead.io/source-address, write that",
		"fairlead.io/proxy":          "the label fairlead.io/proxy, set that with kubectl label",
		"fairlead.io/communities":    "an annotation for Services",
		"fairlead.io/mtu":            "use one of fairlead.io/asn, fairlead.io/source-address, fairlead.io/drain",
		"fairlead.io/something-else": "use one of",
	} {
		node := &corev1.Node{ObjectMeta: metav1.ObjectMeta{Name: "a", Annotations: map[string]string{key: "true"}}}
		got := Parser{NodeName: "a"}.Node(node)
		oneIssue(t, got.Issues, model.AnnotationIgnored, `annotation "`+key+`"`, remedy)
		got.Issues = nil
		expect.Alike(t, &model.Node{Name: "a"}, got)
	}
}

func TestUnknownNodeLabelIsReportedAndStillSelects(t *testing.T) {
	for key, remedy := range map[string]string{
		"fairlead.io/drain": "the annotation fairlead.io/drain, set that with kubectl annotate",
		"fairlead.io/Proxy": "if you mean fairlead.io/proxy, write that",
		"fairlead.io/rack":  "remove it or, if it is for your own selectors, give it a prefix other than",
	} {
		node := &corev1.Node{ObjectMeta: metav1.ObjectMeta{Name: "a", Labels: map[string]string{key: "true"}}}
		got := Parser{NodeName: "a"}.Node(node)
		oneIssue(t, got.Issues, model.UnknownLabel, `label "`+key+`"`, remedy)
		got.Issues = nil
		expect.Alike(t, &model.Node{Name: "a", Labels: node.Labels}, got)
		expect.Alike(t, nil, Parser{NodeName: "b"}.Node(node).Issues)
	}
}

func TestOthersKeysAreNoIssue(t *testing.T) {
	keys := map[string]string{"drain": "", "example.com/drain": "", "my.fairlead.io/rack": ""}
	expect.Alike(t, nil, unknownNodeKeys(keys, keys))
}

func TestLabelsThatTheManualSetsAreKnown(t *testing.T) {
	command := regexp.MustCompile(`kubectl label nodes? .*(fairlead\.io/[\w.-]+)=`)
	docs := os.DirFS("../../../docs")
	labels := map[string]string{}
	err := fs.WalkDir(docs, ".", func(path string, entry fs.DirEntry, err error) error {
		if err != nil || entry.IsDir() {
			return err
		}
		text, err := fs.ReadFile(docs, path)
		for _, match := range command.FindAllStringSubmatch(string(text), -1) {
			labels[match[1]] = ""
		}
		return err
	})
	if err != nil || len(labels) == 0 {
		t.Fatalf("found the labels %v: %v", labels, err)
	}
	expect.Alike(t, nil, unknownNodeKeys(nil, labels))
}
