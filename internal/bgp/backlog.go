package bgp

import (
	"sync"
	"time"

	"github.com/fairlead-lb/fairlead/internal/model"
)

const (
	// maxBacklog keeps GoBGP busy, and is written within milliseconds.
	maxBacklog = 16
	// backlogPatience bounds the wait for a router that does not read, and for an UPDATE that GoBGP never makes.
	backlogPatience = 100 * time.Millisecond
)

// backlog counts the routes that GoBGP has been handed, and that the relay has yet to see. GoBGP's own queue has
// no bound and no priorities. On a busy node thousands would gather there, ahead of the next urgent withdrawal.
// The zero value holds nothing back.
type backlog struct {
	mu       sync.Mutex
	families model.PerFamily[bool] // those that GoBGP now sends
	count    int
	// stalled says that a wait was in vain. There is no other until an UPDATE has come.
	stalled bool
	shrunk  chan struct{} // signalled when there is room again
}

// begin counts the routes of a new session, in the families that it has negotiated.
func (b *backlog) begin(families model.PerFamily[bool]) {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.families = families
	b.count = 0
	b.stalled = false
	signal(b.shrunk)
}

// end holds nothing back any more.
func (b *backlog) end() { b.begin(model.PerFamily[bool]{}) }

// add counts a route that GoBGP is about to get.
func (b *backlog) add(family model.Family) {
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.families[family] && !b.stalled {
		b.count++
	}
}

// noteUpdate is for each UPDATE that leaves GoBGP. Those of a whole table were never counted.
func (b *backlog) noteUpdate() {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.count = max(b.count-1, 0)
	b.stalled = false
	if b.count < maxBacklog {
		signal(b.shrunk)
	}
}

// awaitRoom follows each route, so that the next route is chosen only when it can go. Only one goroutine may call it.
func (b *backlog) awaitRoom() {
	shrunk := b.watchIfFull()
	if shrunk == nil {
		return
	}
	select {
	case <-shrunk:
	case <-time.After(backlogPatience):
		b.mu.Lock()
		defer b.mu.Unlock()
		b.count = 0
		b.stalled = true
	}
}

// watchIfFull returns nil if there is room.
func (b *backlog) watchIfFull() <-chan struct{} {
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.count < maxBacklog {
		return nil
	}
	b.shrunk = make(chan struct{}, 1)
	return b.shrunk
}
