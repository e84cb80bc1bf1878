package policyroute

import (
	"fmt"
	"net/netip"
	"slices"
	"testing"

	"github.com/fairlead-lb/fairlead/internal/expect"
	"github.com/fairlead-lb/fairlead/internal/model"
)

var wanted = model.Routing{Aggregates: []netip.Prefix{netip.MustParsePrefix("203.0.113.0/24")}, VRFs: []string{"red"}}

func hostWith(localPriority int, vrfTables map[string]int) hostFacts {
	both := model.PerFamily[model.Optional[int]]{model.Some(localPriority), model.Some(localPriority)}
	return hostFacts{localPriority: both, vrfTables: vrfTables}
}

// written is the kernel after all of a plan has been written.
func written(host hostFacts, routing model.Routing) (state, []error) {
	target, problems := host.plan(routing)
	target.host = host
	return target, problems
}

func TestNothingIsInForceThatLacksAPart(t *testing.T) {
	whole, problems := written(hostWith(0, map[string]int{"red": 10}), wanted)
	expect.Alike(t, nil, problems)
	expect.Alike(t, wanted, whole.inForce())

	parts := []state{{rules: whole.rules, marked: whole.marked}, {rules: whole.rules, refused: whole.refused}}
	for i := range whole.rules {
		others := slices.Delete(slices.Clone(whole.rules), i, i+1)
		parts = append(parts, state{rules: others, refused: whole.refused, marked: whole.marked})
	}
	for _, part := range parts {
		part.host = whole.host
		if part.inForce().Equal(wanted) {
			t.Errorf("all is in force with only %+v", part)
		}
	}
}

func TestLateLocalTableMovesTheRefusalAndBarsVRFs(t *testing.T) {
	got, problems := written(hostWith(32765, map[string]int{"red": 10}), wanted)
	want := []rule{{family: model.IPv4, priority: 32765, table: refusalTable}}
	if !slices.Equal(got.rules, want) {
		t.Errorf("got %+v, want %+v", got.rules, want)
	}
	expect.Says(t, fmt.Sprint(problems), "no VIP can be served in the VRF red")
}

func TestVRFsNeverShareAMark(t *testing.T) {
	host := hostWith(0, map[string]int{"blue": 10, "red": 266})
	got, problems := written(host, model.Routing{VRFs: []string{"absent", "blue", "red"}})
	expect.Equal(t, []string{"blue"}, got.inForce().VRFs)
	expect.Says(t, fmt.Sprint(problems), "there is no VRF absent", "blue and red differ by a multiple of 256")
}

func TestMarkMeansNothingToCilium(t *testing.T) {
	const ciliumMask = 0xf00
	unused := []uint32{0x100, 0x600, 0x700} // in its MARK_MAGIC constants
	for _, table := range []int{1, 255, 1001} {
		path, err := hostWith(0, map[string]int{"red": table}).returnPath("red")
		if err != nil || !slices.Contains(unused, path.marked.Mark&ciliumMask) {
			t.Errorf("table %d has the mark %#x, %v", table, path.marked.Mark, err)
		}
	}
}
