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

// addressPair is all that a router tells its sessions apart by.
type addressPair struct{ source, router netip.Addr }

// sessionRecord lists the sessions that are ours, in a file that the next agent reads.
// So a restart beside another speaker's listener does not cost a node the sessions that it had.
type sessionRecord struct {
	path string // with none, it is kept in memory alone
	log  *zap.Logger

	mu           sync.Mutex
	sources      map[netip.Addr]netip.Addr // by router
	inheritUntil time.Time
	disowned     []netip.Addr // routers whose sessions are not inherited
}

// open starts the record. An earlier agent that left none did not look for other speakers, and dialled all its peers.
func (r *sessionRecord) open(followsAgent bool) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.sources = map[netip.Addr]netip.Addr{}
	leftNone := false
	if followsAgent {
		text, err := os.ReadFile(r.path)
		leftNone = errors.Is(err, fs.ErrNotExist)
		for line := range strings.Lines(string(text)) {
			pair, ok := parseAddressPair(line)
			if ok {
				r.sources[pair.router] = pair.source
			}
		}
	}
	// Where we can leave no record, its absence says nothing of the earlier agent.
	saved := r.save()
	if leftNone && saved {
		r.inheritUntil = time.Now().Add(inheritTime)
	}
}

func parseAddressPair(line string) (pair addressPair, ok bool) {
	source, router, _ := strings.Cut(strings.TrimSpace(line), " ")
	var sourceErr, routerErr error
	pair.source, sourceErr = netip.ParseAddr(source)
	pair.router, routerErr = netip.ParseAddr(router)
	return pair, sourceErr == nil && routerErr == nil
}

func (r *sessionRecord) has(pair addressPair) bool {
	r.mu.Lock()
	defer r.mu.Unlock()
	_, known := r.sources[pair.router]
	if !known && time.Now().Before(r.inheritUntil) && !slices.Contains(r.disowned, pair.router) {
		r.insert(pair)
	}
	return r.sources[pair.router] == pair.source
}

func (r *sessionRecord) add(pair addressPair) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.insert(pair)
}

func (r *sessionRecord) remove(router netip.Addr) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if time.Now().Before(r.inheritUntil) && !slices.Contains(r.disowned, router) {
		r.disowned = append(r.disowned, router)
	}
	if _, known := r.sources[router]; known {
		delete(r.sources, router)
		r.save()
	}
}

func (r *sessionRecord) insert(pair addressPair) {
	if r.sources[pair.router] != pair.source {
		r.sources[pair.router] = pair.source
		r.save()
	}
}

func (r *sessionRecord) save() (saved bool) {
	if r.path == "" {
		return false
	}
	var text strings.Builder
	for router, source := range r.sources {
		text.WriteString(source.String() + " " + router.String() + "\n")
	}
	err := os.WriteFile(r.path, []byte(text.String()), 0o600)
	if err != nil {
		r.log.Warn("The next agent will not know which BGP sessions were ours", zap.Error(err))
	}
	return err == nil
}
