package doctor

import (
	"fmt"
	"testing"

	"github.com/fairlead-lb/fairlead/internal/expect"
	"github.com/fairlead-lb/fairlead/internal/model"
	"github.com/fairlead-lb/fairlead/internal/status"
)

func TestLayer2(t *testing.T) {
	expect.Equal(t, 0, len(checkLayer2(status.Status{})))
	noKey := status.Problem{Reason: model.Layer2Failed, Message: "node node1: it has no key; give it one"}
	for want, agent := range map[string]status.Status{
		"other nodes are heard":          {Layer2: []status.Layer2Link{{Link: "eth1", OtherNodes: 2}}},
		"no other node is heard on eth1": {Layer2: []status.Layer2Link{{Link: "eth1"}}},
		"it has no key give it one":      {Node: "node1", Problems: []status.Problem{noKey}},
	} {
		found := checkLayer2(agent)
		expect.Equal(t, 1, len(found))
		expect.Says(t, fmt.Sprint(found), want)
	}
}
