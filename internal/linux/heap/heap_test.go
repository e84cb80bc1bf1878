package heap

import (
	"runtime"
	"runtime/debug"
	"runtime/metrics"
	"testing"
	"time"
)

func gcPercent() int {
	sample := []metrics.Sample{{Name: "/gc/gogc:percent"}}
	metrics.Read(sample)
	return int(sample[0].Value.Uint64())
}

func TestSlackOnlyShrinks(t *testing.T) {
	t.Setenv("GOGC", "")
	defer debug.SetGCPercent(gcPercent())
	policy := NewPolicy()
	if got := gcPercent(); got != firstGCPercent {
		t.Errorf("at first it is %d%%", got)
	}
	runtime.GC()
	for deadline := time.Now().Add(time.Minute); gcPercent() != startGCPercent; time.Sleep(time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatalf("after a collection it is %d%%", gcPercent())
		}
	}
	asked := 0
	policy.ShrinkAfter(t.Context(), func() bool {
		if got := gcPercent(); got != startGCPercent {
			t.Errorf("during the start it is %d%%", got)
		}
		asked++
		return asked == 2
	})
	if asked != 2 {
		t.Errorf("it asked %d times", asked)
	}
	policy.lowerTo(startGCPercent) // as when the first collection is the one that ends the start
	if got := gcPercent(); got != steadyGCPercent {
		t.Errorf("after the start it is %d%%", got)
	}
}

func TestOperatorsChoiceStands(t *testing.T) {
	t.Setenv("GOGC", "123")
	defer debug.SetGCPercent(debug.SetGCPercent(123))
	NewPolicy().ShrinkAfter(t.Context(), func() bool { return true })
	if got := gcPercent(); got != 123 {
		t.Errorf("it is %d%%", got)
	}
}
