package ipam

import (
	"testing"

	"github.com/fairlead-lb/fairlead/internal/model"
)

// withThreeHolders has a, b and c at 192.0.2.1 to 3, and no free address.
func withThreeHolders(t *testing.T) *fixture {
	f := newFixture(t)
	f.pool(newPoolSpec("p", "192.0.2.1-192.0.2.3"))
	f.service("a")
	f.service("b")
	f.service("c")
	return f
}

func TestCycleMovesOnceItIsClosed(t *testing.T) {
	f := withThreeHolders(t)
	f.service("a", requests("192.0.2.2"))
	f.service("b", requests("192.0.2.3"))
	f.has("a", "192.0.2.1 AddressTaken")
	f.has("b", "192.0.2.2 AddressTaken")
	f.service("c", requests("192.0.2.1"))
	f.has("a", "192.0.2.2")
	f.has("b", "192.0.2.3")
	f.has("c", "192.0.2.1")
}

func TestSwapPassesOverAnOlderServiceThatNamesTheAddress(t *testing.T) {
	f := withThreeHolders(t)
	f.service("a", requests("192.0.2.2"))
	f.service("b", requests("192.0.2.3"))
	f.service("c", requests("192.0.2.2"))
	f.has("a", "192.0.2.1 AddressTaken")
	f.has("b", "192.0.2.3")
	f.has("c", "192.0.2.2")
}

func TestSwapThatCannotFinishDoesNotStart(t *testing.T) {
	f := newFixture(t)
	f.pool(newPoolSpec("p", "192.0.2.1-192.0.2.3"))
	f.service("a", shares("k", 80))
	f.service("stays", shares("k", 443))
	f.service("b")
	f.service("a", requests("192.0.2.2"))
	f.service("b", requests("192.0.2.1"))
	f.has("a", "192.0.2.1 AddressTaken AddressTaken")
	f.has("b", "192.0.2.2 AddressTaken AddressTaken")
	f.says("a", "cannot start", "shop/stays keeps")

	f.service("b", namesPool("other"))
	f.remove("stays")
	f.says("a", "cannot start", "shop/b", `names the pool "other"`)
	f.service("b", namesPool(""), misspelt)
	f.has("a", "192.0.2.1 AddressTaken")
	f.service("b", corrected)
	f.has("a", "192.0.2.2")
	f.has("b", "192.0.2.1")
}

func TestSwapBetweenFullPools(t *testing.T) {
	f := newFixture(t)
	f.pool(newPoolSpec("p", "192.0.2.1-192.0.2.1"))
	f.pool(newPoolSpec("q", "192.0.2.2-192.0.2.2"))
	f.service("a", namesPool("p"))
	f.service("b", namesPool("q"))
	f.service("a", namesPool("q"))
	f.service("b", namesPool("p"))
	f.has("a", "192.0.2.1 PoolExhausted AddressOutsidePool")
	f.service("a", requests("192.0.2.2"))
	f.service("b", requests("192.0.2.1"))
	f.has("a", "192.0.2.2")
	f.has("b", "192.0.2.1")
}

// edit changes a Service, and lets nothing be decided.
func (f *fixture) edit(name string, change func(*model.AllocatorService)) {
	edited := *f.stored[name]
	change(&edited)
	f.Observe(f.store(&edited))
}

// onlyWrite returns the one write that is due.
func (f *fixture) onlyWrite() model.StatusWrite {
	f.Helper()
	write, due := f.Next()
	another, more := f.Next()
	if !due || more {
		f.Fatalf("want one write, got %+v and %+v", write, another)
	}
	return write
}

func TestOnlyOneOfACycleGoesWithoutAnAddress(t *testing.T) {
	f := withThreeHolders(t)
	f.edit("a", requests("192.0.2.2"))
	f.edit("b", requests("192.0.2.3"))
	f.edit("c", requests("192.0.2.1"))
	for _, want := range []struct {
		name  string
		addrs int
	}{{"a", 0}, {"c", 1}, {"b", 1}, {"a", 1}} {
		write := f.onlyWrite()
		if write.Service.Name.Name != want.name || len(write.Addrs) != want.addrs {
			t.Fatalf("%s is to have %v, want %+v", write.Service.Name, write.Addrs, want)
		}
		f.land(write)
	}
}

func TestSwapKeepsAFreeAddressFromItsFirstWriteUntilItIsCalledOff(t *testing.T) {
	f := newFixture(t)
	f.pool(newPoolSpec("p", "192.0.2.1-192.0.2.3", "2001:db8::1-2001:db8::2"))
	f.service("a", dual(true))
	f.service("b")
	f.service("rival")
	f.edit("a", requests("192.0.2.2", "2001:db8::2"))
	f.edit("b", requests("192.0.2.1"))
	first := f.onlyWrite()
	f.service("rival", dual(false), requests("2001:db8::2"))
	f.has("rival", "192.0.2.3 AddressTaken")
	f.says("rival", "in a swap")

	f.land(first)
	f.service("b", requests()) // too late for a, which has no IPv4 address now
	f.has("a", "2001:db8::1 AddressTaken")
	f.service("a", misspelt)
	f.has("rival", "192.0.2.3 2001:db8::2")
}
