package parse

import (
	"errors"
	"fmt"
	"iter"
	"slices"
	"strconv"
	"strings"
	"unicode"

	"github.com/fairlead-lb/fairlead/internal/model"
)

const (
	annotationPrefix          = "fairlead.io/"
	annotationScheduler       = "fairlead.io/scheduler"
	annotationAdvertise       = "fairlead.io/advertise"
	annotationCommunities     = "fairlead.io/communities"
	annotationLocalPreference = "fairlead.io/local-preference"
	annotationMED             = "fairlead.io/med"
	annotationPrepend         = "fairlead.io/as-path-prepend"
	annotationAffinity        = "fairlead.io/affinity"
)

// The annotations that predate the Service's fields, the newer spelling first.
var (
	legacyTolerateUnready = []string{"service.alpha.kubernetes.io/tolerate-unready-endpoints"}
	legacyExternalTraffic = []string{
		"service.beta.kubernetes.io/external-traffic",
		"service.alpha.kubernetes.io/external-traffic",
	}
	legacyHealthPort = []string{
		"service.beta.kubernetes.io/healthcheck-nodeport",
		"service.alpha.kubernetes.io/healthcheck-nodeport",
	}
)

// annotation parses the first of the named annotations that is present. A bad
// value is an issue, and counts as absent.
func annotation[T any](
	found *issues, all map[string]string, parse func(string) (T, error), names ...string,
) (T, bool) {
	var none T
	for _, name := range names {
		text, present := all[name]
		if !present {
			continue
		}
		if len(text) > maxAnnotationLength {
			found.add("annotation "+name, "%s is ignored: give at most %d bytes",
				model.Quote(text), maxAnnotationLength)
			return none, false
		}
		parsed, err := parse(strings.TrimSpace(text))
		if err != nil {
			found.add("annotation "+name, "%s is ignored: %v", model.Quote(text), err)
			return none, false
		}
		return parsed, true
	}
	return none, false
}

func (s *serviceParser) annotations() {
	if scheduler, ok := annotation(&s.issues, s.in.Annotations, model.ParseScheduler, annotationScheduler); ok {
		s.out.Scheduler = scheduler
	} else {
		s.kubeRouterScheduler()
	}
	s.kubeRouterPolicies()
	s.routeAnnotations()
	s.unknownAnnotations()
	if s.LegacyAnnotations {
		s.legacyAnnotations()
	}
}

// serviceAnnotations is every annotation of ours that a Service can have.
var serviceAnnotations = []string{
	annotationScheduler, annotationAdvertise, annotationCommunities,
	annotationLocalPreference, annotationMED, annotationPrepend, annotationAffinity,
	annotationsPool[0], annotationsAddresses[0], annotationsSharing[0],
}

// unknownKeys returns the keys under the prefixes that are not known, sorted.
// The API server lets capitals through in an annotation's prefix too.
func unknownKeys(all map[string]string, known []string, prefixes ...string) []string {
	var unknown []string
	for name := range all {
		prefix, _, _ := strings.Cut(strings.ToLower(name), "/")
		if slices.Contains(prefixes, prefix+"/") && !slices.Contains(known, name) {
			unknown = append(unknown, name)
		}
	}
	slices.Sort(unknown)
	return unknown
}

// unknownAnnotations catches a misspelt name, which would otherwise do nothing in silence.
func (s *serviceParser) unknownAnnotations() {
	for _, name := range unknownKeys(s.in.Annotations, serviceAnnotations, annotationPrefix) {
		s.add("metadata.annotations", "%s is not one of Fairlead's, and is ignored; check its spelling",
			model.Quote(name))
	}
}

func parseAffinity(text string) (singleNode bool, err error) {
	if !strings.EqualFold(text, "single-node") {
		return false, errors.New("give single-node, or remove the annotation")
	}
	return true, nil
}

func upTo[T uint8 | uint32](limit T) func(string) (T, error) {
	return func(text string) (T, error) {
		value, err := strconv.ParseUint(text, 10, 32)
		if err != nil || value > uint64(limit) {
			return 0, fmt.Errorf("give a whole number from 0 to %d", limit)
		}
		return T(value), nil
	}
}

// listItems yields the items of a list that is separated by commas or spaces.
func listItems(text string) iter.Seq[string] {
	return strings.FieldsFuncSeq(text, func(r rune) bool { return r == ',' || unicode.IsSpace(r) })
}

func parseCommunities(text string) ([]model.Community, error) {
	var communities []model.Community
	for item := range listItems(text) {
		community, err := model.ParseCommunity(item)
		if err != nil {
			return nil, fmt.Errorf("for %s, %w", model.Quote(item), err)
		}
		communities = appendNew(communities, community)
		if len(communities) > model.MaxCommunities {
			return nil, fmt.Errorf("give at most %d", model.MaxCommunities)
		}
	}
	return communities, nil
}

// legacyAnnotations lets each annotation win over its field.
func (s *serviceParser) legacyAnnotations() {
	all := s.in.Annotations
	if tolerate, ok := annotation(&s.issues, all, parseBool, legacyTolerateUnready...); ok && tolerate {
		s.out.ReadinessOverride = model.TolerateUnready
	} else if ok {
		s.out.ReadinessOverride = model.RequireServing
	}
	if policy, ok := annotation(&s.issues, all, parseLegacyPolicy, legacyExternalTraffic...); ok {
		s.out.ExternalPolicy = policy
	}
	if s.out.ExternalPolicy == model.PolicyCluster {
		s.out.HealthPort = 0
		return
	}
	if port, ok := annotation(&s.issues, all, s.parseNodePort, legacyHealthPort...); ok && port != s.out.HealthPort {
		s.out.HealthPort = port
		s.out.HealthPortUnreserved = true
	}
}

func parseBool(text string) (bool, error) {
	value, err := strconv.ParseBool(strings.ToLower(text))
	if err != nil {
		return false, errors.New("give true or false")
	}
	return value, nil
}

func parseLegacyPolicy(text string) (model.TrafficPolicy, error) {
	switch strings.ToLower(text) {
	case "onlylocal":
		return model.PolicyLocal, nil
	case "global":
		return model.PolicyCluster, nil
	}
	return 0, errors.New("give OnlyLocal or Global")
}

func (p Parser) parseNodePort(text string) (uint16, error) {
	port, err := strconv.ParseUint(text, 10, 16)
	if err != nil || !p.NodePorts.Contains(uint16(port)) {
		return 0, fmt.Errorf("give a port in the NodePort range, %s", p.NodePorts)
	}
	return uint16(port), nil
}
