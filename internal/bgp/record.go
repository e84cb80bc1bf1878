package bgp

import (
	"errors"
	"io/fs"
	"net/netip"
	"os"
	"slices"
	"strings"
	"sync"
	"time"

	"go.uber.org/zap"
)

// inheritTime is how long after a start a peer counts as one that the earlier agent had.
const inheritTime = time.Minute

// sessionRecord lists the routers whose sessions are ours, in a file that the next agent reads.
// So a restart beside another speaker's listener does not cost a node the sessions that it had.
type sessionRecord struct {
	path string // with none, it is kept in memory alone
	log  *zap.Logger

	mu           sync.Mutex
	routers      []netip.Addr
	inheritUntil time.Time
	disowned     []netip.Addr // these are not inherited
}

// open starts the record. An earlier agent that left none did not look for other speakers, and dialled all its peers.
func (r *sessionRecord) open(followsAgent bool) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if followsAgent {
		text, err := os.ReadFile(r.path)
		if errors.Is(err, fs.ErrNotExist) {
			r.inheritUntil = time.Now().Add(inheritTime)
		}
		for line := range strings.FieldsSeq(string(text)) {
			router, err := netip.ParseAddr(line)
			if err == nil {
				r.routers = append(r.routers, router)
			}
		}
	}
	r.save()
}

func (r *sessionRecord) has(router netip.Addr) bool {
	r.mu.Lock()
	defer r.mu.Unlock()
	if time.Now().Before(r.inheritUntil) && !slices.Contains(r.disowned, router) {
		r.insert(router)
	}
	return slices.Contains(r.routers, router)
}

func (r *sessionRecord) add(router netip.Addr) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.insert(router)
}

func (r *sessionRecord) remove(router netip.Addr) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if time.Now().Before(r.inheritUntil) && !slices.Contains(r.disowned, router) {
		r.disowned = append(r.disowned, router)
	}
	if at := slices.Index(r.routers, router); at >= 0 {
		r.routers = slices.Delete(r.routers, at, at+1)
		r.save()
	}
}

func (r *sessionRecord) insert(router netip.Addr) {
	if !slices.Contains(r.routers, router) {
		r.routers = append(r.routers, router)
		r.save()
	}
}

func (r *sessionRecord) save() {
	if r.path == "" {
		return
	}
	var text strings.Builder
	for _, router := range r.routers {
		text.WriteString(router.String() + "\n")
	}
	if err := os.WriteFile(r.path, []byte(text.String()), 0o600); err != nil {
		r.log.Warn("The next agent will not know which BGP sessions were ours", zap.Error(err))
	}
}
