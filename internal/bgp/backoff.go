package bgp

import (
	"math/rand/v2"
	"time"
)

const (
	firstRedialDelay = 500 * time.Millisecond
	maxRedialDelay   = 4 * time.Second
	// A session that ends within steadyAfter is a flap. Each costs a whole table, so only a few are redialled at once.
	steadyAfter   = 30 * time.Second
	maxQuickFlaps = 5
)

// backoff says how long to wait before the next dial. The zero value is that of a new session.
type backoff struct {
	delay time.Duration
	flaps int // in a row
}

// flapping reports whether the router has ended too many sessions in a row to be merely restarting.
func (b *backoff) flapping() bool { return b.flaps > maxQuickFlaps }

// next takes how long the last attempt's session was up, or 0 if it never was.
func (b *backoff) next(uptime time.Duration) time.Duration {
	switch {
	case uptime >= steadyAfter:
		b.flaps = 0
	case uptime > 0:
		b.flaps++
	}
	if uptime > 0 && !b.flapping() {
		b.delay = 0
	}
	b.delay = min(max(2*b.delay, firstRedialDelay), maxRedialDelay)
	return b.delay - rand.N(b.delay/4) // so that a router's nodes do not all dial together (RFC 4271, section 10)
}
