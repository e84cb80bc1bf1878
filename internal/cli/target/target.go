// Package target reads the arguments that name a Service, in kubectl's forms or as an address, and finds it.
package target

import (
	"cmp"
	"fmt"
	"net/netip"
	"slices"
	"strings"

	"github.com/fairlead-lb/fairlead/internal/model"
)

// Usage is the forms of the argument, for a command's help.
const Usage = "[svc/]NAME|NAMESPACE/NAME|ADDRESS[:PORT]"

// Target is a name or an address.
type Target struct {
	// Names are the readings of a name, the preferred first. An empty namespace stands for all.
	Names []model.NamespacedName
	// At is an address. Port 0 stands for any.
	At netip.AddrPort
	// Protocol is that of the port, if it was given.
	Protocol model.Optional[model.Protocol]

	// qualified says that the name was written with its namespace.
	qualified bool
}

// Namespaces says where a name is looked for.
type Namespaces struct {
	Flag    string // -n
	All     bool   // -A
	Default string
}

// IsKind reports whether a word is one of kubectl's for a Service.
func IsKind(word string) bool { return slices.Contains([]string{"svc", "service", "services"}, word) }

// isWorkload reports whether a name is how kubectl names pods, or what runs them. It can also be a Service's,
// in a namespace of such a name.
func isWorkload(name model.NamespacedName) bool {
	return slices.Contains([]string{
		"po", "pod", "pods", "deploy", "deployment", "deployments", "sts", "statefulset", "statefulsets",
		"ds", "daemonset", "daemonsets", "rs", "replicaset", "replicasets",
	}, name.Namespace)
}

func workloadError(name model.NamespacedName) error {
	return fmt.Errorf("%s is not a Service; give the Service that selects its pods, as svc/NAME", name)
}

// Parse reads a command's arguments, whatever their case.
func Parse(args []string, in Namespaces) (Target, error) {
	words := strings.Fields(strings.ToLower(strings.Join(args, " ")))
	hasKind := len(words) == 2 && IsKind(words[0])
	if hasKind {
		words = words[1:]
	}
	invalid := fmt.Errorf("%s cannot name a Service; give NAME, svc/NAME, NAMESPACE/NAME, "+
		"or an IP address with or without a port", model.Quote(strings.Join(args, " ")))
	if len(words) != 1 {
		return Target{}, invalid
	}
	address, protocol := cutProtocol(words[0])
	if at, isAddress := parseAddress(address); isAddress && (at.Port() != 0 || !protocol.Set) {
		return Target{At: at, Protocol: protocol}, nil
	}
	written, err := model.ParseNamespacedName(words[0])
	if err != nil {
		return Target{}, invalid
	}
	usual := model.NamespacedName{Namespace: cmp.Or(in.Flag, in.Default), Name: written.Name}
	if in.All {
		usual.Namespace = ""
	}
	prefixIsKind := IsKind(written.Namespace) && !hasKind
	switch {
	case !strings.Contains(words[0], "/"), prefixIsKind && (in.Flag != "" || in.All):
		return Target{Names: []model.NamespacedName{usual}}, nil
	case prefixIsKind:
		// A namespace can be called svc, and scripts have named its Services so since the first release.
		return Target{Names: []model.NamespacedName{written, usual}}, nil
	case in.Flag != "" && in.Flag != written.Namespace && isWorkload(written):
		return Target{}, workloadError(written)
	case in.Flag != "" && in.Flag != written.Namespace:
		return Target{}, fmt.Errorf("%s is not in the namespace %s; give it as NAME, or drop -n", written, in.Flag)
	}
	return Target{Names: []model.NamespacedName{written}, qualified: true}, nil
}

// cutProtocol reads the end of a frontend as the commands print it, such as 203.0.113.1:80/tcp.
func cutProtocol(text string) (string, model.Optional[model.Protocol]) {
	for _, protocol := range []model.Protocol{model.TCP, model.UDP, model.SCTP} {
		if rest, found := strings.CutSuffix(text, "/"+protocol.String()); found {
			return rest, model.Some(protocol)
		}
	}
	return text, model.Optional[model.Protocol]{}
}

func parseAddress(text string) (netip.AddrPort, bool) {
	if prefix, err := netip.ParsePrefix(text); err == nil && prefix.IsSingleIP() { // as a router shows it
		return netip.AddrPortFrom(prefix.Addr().Unmap(), 0), true
	}
	return model.ParseAddrOrAddrPort(text)
}

// Namespace is the likeliest one of a name. It is empty for an address.
func (t Target) Namespace() string {
	if len(t.Names) == 0 {
		return ""
	}
	return t.Names[len(t.Names)-1].Namespace
}

// Address is At as a person writes it.
func (t Target) Address() string {
	if t.At.Port() == 0 {
		return t.At.Addr().String()
	}
	return t.At.String()
}
