package parse

import (
	"errors"
	"strings"

	"github.com/fairlead-lb/fairlead/internal/model"
)

// kube-router's Service annotations. Each yields to ours.
const (
	routerScheduler  = "kube-router.io/service.scheduler"
	routerSchedFlags = "kube-router.io/service.schedflags"
	routerLocal      = "kube-router.io/service.local"
	routerDSR        = "kube-router.io/service.dsr"
)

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
	advertise, ok := annotation(&s.issues, s.in.Annotations, parseBool, routerAdvertise[kind])
	switch {
	case !ok:
		return model.AdvertiseUnstated
	case advertise:
		return model.AdvertiseRequested
	}
	return model.AdvertiseDeclined
}

func (s *serviceParser) kubeRouterPolicies() {
	if local, _ := annotation(&s.issues, s.in.Annotations, parseBool, routerLocal); local {
		s.out.ExternalPolicy = model.PolicyLocal
	}
	if _, present := s.in.Annotations[routerDSR]; present {
		s.add("annotation "+routerDSR, "direct server return is not supported, so replies pass through the node; "+
			"remove it, and set externalTrafficPolicy to Local to keep the client's address")
	}
}
