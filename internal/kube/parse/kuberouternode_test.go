package parse

import (
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/fairlead-lb/fairlead/internal/model"
)

func annotatedNode(annotations map[string]string) *corev1.Node {
	return &corev1.Node{ObjectMeta: metav1.ObjectMeta{Name: "node1", Annotations: annotations}}
}

func TestEveryNodeAnnotationOfKubeRouterIsNamedAndNotQuoted(t *testing.T) {
	annotations := map[string]string{}
	words := []string{"BGPPeer", "fairlead.io/asn", "fairlead.io/source-address"}
	for name := range strings.FieldsSeq(`bgp-local-addresses node.asn node.bgp.communities node.bgp.customimportreject
		path-prepend.as path-prepend.repeat-n peer.asns peer.ips peer.localips peer.passwords peer.ports peers
		pod-cidr pod-cidrs rr.client rr.server`) {
		name = "kube-router.io/" + name
		annotations[name] = "hunter2"
		words = append(words, name)
		alone := Parser{NodeName: "node1"}.Node(annotatedNode(map[string]string{name: ""}))
		oneIssue(t, alone.Issues, model.AnnotationIgnored, name+":")
	}
	issues := Parser{NodeName: "node1"}.Node(annotatedNode(annotations)).Issues
	oneIssue(t, issues, model.AnnotationIgnored, words...)
	if strings.Contains(issues[0].Message, "hunter2") {
		t.Errorf("%q quotes a value", issues[0].Message)
	}
}

func TestNodeAnnotationsOfKubeRouterThatNeedNoEvent(t *testing.T) {
	node := annotatedNode(map[string]string{"kube-router.io/node.asn": "65001"})
	oneIssue(t, Parser{NodeName: "node2"}.Node(node).Issues, model.AnnotationIgnored)
	oneIssue(t, Parser{NodeName: "node1", IgnoreKubeRouterNode: true}.Node(node).Issues, model.AnnotationIgnored)
	node.Annotations[annotationASN] = "65001"
	oneIssue(t, Parser{NodeName: "node1"}.Node(node).Issues, model.AnnotationIgnored)
}
