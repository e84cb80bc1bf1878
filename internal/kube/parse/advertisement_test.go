package parse

import (
	"testing"

	"github.com/fairlead-lb/fairlead/internal/model"
)

func TestEmptyListDoesNotPassForAnAbsentOne(t *testing.T) {
	for spec, words := range map[string][]string{
		`{bgp: {}}`:                  nil,
		`{bgp: {peers: []}}`:         {"spec.bgp.peers", "remove the field"},
		`{layer2: {}}`:               nil,
		`{layer2: {interfaces: []}}`: {"spec.layer2.interfaces", "remove the field"},
	} {
		oneIssue(t, UnstructuredAdvertisement(customObject(t, spec)).Issues, model.InvalidAdvertisement, words...)
	}
}
