package parse

import (
	"fmt"
	"maps"
	"math"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/fairlead-lb/fairlead/internal/api"
	"github.com/fairlead-lb/fairlead/internal/model"
)

// UnstructuredAdvertisement parses an Advertisement as the dynamic client gives it.
func UnstructuredAdvertisement(in *unstructured.Unstructured) *model.Advertisement {
	var found issues
	out := Advertisement(&api.Advertisement{
		ObjectMeta: identityOf(in),
		Spec:       convertSpec[api.AdvertisementSpec](&found, in),
	})
	out.Generation = in.GetGeneration()
	if !found.empty() {
		out.Issues = found.list(model.InvalidAdvertisement, "") // any others may only follow from these
	}
	return out
}

// Advertisement parses an Advertisement. It repeats the schema's checks, since the CRD may be of another version.
func Advertisement(in *api.Advertisement) *model.Advertisement {
	var found issues
	spec := in.Spec
	out := &model.Advertisement{
		Object:     objectOf(model.AdvertisementObject, in),
		Generation: in.Generation,
		Created:    in.CreationTimestamp.UTC(),
		PoolNames:  objectNames(spec.Pools),
		Pools:      parseSelectorLeniently(&found, "spec.poolSelector", spec.PoolSelector),
		Services:   parseSelectorLeniently(&found, "spec.serviceSelector", spec.ServiceSelector),
		Namespaces: parseSelectorLeniently(&found, "spec.namespaceSelector", spec.NamespaceSelector),
		Nodes:      parseSelectorLeniently(&found, "spec.nodeSelector", spec.NodeSelector),
	}
	switch {
	case (spec.BGP == nil) == (spec.Layer2 == nil):
		found.add("spec", "give exactly one of bgp and layer2; {} will do")
	case spec.BGP != nil:
		out.BGP = parseBGPAdvertisement(&found, spec.BGP)
	default:
		out.Layer2 = parseLayer2Links(&found, spec.Layer2.Interfaces)
	}
	out.Issues = found.list(model.InvalidAdvertisement, "")
	return out
}

// objectName reads a name as it is typed. No object's name has a capital or a space.
func objectName(text string) string { return strings.ToLower(strings.TrimSpace(text)) }

func objectNames(texts []string) []string {
	var names []string
	for _, text := range texts {
		names = appendNew(names, objectName(text))
	}
	return names
}

// parseSelectorLeniently leaves out each requirement that it cannot read, and so matches at least what was meant.
// It returns nil for a selector that is not given.
func parseSelectorLeniently(found *issues, name string, in *api.LabelSelector) labels.Selector {
	if in == nil {
		return nil
	}
	var parts []metav1.LabelSelector
	for _, key := range slices.Sorted(maps.Keys(in.MatchLabels)) {
		parts = append(parts, metav1.LabelSelector{MatchLabels: map[string]string{key: in.MatchLabels[key]}})
	}
	for _, expression := range in.Standard().MatchExpressions {
		parts = append(parts, metav1.LabelSelector{MatchExpressions: []metav1.LabelSelectorRequirement{expression}})
	}
	selector := labels.NewSelector()
	for _, part := range parts {
		parsed, err := metav1.LabelSelectorAsSelector(&part)
		if err != nil {
			found.add(name, "%v; correct it", err)
			continue
		}
		requirements, _ := parsed.Requirements()
		selector = selector.Add(requirements...)
	}
	return selector
}

// refuseEmptyList is for a list whose absence widens, so that removing its last name does not.
func refuseEmptyList(found *issues, field string, names []string, preset string) {
	if names != nil && len(names) == 0 {
		found.add(field, "the list is empty; give a name or, for %s, remove the field", preset)
	}
}

func parseBGPAdvertisement(found *issues, in *api.BGPAdvertisement) *model.BGPAdvertisement {
	out := &model.BGPAdvertisement{Peers: objectNames(in.Peers)}
	refuseEmptyList(found, "spec.bgp.peers", in.Peers, "every peer")
	var err error
	out.Communities, err = parseCommunities(strings.Join(in.Communities, ","))
	if err != nil {
		found.add("spec.bgp.communities", "%v", err)
	}
	if preference := in.LocalPreference; preference != nil {
		if *preference < 0 || *preference > math.MaxUint32 {
			found.add("spec.bgp.localPreference", "%d is not usable: give a number from 0 to %d",
				*preference, uint32(math.MaxUint32))
		}
		out.LocalPreference = model.Some(uint32(*preference))
	}
	if in.Aggregate == nil {
		return out
	}
	out.Aggregate = model.PerFamily[int]{in.Aggregate.IPv4, in.Aggregate.IPv6}
	for _, family := range model.Families {
		longest := model.PerFamily[int]{32, 128}[family]
		if bits := out.Aggregate[family]; bits < 0 || bits > longest {
			found.add("spec.bgp.aggregate."+strings.ToLower(family.String()),
				"%d is not usable: give a prefix length from 1 to %d", bits, longest)
		}
	}
	return out
}

func parseLayer2Links(found *issues, names []string) model.Layer2Links {
	links := model.Layer2Links{BySubnet: len(names) == 0}
	refuseEmptyList(found, "spec.layer2.interfaces", names, "the links whose subnet holds the VIP")
	for i, text := range names {
		links.Names = appendNew(links.Names, linkName(found, fmt.Sprintf("spec.layer2.interfaces[%d]", i), text))
	}
	slices.Sort(links.Names)
	return links
}

// linkName checks what the kernel does.
func linkName(found *issues, field, text string) string {
	const maxLength = 15
	name := strings.TrimSpace(text)
	if name == "" || len(name) > maxLength || strings.ContainsAny(name, "/: \t\n\v\f\r\x00") {
		found.add(field, "%s is not usable: give one link's name, as \"ip link\" shows it", model.Quote(text))
	}
	return name
}

// PoolAddresses keeps what an Advertisement needs of an AddressPool. What is wrong with it, the allocator reports.
func PoolAddresses(in *unstructured.Unstructured) *model.PoolAddresses {
	pool := ForAllocator{}.UnstructuredPool(in)
	listed, _, _ := unstructured.NestedSlice(in.Object, "spec", "addresses") // none, if it has the wrong type
	return &model.PoolAddresses{
		Name:       in.GetName(),
		Created:    pool.Created,
		Labels:     model.PackLabels(in.GetLabels()),
		Ranges:     pool.Ranges,
		Incomplete: len(pool.Ranges) < max(1, len(listed)),
	}
}

// NamespaceLabels keeps a Namespace's labels.
func NamespaceLabels(in *corev1.Namespace) *model.Labels { return new(model.PackLabels(in.Labels)) }
