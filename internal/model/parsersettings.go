package model

import "k8s.io/apimachinery/pkg/labels"

// ParserSettings are the operator's choices that decide how the agent reads API objects.
type ParserSettings struct {
	// NodeName is this node, of which more is kept than of others.
	NodeName string
	// LegacyAnnotations honours the annotations that predate the Service's fields.
	LegacyAnnotations bool
	// SpeakerOnly leaves out the Services that kube-proxy does.
	SpeakerOnly bool
	// IgnoreKubeRouterNode makes no issue of kube-router's annotations on the Node.
	IgnoreKubeRouterNode bool
	NodePorts            PortRange
	Limits               ServiceLimits
}

// AllocatorParserSettings are the operator's choices that decide how the allocator reads API objects.
type AllocatorParserSettings struct {
	DefaultClass LoadBalancerClass
	// NodeSelector narrows the nodes whose addresses are published.
	NodeSelector       labels.Selector
	IgnoreExcludeLabel bool
}
