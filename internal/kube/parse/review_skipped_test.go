package parse

import (
	"testing"

	corev1 "k8s.io/api/core/v1"

	"github.com/fairlead-lb/fairlead/internal/expect"
)

func TestAddressThatIsLeftAloneIsNotRefused(t *testing.T) {
	const unrelatedIssue = routerDSR + ": tunnel, "
	for annotations, refused := range map[string]bool{
		unrelatedIssue: true,
		unrelatedIssue + routerSkipLBIPs + `: "true"`:               false,
		routerSkipLBIPs + `: "false"`:                               false,
		routerSkipLBIPs + `: "true", fairlead.io/advertise: "true"`: true,
	} {
		// The Service lacks the address's family.
		got := ObservedService(overlay(t, &corev1.Service{}, `
metadata: {annotations: {`+annotations+`}}
spec: {type: LoadBalancer, clusterIP: 10.96.0.1}
status: {loadBalancer: {ingress: [{ip: "2001:db8::1"}]}}`), "")
		expect.Equal(t, refused, got.Skipped.IsValid())
	}
}
