package ipam

import (
	"fmt"
	"testing"

	"k8s.io/apimachinery/pkg/labels"

	"github.com/fairlead-lb/fairlead/internal/model"
)

func withPriority(priority int64, p *model.Pool) *model.Pool {
	p.Priority = model.Some(priority)
	return p
}

func TestPoolsAreTriedByPriorityAndThenByAge(t *testing.T) {
	f := newFixture(t)
	f.pool(newPoolSpec("z-none", "192.0.2.4-192.0.2.4"))
	f.pool(withPriority(20, newPoolSpec("y-twenty", "192.0.2.2-192.0.2.2")))
	f.pool(newPoolSpec("x-none", "192.0.2.5-192.0.2.5"))
	f.pool(withPriority(20, newPoolSpec("w-twenty", "192.0.2.3-192.0.2.3")))
	f.pool(withPriority(3, newPoolSpec("v-three", "192.0.2.1-192.0.2.1")))
	for i := 1; i <= 5; i++ {
		f.service(fmt.Sprint(i))
		f.has(fmt.Sprint(i), fmt.Sprint("192.0.2.", i))
	}
}

func TestPriorityMovesNoAddressAndWinsNoOverlap(t *testing.T) {
	f := newFixture(t)
	guarded := newPoolSpec("guarded", "192.0.2.1-192.0.2.1")
	guarded.Services = labels.Nothing()
	f.pool(guarded)
	f.pool(newPoolSpec("open", "192.0.2.8-192.0.2.9"))
	f.service("before")
	f.pool(withPriority(1, newPoolSpec("preferred", "192.0.2.1-192.0.2.2")))
	f.service("after")
	f.has("before", "192.0.2.8")
	f.has("after", "192.0.2.2")
	f.has("preferred", "PoolOverlap")
}
