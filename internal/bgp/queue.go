package bgp

import "net/netip"

// prefixQueue is a queue that holds each prefix once. The zero value is empty.
type prefixQueue struct {
	order  []netip.Prefix
	queued map[netip.Prefix]bool
}

func (q *prefixQueue) has(prefix netip.Prefix) bool { return q.queued[prefix] }

func (q *prefixQueue) push(prefix netip.Prefix) {
	if q.has(prefix) {
		return
	}
	if q.queued == nil {
		q.queued = map[netip.Prefix]bool{}
	}
	q.queued[prefix] = true
	q.order = append(q.order, prefix)
}

func (q *prefixQueue) pop() (netip.Prefix, bool) {
	if len(q.order) == 0 {
		return netip.Prefix{}, false
	}
	prefix := q.order[0]
	q.order = q.order[1:]
	delete(q.queued, prefix)
	if len(q.order) == 0 {
		*q = prefixQueue{} // a map never shrinks
	}
	return prefix, true
}
