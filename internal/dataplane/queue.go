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
	large           // what is left of a Service that is too much work for the fresh lane
	bulk            // what follows from a change to the node, has failed, or has drained
	resync          // a start or a repair
	laneCount
)

// backgroundLanes take turns, so that neither a huge Service nor a long repair shuts the other out.
var backgroundLanes = [...]lane{large, bulk, resync}

// maxFreshBatches is how many may come in a row while background work waits. Constant change must not starve a repair.
const maxFreshBatches = 4

// queue holds the frontends that wait. Within a lane, Services take turns.
type queue struct {
	lanes          [laneCount]serviceQueue
	size           int
	freshBatches   int // since the last from the background
	nextBackground int
	// passes counts those begun. One is over when the frontends that waited at its beginning have left.
	passes     int
	leftInPass int
}

type serviceQueue struct {
	order     []*serviceGroup
	byService map[model.NamespacedName]*serviceGroup
}

// serviceGroup is one Service's frontends in a lane. Those that have since left the lane are skipped.
type serviceGroup struct {
	service   model.NamespacedName
	frontends []*frontendState
	spent     int // the work that it has caused at the front of the lane, counted in writes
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
		s.passesBefore = q.passes
	case s.lane <= to:
		return
	case s.lane == large:
		return // it keeps its place, or a Service that changes all the time would never get past its first frontends
	}
	q.place(to, s)
}

// pushAlone is push for a frontend whose place does not depend on the others of its Service.
func (q *queue) pushAlone(to lane, s *frontendState) {
	q.push(to, s)
	delete(q.lanes[to].byService, s.service)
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
	if s.passesBefore < q.passes {
		q.leftInPass--
	}
}

func (q *queue) beginPass() {
	q.passes++
	q.leftInPass = q.size
}

// batch is frontends from the front of one lane. They stay in the queue until each is removed.
type batch struct {
	lane      lane
	frontends []*frontendState
	size      int
}

// next returns the frontends whose turn it is. Their sizes add up to at most limit, unless there is only one.
func (q *queue) next(limit int, size func(*frontendState) int) batch {
	background := slices.Concat(backgroundLanes[q.nextBackground:], backgroundLanes[:q.nextBackground])
	order := slices.Concat([]lane{apiService, fresh}, background)
	if q.freshBatches >= maxFreshBatches {
		order = slices.Concat([]lane{apiService}, background, []lane{fresh})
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
	q.dropFinished(from)
	for _, group := range q.order {
		for _, s := range group.frontends {
			if s.lane != from || slices.Contains(b.frontends, s) {
				continue
			}
			entries := size(s)
			if b.size+entries > limit && len(b.frontends) > 0 {
				return b
			}
			b.size += entries
			b.frontends = append(b.frontends, s)
		}
	}
	return b
}

// dropFinished takes the Services that have nothing left in the lane off its front.
func (q *serviceQueue) dropFinished(from lane) {
	for len(q.order) > 0 && !q.order[0].prune(from) {
		q.dropFirst()
	}
}

func (q *serviceQueue) dropFirst() {
	delete(q.byService, q.order[0].service)
	q.order = q.order[1:]
}

// prune drops the frontends that have left the lane, and reports whether any is left.
func (g *serviceGroup) prune(from lane) bool {
	g.frontends = slices.DeleteFunc(g.frontends, func(s *frontendState) bool { return s.lane != from })
	return len(g.frontends) > 0
}

// advance ends a batch that made so many writes. Once its first Service has had
// half a batch's worth and is still not done, it gives way to the others.
func (q *queue) advance(b batch, writes int) {
	// Comparing an entry with what was written costs far less than writing it.
	const comparisonsPerWrite = 32
	if q.size == 0 {
		*q = queue{} // passes may start again from 0, since no frontend is left to compare with it
		return
	}
	if turn := slices.Index(backgroundLanes[:], b.lane); turn >= 0 {
		q.nextBackground = (turn + 1) % len(backgroundLanes)
		q.freshBatches = 0
	} else {
		q.freshBatches++
	}

	from := &q.lanes[b.lane]
	first := from.order[0]
	first.spent += writes + b.size/comparisonsPerWrite
	if first.prune(b.lane) && first.spent >= batchEntries/2 && b.lane != apiService {
		from.dropFirst()
		for _, s := range first.frontends {
			q.place(large, s)
		}
	}
	// Now, or a Service that changes again before the next batch would keep its place at the front.
	from.dropFinished(b.lane)
}
