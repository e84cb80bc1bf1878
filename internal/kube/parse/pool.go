package parse

import (
	"errors"
	"fmt"
	"strings"

	"go4.org/netipx"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/utils/ptr"

	"github.com/fairlead-lb/fairlead/internal/api"
	"github.com/fairlead-lb/fairlead/internal/model"
)

// Pool parses an AddressPool. A bad range is left out, and a bad selector selects nothing.
func (ForAllocator) Pool(in *api.AddressPool) *model.Pool {
	var found issues
	out := &model.Pool{
		Object:     objectOf(model.PoolObject, in),
		Generation: in.Generation,
		Created:    in.CreationTimestamp.UTC(),
		AutoAssign: ptr.Deref(in.Spec.AutoAssign, true),
		AvoidBuggy: in.Spec.AvoidBuggyIPs,
		Namespaces: parseUnion(&found, "spec.namespaceSelector", in.Spec.NamespaceSelector),
		Services:   parseUnion(&found, "spec.serviceSelector", in.Spec.ServiceSelector),
	}
	if in.Spec.Priority > 0 {
		out.Priority = model.Some(in.Spec.Priority)
	} else if in.Spec.Priority < 0 {
		found.add("spec.priority", "%d is ignored: give a number from 1, which is tried first", in.Spec.Priority)
	}
	for i, text := range in.Spec.Addresses {
		if r, err := parseRange(text); err == nil {
			out.Ranges = append(out.Ranges, r)
		} else {
			found.add(fmt.Sprintf("spec.addresses[%d]", i), "%s is refused: %v", model.Quote(text), err)
		}
	}
	out.Issues = found.list(model.InvalidPool, "")
	return out
}

func parseUnion(found *issues, name string, in *api.SelectorUnion) model.Selector {
	if in == nil {
		return labels.Everything()
	}
	if len(in.Or) == 0 {
		return parseSelector(found, name, &in.LabelSelector)
	}
	union := model.SelectorUnion{parseAlternative(found, name, &in.LabelSelector)}
	for i := range in.Or {
		union = append(union, parseAlternative(found, fmt.Sprintf("%s.or[%d]", name, i), &in.Or[i]))
	}
	return union
}

// parseAlternative refuses an empty one: it would select everything, and nobody who means that lists others.
func parseAlternative(found *issues, name string, in *api.LabelSelector) labels.Selector {
	if len(in.MatchLabels)+len(in.MatchExpressions) == 0 {
		found.add(name, "an empty selector among others is ignored; give it a label, or put another in its place")
		return labels.Nothing()
	}
	return parseSelector(found, name, in)
}

func parseSelector(found *issues, name string, in *api.LabelSelector) labels.Selector {
	if in == nil {
		return labels.Everything()
	}
	selector, err := metav1.LabelSelectorAsSelector(in.Standard())
	if err != nil {
		found.add(name, "%v; correct it", err)
		return labels.Nothing()
	}
	return selector
}

// dashes are what editors make of a hyphen.
var dashes = strings.NewReplacer("\u2013", "-", "\u2014", "-", "\u2212", "-")

var spacedSlashes = strings.NewReplacer(" / ", "/", " /", "/", "/ ", "/")

// parseRange reads a CIDR, a first and a last address, or one address.
func parseRange(text string) (netipx.IPRange, error) {
	text = dashes.Replace(strings.Join(strings.Fields(text), " "))
	first, last, ranged := strings.Cut(text, "-")
	if prefix, ok := parsePrefix(spacedSlashes.Replace(text)); ok {
		first = prefix.Addr().String()
		last = netipx.PrefixLastIP(prefix).String()
	} else if !ranged {
		last = first
	}
	from, fromOK := parseAddr(first)
	to, toOK := parseAddr(last)
	r := netipx.IPRangeFrom(from, to)
	switch {
	case !fromOK || !toOK:
		return r, errors.New("give one range of routable unicast addresses, " +
			"as a CIDR such as 203.0.113.0/24, or as first-last with both in full")
	case from.Is4() != to.Is4():
		return r, errors.New("it mixes IPv4 and IPv6; give one range for each")
	case to.Less(from):
		return r, errors.New("it ends before it starts; put the lower address first")
	}
	return r, nil
}
