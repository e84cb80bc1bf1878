package ipam

import "testing"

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
