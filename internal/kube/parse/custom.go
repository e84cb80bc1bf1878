package parse

import (
	"maps"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime"

	"github.com/fairlead-lb/fairlead/internal/api"
	"github.com/fairlead-lb/fairlead/internal/model"
)

// UnstructuredPeer parses a BGPPeer as the dynamic client gives it.
// One with a field of the wrong type has an issue, and so gets no session.
func (p Parser) UnstructuredPeer(in *unstructured.Unstructured) *model.PeerSpec {
	var found issues
	out := p.Peer(&api.BGPPeer{ObjectMeta: identityOf(in), Spec: convertSpec[api.BGPPeerSpec](&found, in)})
	if !found.empty() {
		out.Issues = found.list(model.InvalidPeer, "") // any others may only follow from these
	}
	return out
}

// UnstructuredPool parses an AddressPool as the dynamic client gives it.
// One with a field of the wrong type selects nothing, since that field may have been meant to guard it.
func (p ForAllocator) UnstructuredPool(in *unstructured.Unstructured) *model.Pool {
	var found issues
	out := p.Pool(&api.AddressPool{ObjectMeta: identityOf(in), Spec: convertSpec[api.AddressPoolSpec](&found, in)})
	if !found.empty() {
		out.Services = labels.Nothing()
		out.Issues = found.list(model.InvalidPool, "The pool gives out no address until this is corrected: ")
	}
	return out
}

func identityOf(in *unstructured.Unstructured) metav1.ObjectMeta {
	return metav1.ObjectMeta{
		Name:              in.GetName(),
		UID:               in.GetUID(),
		Generation:        in.GetGeneration(),
		CreationTimestamp: in.GetCreationTimestamp(),
	}
}

// convertSpec leaves out each field that does not fit its Go type, which only another version of the CRD lets through.
func convertSpec[Spec any](found *issues, in *unstructured.Unstructured) Spec {
	const remedy = "correct it, and apply the CRD from this version's manifests"
	var spec Spec
	fields, _, err := unstructured.NestedMap(in.Object, "spec")
	if err != nil {
		found.add("spec", "it is not an object; %s", remedy)
		return spec
	}
	// The converter's errors name no field, so each is tried alone.
	for _, name := range slices.Sorted(maps.Keys(fields)) {
		err := runtime.DefaultUnstructuredConverter.FromUnstructured(map[string]any{name: fields[name]}, new(Spec))
		if err != nil {
			found.add("spec."+name, "the value has the wrong type; %s", remedy)
			delete(fields, name)
		}
	}
	if err := runtime.DefaultUnstructuredConverter.FromUnstructured(fields, &spec); err != nil {
		found.add("spec", "%v; %s", err, remedy)
	}
	return spec
}
