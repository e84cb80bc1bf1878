package agent

import (
	"math/rand/v2"
	"time"

	"github.com/fairlead-lb/fairlead/internal/model"
)

// The waits before a failed write is tried again.
const (
	firstRetry   = 500 * time.Millisecond
	longestRetry = 8 * time.Second
)

// failures are the frontends whose last write failed.
type failures map[model.FrontendKey]failure

type failure struct {
	err  error
	wait time.Duration
	next time.Time
}

// add records a failure, and reports whether the frontend was sound until now.
func (fs failures) add(key model.FrontendKey, err error, now time.Time) (first bool) {
	previous, again := fs[key]
	wait := min(max(2*previous.wait, firstRetry), longestRetry)
	// Jitter parts frontends that failed in one transaction, in case only one of them is to blame.
	fs[key] = failure{err: err, wait: wait, next: now.Add(wait/2 + rand.N(wait/2))}
	return !again
}

func (fs failures) due(now time.Time) []model.FrontendKey {
	var keys []model.FrontendKey
	for key, f := range fs {
		if !now.Before(f.next) {
			keys = append(keys, key)
		}
	}
	return keys
}
