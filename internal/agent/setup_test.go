package agent_test

import (
	"testing"
	"time"

	"github.com/fairlead-lb/fairlead/internal/expect"
	"github.com/fairlead-lb/fairlead/internal/model"
)

func TestNodePortRangesOfAnotherNodeAreAProblemOfThisOne(t *testing.T) {
	for ranges, want := range map[string]int{
		"10.0.1.12/32":                1,
		"10.0.1.12/32,fd00:1::12/128": 2,
		"10.0.1.0/24":                 0,
		"10.0.1.12/32,primary":        0,
	} {
		r := newRig(t, newWorld(), "--nodeport-addresses="+ranges).start()
		r.wait(3 * time.Second)
		if len(r.events) != want {
			t.Fatalf("%s: got %v, want %d", ranges, r.events, want)
		}
		for _, event := range r.events {
			expect.Equal(t, "Node node1", event.Object.String())
			expect.Equal(t, model.AgentMisconfigured, event.Reason)
			expect.Says(t, event.Message, "serves no NodePort", "--nodeport-addresses")
		}
	}
}
