package parse

import (
	"fmt"
	"testing"
	"time"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/fairlead-lb/fairlead/internal/api"
	"github.com/fairlead-lb/fairlead/internal/expect"
	"github.com/fairlead-lb/fairlead/internal/model"
)

func customObject(t *testing.T, spec string) *unstructured.Unstructured {
	t.Helper()
	const head = `kind: Any, metadata: {name: a, uid: u, creationTimestamp: "2024-05-01T12:00:00Z"}`
	return overlay(t, &unstructured.Unstructured{}, "{"+head+", spec: "+spec+"}")
}

func TestUnstructuredPeerIsReadAsATypedOne(t *testing.T) {
	const spec = `{address: 10.0.1.1, asn: 4200000000, port: 1179, bfd: {multiplier: 5}, fromALaterVersion: 1}`
	want := Parser{}.Peer(overlay(t, &api.BGPPeer{}, `{metadata: {name: a, uid: u},
		spec: {address: 10.0.1.1, asn: 4200000000, port: 1179, bfd: {multiplier: 5}}}`))
	want.Created = time.Date(2024, time.May, 1, 12, 0, 0, 0, time.UTC)
	expect.Alike(t, want, Parser{}.UnstructuredPeer(customObject(t, spec)))
}

func TestPeerFieldOfTheWrongTypeIsAnIssue(t *testing.T) {
	for field, words := range map[string][]string{
		`passwordSecret: tor`:      {"spec.passwordSecret", "wrong type", "apply the CRD"},
		`prefixes: 203.0.113.0/24`: {"spec.prefixes", "wrong type"},
		`bfd: {multiplier: many}`:  {"spec.bfd", "wrong type"},
		`port: 4294967475`:         {"spec.port", "65535"}, // 179 in 32 bits
	} {
		got := Parser{}.UnstructuredPeer(customObject(t, "{address: 10.0.1.1, asn: 1, "+field+"}"))
		oneIssue(t, got.Issues, model.InvalidPeer, words...)
		expect.Alike(t, "u", got.Origin.UID)
	}
	oneIssue(t, Parser{}.UnstructuredPeer(customObject(t, "text")).Issues, model.InvalidPeer, "spec: it is not")
}

func TestPoolWithAFieldOfTheWrongTypeSelectsNothing(t *testing.T) {
	sound := ForAllocator{}.UnstructuredPool(customObject(t, `{addresses: [192.0.2.1]}`))
	oneIssue(t, sound.Issues, model.InvalidPool)
	expect.Alike(t, true, sound.Services.Matches(labels.Set{}))

	got := ForAllocator{}.UnstructuredPool(customObject(t, `{addresses: [192.0.2.1], namespaceSelector: team=a}`))
	oneIssue(t, got.Issues, model.InvalidPool, "spec.namespaceSelector", "wrong type")
	expect.Alike(t, false, got.Services.Matches(labels.Set{}))
	expect.Alike(t, "[192.0.2.1-192.0.2.1]", fmt.Sprint(got.Ranges))
}
