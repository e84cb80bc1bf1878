package bgp

import "net/netip"

// vipQueue is a queue that holds each VIP once. The zero value is empty.
type vipQueue struct {
	order  []netip.Addr
	queued map[netip.Addr]bool
}

func (q *vipQueue) push(vip netip.Addr) {
	if q.queued[vip] {
		return
	}
	if q.queued == nil {
		q.queued = map[netip.Addr]bool{}
	}
	q.queued[vip] = true
	q.order = append(q.order, vip)
}

func (q *vipQueue) pop() (netip.Addr, bool) {
	if len(q.order) == 0 {
		return netip.Addr{}, false
	}
	vip := q.order[0]
	q.order = q.order[1:]
	delete(q.queued, vip)
	if len(q.order) == 0 {
		*q = vipQueue{} // a map never shrinks
	}
	return vip, true
}
