// Package api has the types of the group fairlead.io.
//
// "make manifests" generates the CRDs in manifests/base from them. A comment on a field is its description there,
// written for kubectl explain. Numbers are int or int64, since the unstructured converter would cut a narrower one
// short in silence.
//
// A marker that limits an existing field could make stored objects invalid. Such a rule goes in
// manifests/resources/rules.yaml.
//
// +groupName=fairlead.io
// +versionName=v1alpha1
package api

import "k8s.io/apimachinery/pkg/runtime/schema"

// GroupVersion is that of all the types.
var GroupVersion = schema.GroupVersion{Group: "fairlead.io", Version: "v1alpha1"}

// The resources of the group.
const (
	BGPPeers       = "bgppeers"
	AddressPools   = "addresspools"
	Advertisements = "advertisements"
	NodeReports    = "nodereports"
)
