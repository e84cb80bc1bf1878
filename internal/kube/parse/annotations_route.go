package parse

import (
	"math"
	"slices"
	"strings"

	"k8s.io/utils/ptr"

	"github.com/fairlead-lb/fairlead/internal/model"
)

// routeAnnotations reads what a Service asks of its routes, as far as the operator's limits let it.
func (s *serviceParser) routeAnnotations() {
	s.advertiseRequests()
	var route model.Attributes
	route.Communities = s.communities()
	route.LocalPreference = attribute(s, model.LocalPreferenceAttribute, upTo[uint32](math.MaxUint32))
	route.MED = attribute(s, model.MEDAttribute, upTo[uint32](math.MaxUint32))
	route.Prepend = attribute(s, model.PrependAttribute, upTo[uint8](maxPrepend)).Value
	if !route.Equal(model.Attributes{}) {
		s.out.Attributes = new(route)
	}
	s.out.SingleNode, _ = annotation(&s.issues, s.in.Annotations, parseAffinity, annotationAffinity)
}

func (s *serviceParser) advertiseRequests() {
	advertise, stated := annotation(&s.issues, s.in.Annotations, parseBool, annotationAdvertise)
	for _, kind := range model.RoutedKinds {
		request := s.kubeRouterAdvertise(kind)
		switch {
		case stated && !advertise:
			s.out.AdvertiseRequests[kind] = model.AdvertiseDeclined
		case !stated, request == model.AdvertiseRequested:
			s.out.AdvertiseRequests[kind] = request
		}
	}
	s.barByClass(advertise)
}

// barByClass raises no issue unless the Service asks for a route: one of another class is as a rule another's business.
func (s *serviceParser) barByClass(askedByOurs bool) {
	class := ptr.Deref(s.in.Spec.LoadBalancerClass, model.UnsetClass)
	if !s.loadBalancer() || s.Limits.Classes.Allows(class) {
		return
	}
	const refusal = "it is ignored for the load balancer IPs, as the agents' --advertise-classes lacks %s; " +
		"have the operator add that"
	switch {
	case askedByOurs:
		s.add("annotation "+annotationAdvertise, refusal, model.Quote(class))
	case s.out.AdvertiseRequests[model.LoadBalancerIP] == model.AdvertiseRequested:
		s.add("annotation "+routerAdvertise[model.LoadBalancerIP], refusal, model.Quote(class))
	}
	s.out.AdvertiseRequests[model.LoadBalancerIP] = model.AdvertiseBarredByClass
}

// communities keeps those that are allowed beside those that are not, since one such as no-export narrows the route.
func (s *serviceParser) communities() []model.Community {
	communities, ok := annotation(&s.issues, s.in.Annotations, parseCommunities, annotationCommunities)
	if !ok {
		return nil
	}
	// As the author wrote them.
	var refused []string
	for item := range listItems(s.in.Annotations[annotationCommunities]) {
		community, _ := model.ParseCommunity(item)
		if !s.Limits.AllowsCommunity(community) {
			refused = appendNew(refused, item)
		}
	}
	if len(refused) > 0 {
		s.add("annotation "+annotationCommunities, "%s is left out, as the agents' --service-communities "+
			"does not allow it; remove it, or have the operator add it", model.Quote(strings.Join(refused, ",")))
	}
	return slices.DeleteFunc(communities, func(c model.Community) bool { return !s.Limits.AllowsCommunity(c) })
}

// attribute reads the annotation that has the attribute's name.
func attribute[T uint8 | uint32](
	s *serviceParser, name model.AttributeName, parse func(string) (T, error),
) model.Optional[T] {
	key := annotationPrefix + string(name)
	if _, present := s.in.Annotations[key]; present && !s.Limits.Attributes.Allows(name) {
		s.add("annotation "+key, "it is ignored, as the agents' --service-attributes lacks %s; "+
			"remove it, or have the operator add that", name)
		return model.Optional[T]{}
	}
	value, ok := annotation(&s.issues, s.in.Annotations, parse, key)
	return model.Optional[T]{Value: value, Set: ok}
}
