package bgp

import (
	"context"
	"errors"
	"slices"
	"sync"
	"time"

	"github.com/fairlead-lb/fairlead/internal/model"
)

const (
	// routerAdvertInterval is above the 3 seconds that RFC 4861 allows between advertisements.
	routerAdvertInterval = 5 * time.Second
	// linkRetryInterval is how soon a link that was not ready is tried again.
	linkRetryInterval = time.Second
)

// routerAdvertiser makes this node known to the routers of its unnumbered links.
type routerAdvertiser struct {
	node         string
	send         func(link string) error
	linksChanged chan struct{}

	mu        sync.Mutex // never held across I/O
	links     []model.UnnumberedLink
	forbidden map[string]error // by link; only what the operator must put right
}

func newRouterAdvertiser(node string, send func(link string) error) *routerAdvertiser {
	return &routerAdvertiser{node: node, send: send, linksChanged: make(chan struct{}, 1)}
}

func (a *routerAdvertiser) setLinks(links []model.UnnumberedLink) {
	a.mu.Lock()
	defer a.mu.Unlock()
	if !slices.Equal(links, a.links) {
		a.links = links
		signal(a.linksChanged)
	}
}

func (a *routerAdvertiser) run(ctx context.Context) {
	var lastSent map[string]time.Time
	var retry <-chan time.Time
	for {
		select {
		case <-ctx.Done():
			return
		case <-a.linksChanged:
		case <-retry:
		}
		a.mu.Lock()
		links := a.links
		a.mu.Unlock()

		lastSent = a.sendDue(links, lastSent)
		retry = nil
		if len(links) > 0 {
			retry = time.After(linkRetryInterval)
		}
	}
}

// sendDue advertises on each link whose time has come, and returns when each last had an advertisement.
func (a *routerAdvertiser) sendDue(links []model.UnnumberedLink, lastSent map[string]time.Time) map[string]time.Time {
	sent := map[string]time.Time{}
	forbidden := map[string]error{}
	for _, link := range links {
		if time.Since(lastSent[link.Name]) < routerAdvertInterval {
			sent[link.Name] = lastSent[link.Name]
			continue
		}
		// Any other error means that the link is missing or not ready. Its peer then finds no router, and says so.
		err := a.send(link.Name)
		switch {
		case err == nil:
			sent[link.Name] = time.Now()
		case errors.Is(err, errNoRawSocket), errors.Is(err, errFiltered):
			forbidden[link.Name] = err
		}
	}
	a.mu.Lock()
	defer a.mu.Unlock()
	a.forbidden = forbidden
	return sent
}

func (a *routerAdvertiser) problems() []model.Problem {
	a.mu.Lock()
	defer a.mu.Unlock()
	var problems []model.Problem
	for _, link := range a.links {
		if err := a.forbidden[link.Name]; err != nil {
			issue := model.Issuef(model.InvalidPeer,
				"spec.interface: node %s cannot make itself known on %s: %v", a.node, link.Name, err)
			problems = append(problems, model.Problem{Object: link.Origin, Issue: issue})
		}
	}
	return problems
}
