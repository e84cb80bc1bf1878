package allocator

import (
	"testing"
	"time"

	"github.com/fairlead-lb/fairlead/internal/expect"
	"github.com/fairlead-lb/fairlead/internal/model"
	"github.com/fairlead-lb/fairlead/internal/timetest"
)

func TestOnlyAServiceThatRemainsIsToldOfAnEnd(t *testing.T) {
	timetest.Test(t, func(t *testing.T) {
		s := start(t, nil, "a", "b", "c", "d")
		s.after(t, time.Minute, "map[a:[192.0.2.1] b:[192.0.2.2] c:[] d:[]] [PoolExhausted]")
		s.mu.Lock()
		s.changes.Services = map[model.NamespacedName]*model.AllocatorService{{Name: "a"}: nil, {Name: "c"}: nil}
		delete(s.held, "a")
		delete(s.held, "c")
		s.mu.Unlock()
		s.after(t, time.Minute, "map[b:[192.0.2.2] d:[192.0.2.1]] [PoolExhausted]")
		s.mu.Lock()
		defer s.mu.Unlock()
		expect.Equal(t, []string{"d"}, s.cleared)
	})
}
