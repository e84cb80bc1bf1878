package ipam

import (
	"testing"

	"github.com/fairlead-lb/fairlead/internal/model"
)

func withTwoPools(t *testing.T) *fixture {
	f := newFixture(t)
	f.pool(newPoolSpec("public", "192.0.2.1-192.0.2.9", "2001:db8::1-2001:db8::9"))
	f.pool(newPoolSpec("internal", "10.9.0.1-10.9.0.1"))
	return f
}

func TestMisspeltKeyGetsNothingUntilItIsCorrected(t *testing.T) {
	f := withTwoPools(t)
	f.service("a", misspelt)
	f.has("a", "InvalidService")
	f.service("a", corrected, namesPool("internal"))
	f.has("a", "10.9.0.1")
}

func TestAddressGivenDespiteAMisspeltKeyMovesWhenItIsCorrected(t *testing.T) {
	f := withTwoPools(t)
	f.service("a", misspelt, holds("192.0.2.1"))
	f.has("a", "192.0.2.1 InvalidService")
	f.service("a", namesPool("internal"))
	f.has("a", "192.0.2.1 InvalidService AddressOutsidePool")
	f.service("a", corrected)
	f.has("a", "10.9.0.1")
}

func TestEditedServiceKeepsItsAddressUntilThePoolHasRoom(t *testing.T) {
	f := withTwoPools(t)
	f.service("first", namesPool("internal"))
	f.service("a")
	f.service("a", namesPool("nonesuch"))
	f.has("a", "192.0.2.1 NoAddressSource AddressOutsidePool")
	f.service("a", namesPool("internal"))
	f.has("a", "192.0.2.1 PoolExhausted AddressOutsidePool")
	f.says("a", `until it can move to the pool "internal"`)
	f.remove("first")
	f.has("a", "10.9.0.1")
	f.service("a", namesPool(""))
	f.has("a", "10.9.0.1")
}

func TestAddressFoundOutsideTheNamedPoolStaysUntilAnEdit(t *testing.T) {
	f := withTwoPools(t)
	f.service("a", namesPool("internal"), holds("192.0.2.1"))
	f.service("a", shares("an edit of something else", 443))
	f.has("a", "192.0.2.1 AddressOutsidePool")
	f.says("a", "remove that annotation")
	f.service("a", namesPool(""))
	f.service("a", namesPool("internal"))
	f.has("a", "10.9.0.1")
}

func TestChangeOfTheNamedPoolMovesNothing(t *testing.T) {
	f := withTwoPools(t)
	f.service("a")
	f.service("a", namesPool("public"))
	f.pool(newPoolSpec("public", "192.0.2.5-192.0.2.9"))
	f.has("a", "192.0.2.1 AddressOutsidePool")
}

func TestEditThatOvertakesTheFirstRecordMoves(t *testing.T) {
	f := withTwoPools(t)
	f.service("a")
	found := *f.stored["a"]
	found.UID = "another"
	found.Record = model.AllocationRecord{}
	f.Observe(f.store(&found))
	f.service("a", namesPool("internal"))
	f.has("a", "10.9.0.1")
}

func TestMoveTakesBothFamiliesOrNeither(t *testing.T) {
	f := withTwoPools(t)
	f.service("require", dual(true))
	f.service("prefer", dual(false))
	f.service("require", namesPool("internal"))
	f.has("require", "2001:db8::1 192.0.2.1 NoAddressSource AddressOutsidePool AddressOutsidePool")
	f.service("prefer", namesPool("internal"))
	f.has("prefer", "10.9.0.1")

	f.pool(newPoolSpec("internal", "10.9.0.1-10.9.0.1", "fd00::1-fd00::9"))
	f.service("late", dual(false))
	f.service("late", namesPool("internal"))
	f.has("late", "2001:db8::2 192.0.2.2 PoolExhausted AddressOutsidePool AddressOutsidePool")
}

func TestSharersMoveToOneAddress(t *testing.T) {
	f := withTwoPools(t)
	f.service("a", shares("k", 80))
	f.service("b", shares("k", 443))
	f.service("b", namesPool("internal"))
	f.has("a", "192.0.2.1")
	f.service("a", namesPool("internal"))
	f.has("a", "10.9.0.1")
	f.has("b", "10.9.0.1")
}

func TestNewLeaderFencesAMoveThatTheOldOneMayHaveSent(t *testing.T) {
	f := withTwoPools(t)
	f.service("stays", namesPool("public"))
	f.service("moves")
	edited := *f.stored["moves"]
	edited.Pool = "internal"
	next := New(model.AllocatorSettings{}, func(model.Object, []model.Issue) {})
	next.Observe(model.AllocatorChanges{Services: map[model.NamespacedName]*model.AllocatorService{
		f.stored["stays"].Name: f.stored["stays"],
		edited.Name:            &edited,
	}})
	if fences := next.Fences(); len(fences) != 1 || fences[0].Service != &edited {
		t.Errorf("the fences are %+v, want one for the edited Service", fences)
	}
}
