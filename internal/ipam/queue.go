package ipam

import (
	"container/heap"
	"iter"

	"github.com/fairlead-lb/fairlead/internal/model"
)

// enqueue has a Service decided again.
func (s *State) enqueue(svc *serviceState) {
	if !svc.queued && svc.Class != model.OtherClass {
		svc.queued = true
		heap.Push(&s.due, svc)
	}
}

func (s *State) enqueueAll(services iter.Seq[*serviceState]) {
	for svc := range services {
		s.enqueue(svc)
	}
}

func (s *State) dequeue() *serviceState {
	svc, _ := heap.Pop(&s.due).(*serviceState)
	svc.queued = false
	return svc
}

// queue is a heap of Services, the oldest first.
type queue []*serviceState

func (q queue) Len() int           { return len(q) }
func (q queue) Less(i, j int) bool { return compareAge(q[i], q[j]) < 0 }
func (q queue) Swap(i, j int)      { q[i], q[j] = q[j], q[i] }

func (q *queue) Push(item any) {
	svc, _ := item.(*serviceState)
	*q = append(*q, svc)
}

func (q *queue) Pop() any {
	last := (*q)[len(*q)-1]
	*q = (*q)[:len(*q)-1]
	return last
}
