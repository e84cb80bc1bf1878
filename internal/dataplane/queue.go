package dataplane

import (
	"slices"

	"github.com/fairlead-lb/fairlead/internal/model"
)

// lane is how soon a frontend is written.
type lane uint8

// The lanes, the most urgent first.
const (
	notQueued  lane = iota
	apiService      // the network plugin may be waiting for it
	fresh           // a Service's own change
	// These two take turns, so that neither a huge Service nor a long repair shuts the other out.
	bulk   // what is too large for one batch, follows from a change to the node, or has failed
	resync // a start or a repair
	laneCount
)

// queue holds the frontends that wait. Within a lane, Services take turns.
type queue struct {
	lanes      [laneCount]serviceQueue
	size       int
	resyncNext bool
}

type serviceQueue struct {
	order     []*serviceGroup
	byService map[model.NamespacedName]*serviceGroup
}

// serviceGroup is one Service's frontends in a lane. Those that have since left the lane are skipped.
type serviceGroup struct {
	service   model.NamespacedName
	frontends []*frontendState
}

func (q *serviceQueue) group(service model.NamespacedName) *serviceGroup {
	group := q.byService[service]
	if group != nil {
		return group
	}
	if q.byService == nil {
		q.byService = map[model.NamespacedName]*serviceGroup{}
	}
	group = &serviceGroup{service: service}
	q.byService[service] = group
	q.order = append(q.order, group)
	return group
}

// reserve gives a frontend's Service the next place in a lane, if it has none.
func (q *queue) reserve(to lane, s *frontendState) { q.lanes[to].group(s.service) }

// push adds a frontend, unless it waits already in that lane or a more urgent one.
func (q *queue) push(to lane, s *frontendState) {
	if s.service == model.APIService {
		to = apiService
	}
	switch {
	case s.lane == notQueued:
		q.size++
	case s.lane <= to:
		return
	}
	q.place(to, s)
}

func (q *queue) place(to lane, s *frontendState) {
	s.lane = to
	group := q.lanes[to].group(s.service)
	group.frontends = append(group.frontends, s)
}

// remove takes out a frontend that has been dealt with.
func (q *queue) remove(s *frontendState) {
	s.lane = notQueued
	q.size--
}

// batch is frontends from the front of one lane. They stay in the queue until each is removed.
type batch struct {
	lane      lane
	frontends []*frontendState
}

// next returns the most urgent frontends whose sizes add up to at most limit, or one that is larger.
func (q *queue) next(limit int, size func(*frontendState) int) batch {
	order := []lane{apiService, fresh, bulk, resync}
	if q.resyncNext {
		order = []lane{apiService, fresh, resync, bulk}
	}
	for _, from := range order {
		if b := q.lanes[from].front(from, limit, size); len(b.frontends) > 0 {
			return b
		}
		q.lanes[from] = serviceQueue{}
	}
	return batch{}
}

func (q *serviceQueue) front(from lane, limit int, size func(*frontendState) int) batch {
	b := batch{lane: from}
	for len(q.order) > 0 && !q.order[0].prune(from) {
		delete(q.byService, q.order[0].service)
		q.order = q.order[1:]
	}
	for _, group := range q.order {
		for _, s := range group.frontends {
			if s.lane != from || slices.Contains(b.frontends, s) {
				continue
			}
			limit -= size(s)
			if limit < 0 && len(b.frontends) > 0 {
				return b
			}
			b.frontends = append(b.frontends, s)
		}
	}
	return b
}

// prune drops the frontends that have left the lane, and reports whether any is left.
func (g *serviceGroup) prune(from lane) bool {
	g.frontends = slices.DeleteFunc(g.frontends, func(s *frontendState) bool { return s.lane != from })
	return len(g.frontends) > 0
}

// advance ends a batch. If what is left of its first Service is too large for
// one more, that goes to the back of the bulk lane, so that it holds up no other.
func (q *queue) advance(b batch, limit int, size func(*frontendState) int) {
	if q.size == 0 {
		*q = queue{}
		return
	}
	if b.lane >= bulk {
		q.resyncNext = b.lane == bulk
	}
	from := &q.lanes[b.lane]
	first := from.order[0]
	first.prune(b.lane)
	for _, s := range first.frontends {
		limit -= size(s)
	}
	if limit >= 0 || b.lane == apiService {
		return
	}
	delete(from.byService, first.service)
	from.order = from.order[1:]
	for _, s := range first.frontends {
		q.place(bulk, s)
	}
}
