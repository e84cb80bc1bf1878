package parse

import (
	"net/netip"
	"net/url"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	discoveryv1 "k8s.io/api/discovery/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"

	"github.com/fairlead-lb/fairlead/internal/model"
)

// These read whatever they can, even of an object that is wrong in other ways: its addresses are still in use.

func reservedByNode(in *corev1.Node, node *model.Node) model.Reservations {
	origin := "Node " + in.Name
	listed := func(annotation string) []netip.Addr {
		return usableAddrs(slices.Collect(listItems(in.Annotations[annotation])))
	}
	return slices.Concat(
		model.Reserve(model.UsedByPods, origin, node.PodCIDRs...),
		model.ReserveAddrs(model.UsedAsBGPSource, origin, listed(annotationSource)...),
		model.ReserveAddrs(model.UsedByPeer, origin, listed("kube-router.io/peer.ips")...))
}

// ReservedByPeer returns the address of a BGPPeer's router.
func (ForAllocator) ReservedByPeer(in *unstructured.Unstructured) *model.Reservations {
	peer := Parser{}.UnstructuredPeer(in)
	return new(model.ReserveAddrs(model.UsedByPeer, "BGPPeer "+in.GetName(), peer.Address))
}

// ReservedByServiceCIDR returns the ranges of a ServiceCIDR.
func (ForAllocator) ReservedByServiceCIDR(in *unstructured.Unstructured) *model.Reservations {
	texts, _, _ := unstructured.NestedStringSlice(in.Object, "spec", "cidrs") // the API server has checked the type
	return new(model.Reserve(model.UsedByServices, "ServiceCIDR "+in.GetName(), usablePrefixes(texts)...))
}

// ReservedByAPISlice returns the endpoints in a slice of [model.APIService].
func (ForAllocator) ReservedByAPISlice(in *discoveryv1.EndpointSlice) *model.Reservations {
	var addrs []netip.Addr
	for _, endpoint := range in.Endpoints {
		addrs = append(addrs, usableAddrs(endpoint.Addresses)...)
	}
	return new(model.ReserveAddrs(model.UsedByAPIServer, "EndpointSlice "+nameOf(in).String(), addrs...))
}

// ReservedByServer returns the address in an API server's URL, with or without its scheme. A host name gives none.
func ReservedByServer(server, origin string) model.Reservations {
	if !strings.Contains(server, "://") {
		server = "https://" + server
	}
	parsed, err := url.Parse(server)
	if err != nil {
		return nil
	}
	return model.ReserveAddrs(model.UsedByAPIServer, origin, usableAddrs([]string{parsed.Hostname()})...)
}

// ReservedByDaemonSet returns the routers, pod ranges and API server that the agents' flags name.
func (ForAllocator) ReservedByDaemonSet(in *unstructured.Unstructured) *model.Reservations {
	var pod corev1.PodSpec
	// The API server has checked the types.
	fields, _, _ := unstructured.NestedMap(in.Object, "spec", "template", "spec")
	_ = runtime.DefaultUnstructuredConverter.FromUnstructured(fields, &pod)

	origin := "the flags of DaemonSet " + in.GetName()
	var reserved model.Reservations
	for _, container := range pod.Containers {
		args := commandLine(container)
		reserved = slices.Concat(reserved,
			model.Reserve(model.UsedByPods, origin, usablePrefixes(flagValues(args, "--cluster-cidr"))...),
			model.ReserveAddrs(model.UsedByPeer, origin, usableAddrs(flagValues(args, "--peer-router-ips"))...))
		for _, server := range flagValues(args, "--master") {
			reserved = append(reserved, ReservedByServer(server, origin)...)
		}
	}
	return &reserved
}

// commandLine expands the variables whose values stand in the container's own spec.
func commandLine(container corev1.Container) []string {
	var pairs []string
	for _, variable := range slices.Backward(container.Env) { // the last of a name wins
		pairs = append(pairs, "$("+variable.Name+")", variable.Value)
	}
	variables := strings.NewReplacer(pairs...)
	var args []string
	for _, arg := range slices.Concat(container.Command, container.Args) {
		args = append(args, variables.Replace(arg))
	}
	return args
}

// flagValues returns the items in all uses of a flag, whether its value follows an equals sign or stands alone.
// Like the agent, it takes underscores for dashes, and quotes that no shell has removed.
func flagValues(args []string, flag string) []string {
	var values []string
	for i, arg := range args {
		name, value, joined := strings.Cut(arg, "=")
		if strings.ReplaceAll(name, "_", "-") != flag {
			continue
		}
		if !joined && i+1 < len(args) {
			value = args[i+1]
		}
		for item := range listItems(value) {
			values = append(values, strings.Trim(item, `"'`))
		}
	}
	return values
}

func usablePrefixes(texts []string) []netip.Prefix {
	var prefixes []netip.Prefix
	for _, text := range texts {
		if prefix, ok := parsePrefix(text); ok {
			prefixes = append(prefixes, prefix)
		}
	}
	return prefixes
}
