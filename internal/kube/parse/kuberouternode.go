package parse

import (
	"strings"

	"github.com/fairlead-lb/fairlead/internal/model"
)

// routerNodeAnnotations are kube-router's on a Node, up to 2.11. None is honoured: kube-router may still hold
// the sessions that they describe, and a router takes one session from each address.
var routerNodeAnnotations = []struct {
	names  []string // after "kube-router.io/"
	ours   string   // the annotation that replaces them, if there is one
	remedy string
}{
	{
		names:  []string{"peers", "peer.ips", "peer.asns", "peer.ports", "peer.passwords"},
		remedy: "create a BGPPeer that selects the node",
	},
	{names: []string{"node.asn"}, ours: annotationASN, remedy: "set " + annotationASN},
	{names: []string{"peer.localips"}, ours: annotationSource, remedy: "set " + annotationSource},
	{names: []string{"node.bgp.communities"}, remedy: "set the BGPPeer's spec.communities"},
	{
		names:  []string{"path-prepend.as", "path-prepend.repeat-n"},
		remedy: "prepend on the router, or set the Services' " + annotationPrepend,
	},
	{names: []string{"pod-cidr", "pod-cidrs"}, remedy: "have --cluster-cidr cover the range"},
	{
		names:  []string{"rr.client", "rr.server", "node.bgp.customimportreject", "bgp-local-addresses"},
		remedy: "Fairlead needs nothing, as it accepts no session and uses no router's routes",
	},
}

// kubeRouterNodeIssues names those annotations in one issue. It quotes no value, since some hold passwords.
func (p Parser) kubeRouterNodeIssues(annotations map[string]string) []model.Issue {
	if p.IgnoreKubeRouterNode {
		return nil
	}
	var sentences []string
	for _, group := range routerNodeAnnotations {
		var present []string
		for _, name := range group.names {
			if _, ok := annotations["kube-router.io/"+name]; ok {
				present = append(present, "kube-router.io/"+name)
			}
		}
		if len(present) > 0 && annotations[group.ours] == "" {
			sentences = append(sentences, "For "+strings.Join(present, ", ")+": "+group.remedy)
		}
	}
	if len(sentences) == 0 {
		return nil
	}
	return []model.Issue{model.Issuef(model.AnnotationIgnored,
		"Fairlead does not read kube-router's Node annotations. %s. "+
			"Then remove them or, if kube-router still needs them, pass --ignore-kube-router-node-annotations",
		strings.Join(sentences, ". "))}
}
