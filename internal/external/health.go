package external

import (
	"errors"
	"time"
)

var errNotAsked = errors.New("the other proxy has yet to be checked")

// health is what the other proxy's answers add up to. A bad answer counts at once. No answer counts only after
// the timeout, since that is how a restart looks, and a proxy's rules go on serving while it restarts.
type health struct {
	timeout      time.Duration
	excusedUntil time.Time

	known     bool // a check has ended
	hasPassed bool
	// passed says that the last answer, however old, was good.
	passed bool
	// unansweredSince is when the first check since the last answer began, or the zero time.
	unansweredSince time.Time
	err             error // of the last check
}

func (h *health) asking(now time.Time) {
	if h.unansweredSince.IsZero() {
		h.unansweredSince = now
	}
}

func (h *health) record(err error) {
	h.known = true
	h.err = err
	if errors.Is(err, errNoAnswer) {
		return
	}
	h.unansweredSince = time.Time{}
	h.passed = err == nil
	h.hasPassed = h.hasPassed || h.passed
}

func (h *health) lastErr() error {
	if !h.known {
		return errNotAsked
	}
	return h.err
}

// hasFailed reports whether the proxy no longer counts as serving, or never has.
func (h *health) hasFailed(now time.Time) bool {
	switch {
	case !h.passed:
		return true
	case h.err == nil:
		return false
	}
	return now.Sub(h.unansweredSince) >= h.timeout && !now.Before(h.excusedUntil)
}
