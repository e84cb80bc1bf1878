package parse

import (
	"slices"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"

	"github.com/fairlead-lb/fairlead/internal/expect"
	"github.com/fairlead-lb/fairlead/internal/model"
)

func withAnnotations(t *testing.T, annotations string) *model.Service {
	annotations = strings.ReplaceAll(annotations, "~", "kube-router.io/service")
	return Parser{}.Service(overlay(t, &corev1.Service{},
		"{spec: {clusterIP: 10.96.0.1}, metadata: {annotations: {"+annotations+"}}}"))
}

func TestKubeRouterAnnotationsKeepTheirMeaning(t *testing.T) {
	for annotations, change := range map[string]func(*model.Service){
		`~.scheduler: lc, ~.schedflags: flag-2`: func(s *model.Service) {
			s.Scheduler = "lc"
		},
		`~.scheduler: mh`: func(s *model.Service) {
			s.Scheduler = "mh"
			s.HashSourceOnly = true
		},
		`~.scheduler: mh, ~.schedflags: "flag-1, Flag-2"`: func(s *model.Service) {
			s.Scheduler = "mh"
		},
		`~.scheduler: sh, fairlead.io/scheduler: mh`: func(s *model.Service) {
			s.Scheduler = "mh"
		},
		`~.local: "true"`: func(s *model.Service) {
			s.ExternalPolicy = model.PolicyLocal
		},
		`~.local: "false"`: func(*model.Service) {},
		`~.advertise.clusterip: "true"`: func(s *model.Service) {
			s.AdvertiseRequests[model.ClusterIP] = model.AdvertiseRequested
		},
		`~.advertise.externalip: "True"`: func(s *model.Service) {
			s.AdvertiseRequests[model.ExternalIP] = model.AdvertiseRequested
		},
		`~.advertise.loadbalancerip: "false"`: func(s *model.Service) {
			s.AdvertiseRequests[model.LoadBalancerIP] = model.AdvertiseDeclined
		},
		`~.advertise.loadbalancerip: "false", fairlead.io/advertise: "true"`: func(*model.Service) {},
		`~.advertise.clusterip: "true", fairlead.io/advertise: "true"`: func(s *model.Service) {
			s.AdvertiseRequests[model.ClusterIP] = model.AdvertiseRequested
		},
	} {
		t.Run(annotations, func(t *testing.T) {
			want := withAnnotations(t, "")
			change(want)
			expect.Alike(t, want, withAnnotations(t, annotations))
		})
	}
}

func TestKubeRouterAnnotationsThatCannotBeHonouredAreNamed(t *testing.T) {
	oneIssue(t, withAnnotations(t, `~.dsr: tunnel`).Issues, model.InvalidService, "service.dsr", "not supported")
	oneIssue(t, withAnnotations(t, `~.scheduler: mh, ~.schedflags: mh-port, ~.local: "yes"`).Issues,
		model.InvalidService, "flag-2", "true or false")
}

func TestUnknownKubeRouterAnnotationIsNamed(t *testing.T) {
	oneIssue(t, withAnnotations(t, `~.advertise.loadbalancer: "false"`).Issues, model.InvalidService,
		"service.advertise.loadbalancer", "spelling")
	oneIssue(t, withAnnotations(t, `~.hairpin: "", ~.hairpin.externalips: ""`).Issues, model.InvalidService)
}

func TestAdvertiseValueThatKubeRouterCannotReadWithholds(t *testing.T) {
	for _, value := range []string{`"no"`, `"off"`, `""`} {
		got := withAnnotations(t, "~.advertise.loadbalancerip: "+value)
		expect.Equal(t, model.AdvertiseDeclined, got.AdvertiseRequests[model.LoadBalancerIP])
		oneIssue(t, got.Issues, model.InvalidService, "counts as false", "give true or false")
	}
}

func TestSkipLBIPsLeavesOutOnlyTheLoadBalancerIPs(t *testing.T) {
	for _, c := range []struct {
		annotations string
		want, issue []string
	}{
		{annotations: `other: ""`, want: []string{"203.0.113.1"}},
		{annotations: routerSkipLBIPs + `: "true"`},
		{annotations: routerSkipLBIPs + `: ""`},
		{annotations: routerSkipLBIPs + `: "false"`, issue: []string{"counts as true", "remove it"}},
		{annotations: routerSkipLBIPs + `: "true", fairlead.io/advertise: "true"`, want: []string{"203.0.113.1"}},
	} {
		got := Parser{}.Service(overlay(t, &corev1.Service{}, `
metadata: {annotations: {`+c.annotations+`}}
spec: {type: LoadBalancer, clusterIP: 10.96.0.1, externalIPs: [203.0.113.2]}
status: {loadBalancer: {ingress: [{ip: 203.0.113.1}]}}`))
		expect.Alike(t, addrs(c.want...), got.LoadBalancerIPs)
		expect.Alike(t, addrs("203.0.113.2"), got.ExternalIPs)
		oneIssue(t, got.Issues, model.InvalidService, c.issue...)
	}
}

func TestServiceLabelledForKubeRouterIsServed(t *testing.T) {
	for proxy, want := range map[string]bool{"kube-router": true, "other": false} {
		got := Parser{}.Service(overlay(t, &corev1.Service{},
			"{spec: {clusterIP: 10.96.0.1}, metadata: {labels: {"+labelProxyName+": "+proxy+"}}}"))
		expect.Equal(t, want, got != nil)
	}
}

func TestSkippedLoadBalancerIPDoesNotSlipPastTheSourceRangesAsAnExternalIP(t *testing.T) {
	got := Parser{}.Service(overlay(t, apiService(), `{
		metadata: {annotations: {`+routerSkipLBIPs+`: "true"}},
		spec: {type: LoadBalancer, externalIPs: [192.0.2.7, 192.0.2.8], loadBalancerSourceRanges: [10.0.0.0/8]},
		status: {loadBalancer: {ingress: [{ip: 192.0.2.7}]}}}`))
	expect.Alike(t, addrs("192.0.2.8"), slices.Concat(got.ExternalIPs, got.LoadBalancerIPs))
}
