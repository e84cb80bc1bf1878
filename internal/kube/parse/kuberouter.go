package parse

import (
	"errors"
	"slices"
	"strings"

	"github.com/fairlead-lb/fairlead/internal/model"
)

// kube-router's Service annotations. Each yields to ours.
const (
	routerScheduler  = "kube-router.io/service.scheduler"
	routerSchedFlags = "kube-router.io/service.schedflags"
	routerLocal      = "kube-router.io/service.local"
	routerDSR        = "kube-router.io/service.dsr"
	routerSkipLBIPs  = "kube-router.io/service.skiplbips"
	// These ask for what every Service gets.
	routerHairpin         = "kube-router.io/service.hairpin"
	routerHairpinExternal = "kube-router.io/service.hairpin.externalips"
)

// routerProxyName marks the Services that kube-router serves and kube-proxy does not. Fairlead replaces both.
const routerProxyName = "kube-router"

var routerAdvertise = model.PerKind[string]{
	model.ClusterIP:      "kube-router.io/service.advertise.clusterip",
	model.LoadBalancerIP: "kube-router.io/service.advertise.loadbalancerip",
	model.ExternalIP:     "kube-router.io/service.advertise.externalip",
}

func (s *serviceParser) kubeRouterScheduler() {
	s.out.Scheduler, _ = annotation(&s.issues, s.in.Annotations, model.ParseScheduler, routerScheduler)
	if s.out.Scheduler == model.MaglevHash {
		hashPort, _ := annotation(&s.issues, s.in.Annotations, parseSchedFlags, routerSchedFlags)
		s.out.HashSourceOnly = !hashPort
	}
}

// parseSchedFlags looks for flag-2. The fallback of flag-1 is always on, and no scheduler reads flag-3.
func parseSchedFlags(text string) (hashPort bool, err error) {
	for flag := range listItems(strings.ToLower(text)) {
		switch flag {
		case "flag-2":
			hashPort = true
		case "flag-1", "flag-3":
		default:
			return false, errors.New("give flag-1, flag-2 or both")
		}
	}
	return hashPort, nil
}

func (s *serviceParser) kubeRouterAdvertise(kind model.FrontendKind) model.AdvertiseRequest {
	name := routerAdvertise[kind]
	text, present := s.in.Annotations[name]
	if !present {
		return model.AdvertiseUnstated
	}
	advertise, err := parseBool(strings.TrimSpace(text))
	if err != nil {
		s.add("annotation "+name, "%s counts as false, as in kube-router: %v", model.Quote(text), err)
	}
	if advertise {
		return model.AdvertiseRequested
	}
	return model.AdvertiseDeclined
}

// skipsIngress reports whether a Service's load balancer IPs are neither served nor advertised.
// kube-router asks only whether the annotation is there.
func skipsIngress(annotations map[string]string) bool {
	_, present := annotations[routerSkipLBIPs]
	overruled, _ := parseBool(strings.TrimSpace(annotations[annotationAdvertise]))
	return present && !overruled
}

// kubeRouterSkipsIngress is [skipsIngress], with an issue for a value that seems to say the opposite.
func (s *serviceParser) kubeRouterSkipsIngress() bool {
	if !skipsIngress(s.in.Annotations) {
		return false
	}
	text := s.in.Annotations[routerSkipLBIPs]
	skip, err := parseBool(strings.TrimSpace(text))
	if err == nil && !skip {
		s.add("annotation "+routerSkipLBIPs, "%s counts as true, as any value does in kube-router; "+
			"remove it to have the load balancer IPs served", model.Quote(text))
	}
	return true
}

func (s *serviceParser) kubeRouterPolicies() {
	if local, _ := annotation(&s.issues, s.in.Annotations, parseBool, routerLocal); local {
		s.out.ExternalPolicy = model.PolicyLocal
	}
	if _, present := s.in.Annotations[routerDSR]; present {
		s.add("annotation "+routerDSR, "direct server return is not supported, so replies pass through the node; "+
			"remove it, and set externalTrafficPolicy to Local to keep the client's address")
	}
	s.unknownKubeRouterAnnotations()
}

// unknownKubeRouterAnnotations catches a misspelt name, and one that a later kube-router adds.
func (s *serviceParser) unknownKubeRouterAnnotations() {
	known := []string{
		routerScheduler, routerSchedFlags, routerLocal, routerDSR, routerSkipLBIPs,
		routerHairpin, routerHairpinExternal,
	}
	var unknown []string
	for name := range s.in.Annotations {
		isKnown := slices.Contains(known, name) || slices.Contains(routerAdvertise[:], name)
		if strings.HasPrefix(name, "kube-router.io/") && !isKnown {
			unknown = append(unknown, name)
		}
	}
	slices.Sort(unknown)
	for _, name := range unknown {
		s.add("metadata.annotations", "%s is not one that Fairlead knows of kube-router's, and is ignored; "+
			"check its spelling", model.Quote(name))
	}
}
