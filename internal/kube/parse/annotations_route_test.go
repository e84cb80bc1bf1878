package parse

import (
	"testing"

	corev1 "k8s.io/api/core/v1"

	"github.com/fairlead-lb/fairlead/internal/expect"
	"github.com/fairlead-lb/fairlead/internal/model"
)

func parseLimited(limits model.ServiceLimits, class *string, annotations map[string]string) *model.Service {
	in := &corev1.Service{Spec: corev1.ServiceSpec{
		Type:              corev1.ServiceTypeLoadBalancer,
		ClusterIP:         "10.96.0.9",
		LoadBalancerClass: class,
	}}
	in.Annotations = annotations
	return Parser{Limits: limits}.Service(in)
}

func TestRefusedCommunitiesAreLeftOutAndNamed(t *testing.T) {
	own, err := model.ParseCommunityPattern("65000:*")
	if err != nil {
		t.Fatal(err)
	}
	var limits model.ServiceLimits
	limits.Communities = model.Allowlist[model.CommunityPattern]{Limited: true, Items: []model.CommunityPattern{own}}
	got := parseLimited(limits, nil, map[string]string{annotationCommunities: "Blackhole, 65000:7 65000:7:1"})
	expect.Equal(t, []model.Community{{Parts: [3]uint32{65000, 7}}}, got.Attributes.Communities)
	oneIssue(t, got.Issues, model.InvalidService,
		annotationCommunities, "Blackhole,65000:7:1", "--service-communities")

	oneIssue(t, parseLimited(limits, nil, map[string]string{annotationCommunities: "65000:7"}).Issues, "")
}

func TestRefusedAttributesAreIgnoredAndNamed(t *testing.T) {
	var limits model.ServiceLimits
	limits.Attributes = model.Allowlist[model.AttributeName]{Limited: true, Items: []model.AttributeName{"med"}}
	got := parseLimited(limits, nil,
		map[string]string{annotationLocalPreference: "200", annotationMED: "5", annotationPrepend: "2"})
	expect.Equal(t, model.Attributes{MED: model.Some[uint32](5)}, got.RouteAttributes())
	oneIssue(t, got.Issues, model.InvalidService, annotationLocalPreference, annotationPrepend, "--service-attributes")
}

func TestNoAnnotationOverrulesABarredClass(t *testing.T) {
	limits := model.ServiceLimits{Classes: model.Allowlist[string]{Limited: true, Items: []string{model.UnsetClass}}}
	other := new("example.com/other")
	barred := model.PerKind[model.AdvertiseRequest]{model.LoadBalancerIP: model.AdvertiseBarredByClass}
	expect.Equal(t, model.PerKind[model.AdvertiseRequest]{}, parseLimited(limits, nil, nil).AdvertiseRequests)

	got := parseLimited(limits, other, nil)
	expect.Equal(t, barred, got.AdvertiseRequests)
	oneIssue(t, got.Issues, "")
	for _, name := range []string{annotationAdvertise, routerAdvertise[model.LoadBalancerIP]} {
		got := parseLimited(limits, other, map[string]string{name: "true"})
		expect.Equal(t, barred, got.AdvertiseRequests)
		oneIssue(t, got.Issues, model.InvalidService, name, "--advertise-classes", *other)
	}
}

func TestSpeakerOnlyLeavesOutWhatKubeProxyDoesNotServe(t *testing.T) {
	in := &corev1.Service{Spec: corev1.ServiceSpec{ClusterIP: "10.96.0.9"}}
	in.Labels = map[string]string{labelProxyName: routerProxyName}
	expect.Equal(t, false, Parser{}.Service(in) == nil)
	expect.Equal(t, true, Parser{SpeakerOnly: true}.Service(in) == nil)
}
